"""What a command shows on a terminal, in a form that is the same on every run."""

import re

from binary import faultdrill

VARYING = [
    (r"127\.0\.0\.1:\d+", "127.0.0.1:PORT"),
    (r"(?m)^ *\d+\.\d{3}s +", "  TIME "),
    # After the first three, progress lines come by the clock.
    (r"(?m)^\[([4-9]|\d\d+)/.*\n", ""),
    (r", about [^\]]+ left\]", "]"),
    # A position in the history, and the padding that aligns it.
    (r"(?m)^( *TIME)? +#\d+ ", r"\1  #N "),
    (r"\b([a-z]+[_-])[0-9a-zA-Z]{20,}", r"\1ID"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
    (r"\bSeed \d+", "Seed N"),
]


def shown(*arguments, cwd):
    """Runs faultdrill, and returns its exit code and both of its outputs as one text."""
    done = faultdrill(*arguments, cwd=cwd)
    outputs = {"stdout": done.stdout, "stderr": done.stderr}
    text = f"exit {done.returncode}\n" + "".join(
        f"--- {name}\n{each}" for name, each in outputs.items() if each
    )
    text = text.replace(str(cwd.resolve()), "FOLDER").replace(str(cwd), "FOLDER")
    for pattern, replacement in VARYING:
        text = re.sub(pattern, replacement, text)
    return text
