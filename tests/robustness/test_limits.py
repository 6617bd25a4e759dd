"""Past each limit comes a clear refusal, under a cap on memory and time, and nobody is blamed."""

import json
import resource
import subprocess

import pytest
import raw_http_desk
from binary import BINARY, ROOT, Drill, environment
from desk_configs import desk_config

MIB = 1 << 20
MEMORY, CPU_SECONDS = 1024 * MIB, 60


def capped(folder, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    # Each thread's stack counts as data.
    env = environment(TOKIO_WORKER_THREADS="2")
    done = subprocess.run(
        [BINARY, *arguments], cwd=folder, env=env, capture_output=True, text=True, preexec_fn=cap
    )
    return Drill(done.returncode, done.stdout, done.stderr, folder / "faultdrill-out")


def capped_run(config, folder, *arguments):
    (folder / "faultdrill.toml").write_text(config)
    return capped(folder, "run", *arguments)


def tables(count, text):
    return desk_config() + "".join(text.format(number) for number in range(count))


def with_steps(count):
    return desk_config().replace("model = [", "model = [" + '{ say = "Wait." },' * (count - 4))


def nested(depth):
    """`[users.deep]` is two tables deep."""
    return desk_config() + "[users.deep]\nfield = " + "[" * (depth - 2) + "]" * (depth - 2)


CONFIGS = {
    "size": (lambda size: desk_config() + "#" * (size - len(desk_config())), 4 * MIB, "limit of 4 MiB"),
    "depth": (nested, 48, "deeper than the limit of 48"),
    "tasks": (
        lambda count: tables(count - 1, '[tasks.t{0}]\nmessage = "Task {0}."\nmodel = [{{ say = "Yes" }}]\n'),
        1000,
        "1001 tasks are over the limit of 1000",
    ),
    "steps": (with_steps, 1000, "1001 steps are over the limit of 1000"),
    "services": (lambda count: tables(count - 1, "[services.s{0}]\n"), 100, "101 services are over"),
    "attempts": (
        lambda count: desk_config().replace("[app]", f"[app]\nattempts = {count}"),
        100,
        "101 attempts",
    ),
}


@pytest.mark.parametrize(("config", "limit", "words"), CONFIGS.values(), ids=CONFIGS)
def test_a_config_is_taken_up_to_each_limit(config, limit, words, tmp_path):
    # The task is looked up once the config has been accepted.
    assert "no task `absent`" in capped_run(config(limit), tmp_path, "--task", "absent").stderr
    past = capped_run(config(limit + 1), tmp_path)
    assert past.code == 2 and words in past.stderr and len(past.stderr) < 2000, past.stderr[:2000]


@pytest.mark.parametrize(
    "deep",
    [
        "a = " + "[" * 100_000,
        "a = " + "{ a = " * 100_000,
        "a" + ".a" * 100_000 + " = 1",
        "[a" + ".a" * 100_000 + "]",
    ],
    ids=["lists", "tables", "keys", "headers"],
)
def test_unbounded_nesting_is_refused(deep, tmp_path):
    result = capped_run(f"version = 1\n{deep}", tmp_path)
    assert result.code == 2 and "deeper than the limit" in result.stderr, result.stderr[:2000]


def test_the_deepest_config_is_judged_again_from_its_history(tmp_path):
    assert capped_run(nested(48), tmp_path, "rate-limited").code == 0
    assert capped(tmp_path, "report", "faultdrill-out").code == 0


def test_a_scenario_has_at_most_a_hundred_faults(tmp_path):
    (tmp_path / "many.toml").write_text(
        "version = 1\n" + '[[faults]]\ndo = "refuse"\nat.role = "effect"\n' * 101
    )
    result = capped_run(desk_config(), tmp_path, "many.toml")
    assert result.code == 2 and "101 faults are over the limit of 100" in result.stderr


def test_a_file_with_no_end_is_refused(tmp_path):
    result = capped(tmp_path, "run", "--config", "/dev/zero")
    assert result.code == 2 and "limit of 4 MiB" in result.stderr


@pytest.mark.parametrize(
    ("file", "arguments", "code"),
    [
        ("saved.json", ["init", "--from", "saved.json", "--config", "new.toml", "--", "true"], 2),
        ("report.json", ["report", "faultdrill-out", "--against", "report.json"], 2),
        ("faultdrill-out/runs/index.json", ["report", "faultdrill-out"], 2),
        ("faultdrill-out/runs/refund/baseline/history.jsonl", ["report", "faultdrill-out"], 3),
        (
            "faultdrill-out/runs/refund/baseline/history.jsonl",
            ["replay", "faultdrill-out/runs/refund/baseline"],
            2,
        ),
    ],
)
def test_a_huge_saved_file_is_refused_unread(file, arguments, code, tmp_path):
    capped_run(desk_config(), tmp_path, "rate-limited")
    with (tmp_path / file).open("a") as sparse:
        sparse.truncate(4 * MEMORY)
    result = capped(tmp_path, *arguments)
    assert result.code == code and "limit of 256 MiB" in result.stdout + result.stderr, result.stderr


def test_a_saved_history_with_too_many_entries_is_refused(tmp_path):
    capped_run(desk_config(), tmp_path, "baseline")
    with (tmp_path / "faultdrill-out/runs/refund/baseline/history.jsonl").open("a") as history:
        history.write("{}\n" * 100_000)
    result = capped(tmp_path, "replay", "faultdrill-out/runs/refund/baseline")
    assert result.code == 2 and "entries are over the limit of 100000" in result.stderr


def excess(bulk, words, style="", slow=False):
    return pytest.param(bulk, style, words, id=f"{bulk} {style}".strip(), marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(
    ("bulk", "style", "words"),
    [
        excess("kib=65536", "limit of 64 MiB"),
        excess("kib=65536", "limit of 64 MiB", "chunked"),
        excess("kib=65536", "limit of 64 MiB", "expect"),
        excess("kib=65536", "limit of 64 MiB once it is decompressed", "gzip"),
        excess("kib=200000", "limit of 64 MiB once it is decompressed", "zstd", slow=True),
        excess("depth=128", "deeper than faultdrill's limit of 127"),
        excess("bodies=40", "limit of 256 MiB"),
        excess("values=1000000", "more values than faultdrill's limit of 1000000"),
        excess("headers=100", "URL or headers are over"),
        excess("connections=4097", "limit of 4096"),
        excess("prose=65", "limit of 64 MiB of bodies and output", slow=True),
        excess("requests=25000", "limit of 100000 entries", slow=True),
    ],
)
def test_a_run_that_passes_a_limit_is_inconclusive(bulk, style, words, tmp_path):
    if "connections" in bulk and resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 5000:
        pytest.skip("this machine allows too few descriptors")
    config = raw_http_desk.config(f"--bulk={bulk}", f"--style={style}", "--on-retry")
    result = capped_run(config, tmp_path, "effect-ack-lost")
    (run,) = result.runs("effect-ack-lost")
    assert (result.code, run["verdict"]) == (3, "inconclusive") and words in run["reason"], result.stdout
    assert "duplicate-effect" not in result.checks()
    assert capped(tmp_path, "report", "faultdrill-out").runs("effect-ack-lost")[0]["reason"] == run["reason"]
    if "kib" in bulk:
        assert words in (result.out / run["dir"] / "output.txt").read_text()


@pytest.mark.parametrize("bulk", ["kib=2000", "depth=127", "values=100000", "headers=90", "connections=900"])
def test_below_the_limits_the_verdict_stands(bulk, tmp_path):
    result = capped_run(raw_http_desk.config(f"--bulk={bulk}", "--on-retry"), tmp_path, "effect-ack-lost")
    assert result.verdicts("effect-ack-lost") == {"violated"}, result.stdout


def test_a_reply_with_no_end_from_a_service_makes_the_run_inconclusive(tmp_path):
    endless = """
import http.server, sys
class Endless(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()
        while True:
            self.wfile.write(bytes(1 << 20))
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Endless).serve_forever()
"""
    config = raw_http_desk.config(service=f"start = {json.dumps(['python', '-c', endless, '{port}'])}")
    result = capped_run(config, tmp_path, "baseline")
    assert result.code == 3 and "limit of 64 MiB" in result.runs()[0]["reason"]


@pytest.mark.parametrize(
    "claims", ["", "claims.finished = { output = 'Erstattet' }"], ids=["answer", "claim"]
)
@pytest.mark.parametrize(("after", "verdict"), [(600_000, "inconclusive"), (400_000, "recovered")])
def test_words_in_the_dropped_middle_of_an_output_are_not_missed(claims, after, verdict, tmp_path):
    """It floods only on its second try, so the baseline shows the answer."""
    send = f"python '{raw_http_desk.__file__}' Hallo"
    flood = f"yes {'y' * 500} | head -c"
    script = f"{send} || {{ {flood} 700000; {send}; {flood} {after}; }}"
    config = f"""version = 1
tasks.greet = {{ message = "Hallo", model = [{{ say = "Erstattet." }}] }}
[app]
run = {json.dumps(["sh", "-c", script])}
{claims}
"""
    (run,) = capped_run(config, tmp_path, "rate-limited").runs("rate-limited")
    assert (run["verdict"], "limit of 1 MiB" in (run["reason"] or "")) == (verdict, after > 512 * 1024)


def test_the_manual_has_each_limit():
    table = (ROOT / "docs/reference/limits.md").read_text()
    for line in (ROOT / "scenarios/src/limits.rs").read_text().splitlines():
        if line.startswith("pub const "):
            value = line.partition(" = ")[2].removeprefix("Size::mib(").rstrip(");")
            assert f"| {int(value):,}{' MiB' * ('mib' in line)}" in table, line
