"""The time to a verdict: from `init`'s own config, and for runs whose clock skips a long wait."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from measuring import Bench, Row, test_support

QUICK_STARTS = {
    "the Agents SDK": "agents-py",
    "LangGraph": "langgraph",
    "ADK": "adk",
    "Vercel `ai`": "vercel-ai",
}
INIT_OPTIONS = ["--env", "PAYMENTS_URL={services.payments}", "--call", 'refund_order={"order_id": "A-1042"}']
STALL = 'version = 1\n[[faults]]\ndo = "stall"\ntimes = "always"\nat.role = "message"\n'
REPEATS = 5


def quick_starts(bench: Bench) -> Iterator[Row]:
    frameworks = test_support("frameworks")
    for name, client in QUICK_STARTS.items():
        own = replace(bench, folder=bench.folder / client)
        own.folder.mkdir()
        # `init` tells the application's own modules from libraries by their folder.
        *interpreter, program = {**frameworks.CLIENTS, "langgraph": frameworks.LANGGRAPH}[client].command()
        for file in [program, program.with_stem("shop")]:
            shutil.copy(file, own.folder)
        (own.folder / "node_modules").symlink_to(program.with_name("node_modules"))
        command = [*interpreter, program.name, "streamed", "Refund order A-1042"]
        began = time.perf_counter()
        init = [own.binary, "init", *INIT_OPTIONS, "--", *command]
        subprocess.run(init, cwd=own.folder, env=own.environment, check=True, stdout=subprocess.DEVNULL)
        init_seconds = time.perf_counter() - began
        cost = own.drill((own.folder / "faultdrill.toml").read_text(), "run", may_violate=True)
        stalls = sum("stalls" in run["scenario"] for run in cost.runs)
        result = (
            f"{cost.seconds:.0f} s for {len(cost.runs)} runs, {stalls} stalls; `init` {init_seconds:.0f} s"
        )
        yield Row(f"the catalogue on {name}", result, "under 60 s", cost.seconds < 60 and stalls > 0)


def one_run(bench: Bench, name: str, config: str, scenario: str, check: str) -> Row:
    """Each of the runs must find `check`."""
    cost = bench.drill(config, "run", scenario, "--repeat", str(REPEATS), "--jobs", "1", may_violate=True)
    runs = [run for run in cost.runs if run["scenario"] != "baseline"]
    is_found = all(check in {finding["check"] for finding in run["findings"]} for run in runs)
    real = median(run["millis"] for run in runs) / 1000
    own = median(cost.history(run)[-1]["ms"] for run in runs) / 1000
    result = (
        f"{real:.1f} s for {own / 60:.0f} min of its time; `{check}` {'found' if is_found else 'not found'}"
    )
    return Row(name, result, "under 5 s", real < 5 and is_found)


def time_to_a_verdict(bench: Bench) -> Iterator[Row]:
    yield from quick_starts(bench)
    clients, configs = test_support("frameworks").CLIENTS, test_support("clock_configs")
    (bench.folder / "silent.toml").write_text(STALL)
    for language, client in [("Python", "openai-py"), ("Node", "openai-js")]:
        config = configs.with_no_deadline(clients[client])
        yield one_run(bench, f"a stall against the {language} SDK", config, "silent.toml", "long-wait")
    config = configs.retry_job(keyed=False)
    yield one_run(
        bench, "a retry job 30 minutes later, in uvicorn", config, "effect-ack-lost", "duplicate-effect"
    )
