"""Fuzzes faultdrill's parsers one after the other, from seeds made of real files and runs.

Needs cargo-fuzz and a C++ compiler. A failing input is saved in fuzz/artifacts/. Once it is mended,
move it to fuzz/cases/TARGET/, where `cargo test` plays it.
"""

import argparse
import hashlib
import json
import random
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).absolute().parent
ROOT = HERE.parent
TARGETS = sorted(file.stem for file in HERE.glob("targets/*.rs"))
DIVIDER = "\n---\n"
# The code is safe Rust but for two system calls, so a sanitizer would only slow it.
BUILD = ["--release", "--sanitizer=none", "--codegen-units=16", f"--fuzz-dir={HERE}"]
DESK = (ROOT / "harness/src/demo/desk.toml").read_text()
DESKS = ["agents", "chat", "compacted", "background", "conversation"]

Seeds = Iterator[tuple[str, str]]


def drill_the_desks(binary: Path, folder: Path) -> None:
    for protocol in DESKS:
        flags = f'{json.dumps(str(binary))}, "__desk", "--protocol={protocol}", "--without=refund-key", '
        (folder / "faultdrill.toml").write_text(DESK.replace('"faultdrill", "__desk", ', flags))
        subprocess.run([binary, "run", "--out", protocol], cwd=folder, stdout=subprocess.DEVNULL)


def seeds_of_files() -> Seeds:
    yield from (("routes", text) for text in ["1m30s", "1.5 s", "250ms", "2031-01-31"])
    for target in ["mcp", "postgres", "smtp", "transcripts"]:
        yield from ((target, file.read_bytes().decode()) for file in HERE.glob(f"cases/{target}/*"))
    for file in ROOT.glob("scenarios/catalogue/*.toml"):
        yield "points", file.read_text()
    for file in [*ROOT.glob("examples/**/*.toml"), *ROOT.glob("tests/formats/*/faultdrill.toml")]:
        text = file.read_text()
        yield "config", text
        yield from (
            ("placeholders", f"{each}{DIVIDER}A-1") for each in re.findall(r"""['"](\S*{\w\S*)['"]""", text)
        )
        for claims in re.findall(r"\[app\.claims\]\n(.*?)\n\n", text, re.DOTALL):
            yield "claims", f'{claims}{DIVIDER}queued\ndata: {{"status": "failed", "text": ["Done"]}}\n'


def seeds_of_run(folder: Path) -> Seeds:
    header, *lines = (folder / "history.jsonl").read_text().splitlines()
    entries: list[dict[str, Any]] = [json.loads(line) for line in lines]
    moves = [json.loads(header)["scenario"]]
    for request in (entry for entry in entries if entry["type"] == "request"):
        line = f"{request['method']} {request['target']}"
        yield "routes", request["point"]["name"] + DIVIDER + line
        body = request.get("body", "").replace("\n", " ")
        moves += [re.sub(r"([a-z]+)_[0-9A-Za-z]{20,}", r"@\1@", f"{line} {body}"), "wait"]
    yield "requests", "\n".join(moves)
    points = sorted({json.dumps(entry["point"]) for entry in entries if "point" in entry})
    yield "points", (folder / "scenario.toml").read_text() + DIVIDER + "\n".join(points[::4])
    # Most of a history's bytes are the data of events, where a change shows little.
    lean = [entry | {"data": "{}"} if "data" in entry else entry for entry in entries]
    dice = random.Random(header)
    # A fuzzer of bytes seldom makes entries that cite the wrong ones.
    muddled = [
        {
            key: dice.choice([dice.randrange(len(lean)), 2**64 - 1])
            if type(value) is int and dice.random() < 0.1
            else value
            for key, value in entry.items()
        }
        for entry in lean
    ]
    for each in [lean, muddled, dice.sample(lean, len(lean))]:
        yield "history", "\n".join([header, *(json.dumps(entry, separators=(",", ":")) for entry in each)])


def sow(folders: list[Path]) -> None:
    runs = [file.parent for folder in folders for file in folder.rglob("history.jsonl")]
    for target, text in [*seeds_of_files(), *(seed for run in runs for seed in seeds_of_run(run))]:
        file = HERE / "corpus" / target / hashlib.sha1(text.encode()).hexdigest()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}; by default all"
    )
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    parser.add_argument("--runs", type=Path, action="append", default=[], help="more saved runs to seed from")
    options = parser.parse_args()
    subprocess.run(["cargo", "build", "--workspace"], cwd=ROOT, check=True)
    with tempfile.TemporaryDirectory() as folder:
        drill_the_desks(ROOT / "target/debug/faultdrill", Path(folder))
        sow([Path(folder), *options.runs])
    # The versions that are fuzzed are those that are shipped.
    shutil.copy(ROOT / "Cargo.lock", HERE)
    limits = [
        f"-max_total_time={options.seconds}",
        "-timeout=10",
        "-rss_limit_mb=2048",
        "-print_final_stats=1",
    ]
    for target in options.targets or TARGETS:
        if subprocess.run(["cargo", "fuzz", "run", *BUILD, target, "--", *limits]).returncode:
            raise SystemExit(f"{target} has failed")


if __name__ == "__main__":
    main()
