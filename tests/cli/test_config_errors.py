"""Wrong input gets its file, line, caret and a way out, and exit 2."""

import pytest
from desk_configs import desk_config
from terminal import shown

MISTAKES = [
    ("deadline =", "deadlin ="),
    ("[services.payments]", "[service.payments]"),
    ("failed = {", "faild = {"),
    ('service = "payments"', 'service = "payment"'),
    ("{services.payments}", "{services.paymnts}"),
    ('tool = "refund_order"', 'tool = "refund_ordr"'),
    ('key = ["order_id"', 'key = ["orderid"'),
    ('from = "/workspace/outputs/receipt', 'from = "/workspace/output/receipt'),
    ("{ say =", "{ sya ="),
    ('"3s"', '"3 fortnights"'),
    ('"3s"', "30"),
    ('"3s"', "30s"),
    ('"3s"', '"1,500ms"'),
    ('deadline = "3s"', 'copy = "yes"'),
    ('deadline = "3s"', 'warm = "openai"'),
    ('deadline = "3s"', "env = { PORT = 8080 }"),
    ('"{state}/receipt.txt"', r'"C:\Users\me\receipt.txt"'),
    ('"{state}/receipt.txt"', r'"C:\temp\receipt.txt"'),
    ('"__desk"', r'"bin\run.py"'),
    ("{ exit = 10 }", r'{ output = "\bfailed\b" }'),
    ("version = 1", 'version = "1"'),
    ("version = 1", "version =\u00a01"),
    ("version = 1", "```toml"),
    ("version = 1", "version = 2"),
    ('"Refund order A-1042"', "“Refund order A-1042”"),
    ('"POST /refunds"', '"refunds"'),
    ("{ exit = 10 }", '{ output = "(" }'),
    ("{ exit = 10 }", '{ json = "$.status" }'),
    ('deadline = "3s"', 'resume = "python desk.py"'),
    ('service = "payments", route = "POST /refunds", ', "exactly = 1, "),
    ('idempotency = "Idempotency-Key"', 'start = ["payments"]'),
    ('idempotency = "Idempotency-Key"', 'upstream = "localhost:80"'),
]
WRONG_FAULTS = [
    'do = "lose-akc", at = { role = "effect" }',
    'do = "refuse", at = { role = "efect" }',
    'do = "refuse", at = { effect = "refnd" }',
    'do = "error", at = { role = "effect" }',
    'do = "refuse", at = { role = "effect" }, status = 500',
    'do = "refuse", at = { event = "idle" }',
    'do = "refuse", at = {}',
]


def refusal(folder, config, *arguments):
    (folder / "faultdrill.toml").write_text(config)
    text = shown("run", *arguments, cwd=folder)
    assert text.startswith("exit 2\n--- stderr\n"), text
    return text


@pytest.mark.parametrize(("right", "wrong"), MISTAKES, ids=[wrong for _, wrong in MISTAKES])
def test_a_wrong_config_is_shown_with_its_fix(right, wrong, snapshot, tmp_path):
    assert refusal(tmp_path, desk_config().replace(right, wrong, 1)) == snapshot
    assert not (tmp_path / "faultdrill-out").exists()


@pytest.mark.parametrize("fault", WRONG_FAULTS)
def test_a_wrong_scenario_is_shown_with_its_fix(fault, snapshot, tmp_path):
    (tmp_path / "mine.toml").write_text(f"version = 1\nfaults = [{{ {fault} }}]")
    assert refusal(tmp_path, desk_config(), "mine.toml") == snapshot


@pytest.mark.parametrize("arguments", ["stream-rest", "--task refnd", "missing.toml"])
def test_a_wrong_argument_is_named(arguments, snapshot, tmp_path):
    assert refusal(tmp_path, desk_config(), *arguments.split()) == snapshot


def test_a_missing_config_says_where_to_begin(snapshot, tmp_path):
    assert shown("run", cwd=tmp_path) == snapshot
