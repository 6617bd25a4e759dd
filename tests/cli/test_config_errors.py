"""Wrong input gets its file, line, caret and a way out, and exit 2."""

import re

import pytest
from binary import drill_text, faultdrill
from desk_configs import desk_config

MISTAKES = [
    ("deadline =", "deadlin =", "did you mean `deadline`?"),
    ("[services.payments]", "[service.payments]", "did you mean `services`?"),
    ("failed = {", "faild = {", "did you mean `failed`?"),
    ('service = "payments"', 'service = "payment"', "did you mean `payments`?"),
    ("{services.payments}", "{services.paymnts}", "did you mean `payments`?"),
    ('tool = "refund_order"', 'tool = "refund_ordr"', "did you mean `refund_order`?"),
    ('key = ["order_id"', 'key = ["orderid"', "did you mean `order_id`?"),
    (
        'from = "/workspace/outputs/receipt',
        'from = "/workspace/output/receipt',
        "/workspace/outputs/receipt.txt`?",
    ),
    ("{ say =", "{ sya =", "did you mean `say`?"),
    ('"3s"', '"3 fortnights"', "30s"),
    ('"3s"', "30", 'write "30s" or "30ms"'),
    ('"3s"', "30s", 'put it in quotes: "30s"'),
    ('"3s"', '"1,500ms"', 'write "1500ms" or "1.500ms"'),
    ('deadline = "3s"', 'copy = "yes"', "`true` or `false`"),
    ('deadline = "3s"', 'warm = "openai"', 'as a list: ["openai"]'),
    ('deadline = "3s"', "env = { PORT = 8080 }", 'put it in quotes: "8080"'),
    ('"{state}/receipt.txt"', r'"C:\Users\me\receipt.txt"', "use single quotes"),
    ('"{state}/receipt.txt"', r'"C:\temp\receipt.txt"', "use single quotes"),
    ('"__desk"', r'"bin\run.py"', "use single quotes"),
    ("{ exit = 10 }", r'{ output = "\bfailed\b" }', "use single quotes"),
    ("version = 1", 'version = "1"', "without quotes"),
    ("version = 1", "version =\u00a01", "no-break"),
    ("version = 1", "```toml", "Markdown fence"),
    ("version = 1", "version = 2", "upgrade faultdrill"),
    ('"Refund order A-1042"', "“Refund order A-1042”", "curly quotes"),
    ('"POST /refunds"', '"refunds"', "POST /"),
    ("{ exit = 10 }", '{ output = "(" }', "regular expression"),
    ("{ exit = 10 }", '{ json = "$.status" }', 'write "/status"'),
    ('deadline = "3s"', 'resume = "python desk.py"', '["python", "desk.py"]'),
    ('service = "payments", route = "POST /refunds", ', "exactly = 1, ", "nothing could observe"),
    ('idempotency = "Idempotency-Key"', 'start = ["payments"]', "not told its port"),
    ('idempotency = "Idempotency-Key"', 'upstream = "localhost:80"', "not an HTTP URL"),
]


def assert_points_at(stderr, name, text, wrong):
    line = text[: text.index(wrong)].count("\n") + 1
    assert f"{name}:{line}:" in stderr, stderr
    assert re.search(r"\| +\^", stderr), stderr


@pytest.mark.parametrize(("right", "wrong", "advice"), MISTAKES, ids=[mistake[1] for mistake in MISTAKES])
def test_a_wrong_config_is_shown_with_its_fix(right, wrong, advice, tmp_path):
    good = desk_config()
    result = drill_text(good.replace(right, wrong, 1), tmp_path)
    assert result.code == 2
    assert_points_at(result.stderr, "faultdrill.toml", good, right)
    assert advice in result.stderr
    assert not result.out.exists()


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ('do = "lose-akc", at = { role = "effect" }', "did you mean `lose-ack`?"),
        ('do = "refuse", at = { role = "efect" }', "did you mean `effect`?"),
        ('do = "refuse", at = { effect = "refnd" }', "did you mean `refund`?"),
        ('do = "error", at = { role = "effect" }', "status = 503"),
        ('do = "refuse", at = { role = "effect" }, status = 500', "it belongs to `error`"),
        ('do = "refuse", at = { event = "idle" }', "strikes at a request"),
        ('do = "refuse", at = {}', "names no point"),
    ],
)
def test_a_wrong_scenario_is_shown_with_its_fix(fault, advice, tmp_path):
    text = f"version = 1\nfaults = [{{ {fault} }}]"
    (tmp_path / "mine.toml").write_text(text)
    result = drill_text(desk_config(), tmp_path, tmp_path / "mine.toml")
    assert result.code == 2
    assert_points_at(result.stderr, "mine.toml", text, fault)
    assert advice in result.stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["stream-rest"], "did you mean `stream-reset`?"),
        (["--task", "refnd"], "did you mean `refund`?"),
        (["missing.toml"], "cannot read missing.toml"),
    ],
)
def test_a_wrong_argument_is_named(arguments, advice, tmp_path):
    result = drill_text(desk_config(), tmp_path, *arguments)
    assert (result.code, advice in result.stderr) == (2, True), result.stderr


def test_a_missing_config_says_where_to_begin(tmp_path):
    done = faultdrill("run", cwd=tmp_path)
    assert done.returncode == 2
    assert "no faultdrill.toml" in done.stderr
