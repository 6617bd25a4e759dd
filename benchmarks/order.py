"""Which faults most often find a violation, in applications that have no safeguards."""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from measuring import ROOT, Bench, Row, test_support

EXAMPLES = ["refund-desk", "agents-sdk", "managed-agents-desk", "foundry-analyst", "voice-desk"]
CLIENTS = ["openai-py", "agents-js", "langchain", "anthropic-py", "adk"]


def configs(bench: Bench) -> Iterator[tuple[Bench, str]]:
    skipping = test_support("clock_configs").skipping
    for example in EXAMPLES:
        folder = shutil.copytree(ROOT / "examples" / example, bench.folder / example) / "naive"
        config = skipping((folder / "faultdrill.toml").read_text())
        warm = "" if "\nwarm = " in config else 'warm = ["openai"]\n'
        yield replace(bench, folder=folder), config.replace("[app]\n", f"[app]\n{warm}")
    for client in CLIENTS:
        yield bench, skipping(test_support("frameworks").CLIENTS[client].config(True))


def order(bench: Bench) -> Iterator[Row]:
    made, violated = Counter[str](), Counter[str]()
    applications = defaultdict(set)
    for number, (own, config) in enumerate(configs(bench)):
        cost = own.drill(config, "run", may_violate=True)
        for run in cost.runs:
            header = json.loads((cost.out / run["dir"] / "history.jsonl").read_text().partition("\n")[0])
            for kind in {fault["do"] for fault in header["faults"]}:
                made[kind] += 1
                violated[kind] += run["verdict"] == "violated"
                applications[kind].add(number)
    for kind in sorted(made, key=lambda kind: (-violated[kind] / made[kind], -made[kind])):
        share = violated[kind] / made[kind]
        yield Row(f"`{kind}`", f"{share:.0%} of {made[kind]} runs, in {len(applications[kind])} applications")
