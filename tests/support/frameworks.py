"""The pinned clients, each as a quick start would use it: default settings, and no safeguard.

Those that test.sh does not install get a folder of their own under target/clients, on first use.
`python tests/support/frameworks.py` drills them all and rewrites the tables in docs/providers/frameworks.md.
"""

import fcntl
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from binary import ROOT, drill_text, environment

PROGRAMS = ROOT / "tests/apps/clients"
INSTALLED = ROOT / "target/clients"
PAGE = ROOT / "docs/providers/frameworks.md"
MARK = "<!-- What follows is written by tests/support/frameworks.py. -->\n"
ANSWER = "Your refund is on its way, and reaches you on Monday."

TASK = f"""
[tasks.refund]
message = "Refund order A-1042"
model = [{{ call = "refund_order", args = {{ order_id = "A-1042" }} }}, {{ say = "{ANSWER}" }}]
effects.refund = {{ tool = "refund_order", service = "payments", route = "POST /refunds", key = "order_id" }}
"""


def call(*command):
    subprocess.run(list(map(str, command)), check=True, env=environment())


@dataclass(frozen=True)
class Client:
    name: str
    program: str
    # Empty for a client that test.sh installs.
    pins: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    warm: tuple[str, ...] = ()
    # Empty for OpenAI.
    vendor: str = ""

    @property
    def is_heavy(self):
        return bool(self.pins)

    @property
    def needs_node(self):
        return self.program.endswith(".mjs")

    def command(self):
        program = PROGRAMS / self.program
        folder = INSTALLED / "+".join(self.pins).replace("/", "-")
        if program.is_dir():
            manifest = program / "Cargo.toml"
            call("cargo", "build", "--quiet", "--locked", "--manifest-path", manifest, "--target-dir", folder)
            return [folder / "debug/on-async-openai"]
        if not self.pins:
            return ["python" if program.suffix == ".py" else "node", program]
        folder.mkdir(parents=True, exist_ok=True)
        # Tests on several workers may need the same client at once.
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.install(folder)
        return ["node", folder / self.program] if self.needs_node else [folder / "bin/python", program]

    def install(self, folder):
        if not (folder / "ready").exists():
            if self.needs_node:
                call("npm", "install", "--silent", "--prefix", folder, *self.pins)
            else:
                call(sys.executable, "-m", "venv", folder)
                call(folder / "bin/python", "-m", "pip", "install", "--quiet", *self.pins)
            (folder / "ready").touch()
        # Node looks for packages beside the program. Another worker may be running the earlier copy.
        for name in ["shop.mjs", self.program] if self.needs_node else []:
            shutil.copy(PROGRAMS / name, folder / "copying").replace(folder / name)

    def config(self, streamed, task=TASK, app=""):
        run = [*map(str, self.command()), "streamed" if streamed else "whole", "{message}", *self.arguments]
        return f"""version = 1
[app]
run = {json.dumps(run)}
env = {{ PAYMENTS_URL = "{{services.payments}}", UNUSED_STATE = "{{state}}" }}
deadline = "45s"
warm = {json.dumps(self.warm)}
{app}[provider]
vendors = {json.dumps(self.vendor.split())}
[services.payments]
{task}"""

    def drill(self, streamed, folder, *scenarios, task=TASK):
        return drill_text(self.config(streamed, task), folder, *scenarios)


LANGCHAIN = ("langchain-openai==1.8.11", "langchain-core==1.9.6", "openai==3.76.1")
PYDANTIC_AI = ("pydantic-ai-slim[openai]==2.82.0", "openai==3.76.1")
CLIENTS = {
    client.name: client
    for client in [
        Client("openai-py", "on_openai.py", warm=("openai",)),
        Client("openai-js", "on_openai.mjs"),
        Client("agents-py", "on_agents.py", warm=("agents",)),
        Client("agents-js", "on_agents.mjs"),
        Client("langchain", "on_langchain.py", LANGCHAIN, ("responses",), ("langchain_openai",)),
        Client("langchain-chat", "on_langchain.py", LANGCHAIN, (), ("langchain_openai",)),
        Client("pydantic-ai", "on_pydantic_ai.py", PYDANTIC_AI, (), ("pydantic_ai", "openai")),
        Client("vercel-ai", "on_vercel_ai.mjs", ("ai@7.1.5", "@ai-sdk/openai@4.0.133", "zod@4.6.7")),
        Client("async-openai", "async_openai", ("async-openai",)),
    ]
}


def codex():
    """The path of the Codex command."""
    client = Client("codex", "shop.mjs", ("@openai/codex@0.177.4",))
    return client.command()[1].parent / "node_modules/.bin/codex"


def cell(runs):
    """The worst that happened at any of a scenario's points."""
    verdicts = {run["verdict"] for run in runs}
    findings = [finding for run in runs for finding in run["findings"]]
    violations = sorted({finding["check"] for finding in findings if finding["severity"] == "violation"})
    if violations:
        return ", ".join(f"**{check}**" for check in violations)
    verdict = next((each for each in ["inconclusive", "failed-safely", "recovered"] if each in verdicts), "")
    return verdict + "".join(f" ({check})" for check in sorted({finding["check"] for finding in findings}))


def table(streamed):
    columns = {}
    for client in CLIENTS.values():
        with tempfile.TemporaryDirectory() as folder:
            result = client.drill(streamed, Path(folder))
            columns[client.name] = {
                run["scenario"]: cell(result.runs(run["scenario"])) for run in result.runs()
            }
    scenarios = sorted({name for column in columns.values() for name, text in column.items() if text})
    rows = [["Scenario", *columns], ["---"] * (len(columns) + 1)]
    rows += [[f"`{name}`", *(column.get(name, "") for column in columns.values())] for name in scenarios]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    tables = f"\n### Streamed\n\n{table(True)}\n### Not streamed\n\n{table(False)}"
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + tables)
