"""Configs for the built-in desk."""

import re

from binary import ROOT

PROTOCOLS = ["chat", "history", "compacted", "chain", "background", "conversation"]
QUESTION = """
[tasks.question]
message = "Where is order A-1042?"
model = [{ say = "It left the depot today, and reaches you on Monday." }]
"""


def desk_config(*without):
    """The demo's careful desk, less the named safeguards. It starts in milliseconds."""
    config = (ROOT / "harness/src/demo/desk.toml").read_text()
    return config.replace('"__desk", ', '"__desk", ' + "".join(f'"--without={name}", ' for name in without))


def desk_on(protocol, *without, streamed=True, question=False):
    """The config of the desk on `protocol`. Only the Agents API has a workspace for the receipt."""
    flags = ["--case={case}", f"--protocol={protocol}", *([] if streamed else ["--unstreamed"])]
    config = desk_config(*without).replace(
        '"__desk", ', '"__desk", ' + "".join(f'"{flag}", ' for flag in flags)
    )
    if protocol != "agents":
        config = re.sub(r".*receipt\.txt.*\n", "", config)
    if question:
        config = config[: config.index("[tasks.")] + QUESTION
    return config + 'follow_up = "Is there anything else I need to do?"\n'
