"""An application and saved conversations for `faultdrill init`, and a way to run it."""

import tomllib

from binary import ROOT, faultdrill

SHOP = str(ROOT / "tests/apps/shop.py")
CALL = {"name": "refund", "arguments": '{"order_id": "B-7", "cents": 5}'}
USER, ANSWER = {"role": "user", "content": "Refund B-7"}, {"role": "assistant", "content": "It is\nrefunded."}
CHAT = [
    USER,
    {"role": "assistant", "tool_calls": [{"function": CALL}]},
    {"role": "tool", "content": "ok"},
    ANSWER,
]
ITEMS = [
    USER,
    {"type": "function_call", "call_id": "c", **CALL},
    {"type": "function_call_output", "call_id": "c"},
    ANSWER,
]


def init(folder, *arguments):
    done = faultdrill("init", *arguments, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, tomllib.loads((folder / "faultdrill.toml").read_text())
