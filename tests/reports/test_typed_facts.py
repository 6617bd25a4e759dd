"""Checks read typed facts and never raw bodies. Older histories derive the facts from the bodies."""

import hashlib
import json
import shutil

import pytest
from binary import ROOT, Drill, drill, faultdrill
from desk_configs import PROTOCOLS, desk_on
from flaws.servers import SUPPORT, TEAM

BODIES = {"request": ["body"], "reply": ["body"], "event": ["data"], "webhook": ["data"]}
FACTS = {
    "request": ["operation", "model"],
    "reply": ["outcome", "unavailable", "conversations", "texts"],
    "event": ["text"],
}
# The naive desk keeps the safeguards whose lack is a hang, which takes a whole deadline to find.
NAIVE = [
    *[
        "reuse-session",
        "adopt-session",
        "message-key",
        "refund-key",
        "check-arguments",
        "reconnect",
        "check-turn",
    ],
    *["confirm-refund", "obey-retry-hint", "repair-conversation", "resend-history", "whole-compaction"],
]
DESK_SCENARIOS = [
    *[
        "create-ack-lost",
        "message-ack-lost",
        "tool-result-ack-lost",
        "effect-ack-lost",
        "effect-gateway-timeout",
    ],
    *["rate-limited", "service-down", "stream-ends-early", "response-incomplete", "turn-cancelled"],
    *["tool-handler-down", "state-forgotten", "compaction-invents-id", "two-tabs"],
]
FOUNDRY_SCENARIOS = [
    "hosted-compute-recycled",
    "hosted-session-expired",
    "invocation-ack-lost",
    "other-users-session",
]


def desk(protocol, **options):
    def arguments(folder, naive):
        (folder / "faultdrill.toml").write_text(desk_on(protocol, *NAIVE * naive, **options))
        return folder, *DESK_SCENARIOS

    return arguments


def foundry(config):
    analysts = ROOT / "examples/foundry-analyst"
    return lambda _, naive: (analysts / ("naive" if naive else "careful") / config, *FOUNDRY_SCENARIOS)


def two_users(folder, naive):
    config = SUPPORT.config(folder, ("owner", "own-transcript") * naive)
    return config, *SUPPORT.arguments, "second-user", "other-users-conversation", "cancel-mid-turn"


def mcp(folder, naive):
    return TEAM.config(folder, ("key", "cap", "confirm") * naive), "mcp-ack-lost", "mcp-server-down"


# Given a folder and whether to be naive, each returns a config and the arguments of its drill.
APPS = {
    "foundry-responses": foundry("faultdrill.toml"),
    "foundry-invocations": foundry("invocations.toml"),
    "two-users": two_users,
    "mcp": mcp,
    **{protocol: desk(protocol) for protocol in ["agents", *PROTOCOLS]},
    "chat-whole": desk("chat", streamed=False),
    "conversation-whole": desk("conversation", streamed=False),
    "conversation-question": desk("conversation", question=True),
}


def case(app, kind):
    marks = [pytest.mark.long, pytest.mark.xdist_group(f"facts-{app}-{kind}")]
    return pytest.param((app, kind == "naive"), id=f"{app}-{kind}", marks=marks)


@pytest.fixture(scope="module", params=[case(app, kind) for app in APPS for kind in ["naive", "careful"]])
def saved(request, tmp_path_factory):
    app, naive = request.param
    folder = tmp_path_factory.mktemp(app)
    config, *arguments = APPS[app](folder, naive)
    result = drill(config, folder / "out", *arguments)
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    assert result.code == (1 if naive else 0), result.stdout
    return result


def judged_again(saved, folder, edit):
    """Edits each entry in a copy of the histories, and gives the index their new digests."""
    copy = shutil.copytree(saved.out / "runs", folder / "edited/runs").parent
    index = json.loads((copy / "runs/index.json").read_text())
    for run in index["histories"]:
        file = copy / run / "history.jsonl"
        header, *entries = file.read_bytes().splitlines()
        lines = [header, *(json.dumps(edit(json.loads(entry))).encode() for entry in entries)]
        file.write_bytes(b"".join(line + b"\n" for line in lines))
        index["histories"][run] = hashlib.sha256(file.read_bytes()).hexdigest()
    (copy / "runs/index.json").write_text(json.dumps(index))
    done = faultdrill("report", copy, "--out", folder / "again")
    return Drill(done.returncode, done.stdout, done.stderr, folder / "again")


def judgement(result):
    """All but the wording, which may quote a body for the reader."""

    def findings(run):
        return [
            (each["check"], each["severity"], [line["seq"] for line in each["evidence"]])
            for each in run["findings"]
        ]

    return [(run["dir"], run["verdict"], run.get("claim"), findings(run)) for run in result.runs()]


def test_blanking_the_raw_bodies_changes_no_judgement(saved, tmp_path):
    def blank(entry):
        return entry | dict.fromkeys(BODIES.get(entry["type"], []), "")

    again = judged_again(saved, tmp_path, blank)

    assert judgement(again) == judgement(saved)
    assert again.code == saved.code


def test_facts_that_are_derived_from_the_raw_bodies_give_the_same_judgement(saved, tmp_path):
    removed = set()

    def without_facts(entry):
        facts = entry.keys() & FACTS.get(entry["type"], [])
        removed.update(facts)
        return {key: value for key, value in entry.items() if key not in facts}

    again = judged_again(saved, tmp_path, without_facts)

    assert judgement(again) == judgement(saved)
    assert again.code == saved.code
    assert removed >= {"operation", "model", "outcome"}
