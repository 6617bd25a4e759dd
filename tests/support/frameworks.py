"""The pinned clients, each as a quick start would use it: default settings, and no safeguard.

Those that test.sh does not install get a folder of their own under target/clients, on first use.
`python tests/support/frameworks.py [VENDOR...]` drills them and rewrites their tables in
docs/providers/frameworks.md.
"""

import fcntl
import json
import re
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
VENDORS = {"OpenAI": "", "Anthropic": "anthropic", "Gemini": "gemini"}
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
        vendors = f'provider.vendors = ["{self.vendor}"]' if self.vendor else ""
        return f"""version = 1
{vendors}
[app]
run = {json.dumps(run)}
env = {{ PAYMENTS_URL = "{{services.payments}}" }}
parallel = true
deadline = "45s"
warm = {json.dumps(self.warm)}
{app}[services.payments]
{task}"""

    def drill(self, streamed, folder, *scenarios, task=TASK):
        return drill_text(self.config(streamed, task), folder, *scenarios)


class AgentSdk(Client):
    """It offers each tool under the name of its MCP server."""

    def config(self, streamed, task=TASK, app=""):
        return super().config(streamed, task.replace('"refund_order"', '"mcp__shop__refund_order"'), app)


def on_anthropic(name, program, pins=(), arguments=(), warm=(), kind=Client):
    return kind(name, program, pins, arguments, warm, "anthropic")


ANTHROPIC_JS = ("@anthropic-ai/sdk@1.25.0", "zod@4.6.7")
ANTHROPIC_LANGCHAIN = ("langchain-anthropic==1.9.3", "langchain-core==1.9.6", "anthropic==2.25.0")
ANTHROPIC_VERCEL = ("ai@7.1.5", "@ai-sdk/anthropic@4.0.129", "zod@4.6.7")
ADK = ("google-adk==2.17.1", "google-genai==3.12.0")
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
        on_anthropic("anthropic-py", "on_anthropic.py", warm=("anthropic",)),
        on_anthropic("anthropic-py-runner", "on_anthropic.py", (), ("runner",), ("anthropic",)),
        on_anthropic("anthropic-js", "on_anthropic.mjs", ANTHROPIC_JS),
        on_anthropic("anthropic-js-runner", "on_anthropic.mjs", ANTHROPIC_JS, ("runner",)),
        on_anthropic("claude-agent", "on_claude_agent.py", ("claude-agent-sdk==0.2.205",), kind=AgentSdk),
        on_anthropic(
            "langchain-anthropic",
            "on_langchain_anthropic.py",
            ANTHROPIC_LANGCHAIN,
            (),
            ("langchain_anthropic",),
        ),
        on_anthropic("vercel-anthropic", "on_vercel_anthropic.mjs", ANTHROPIC_VERCEL),
        Client("genai-py", "on_genai.py", warm=("google.genai",), vendor="gemini"),
        Client("genai-js", "on_genai.mjs", ("@google/genai@3.6.1",), vendor="gemini"),
        Client("adk", "on_adk.py", ADK, (), ("google.adk.runners", "google.adk.models.google_llm"), "gemini"),
    ]
}

# Its model is the `langchain-chat` client, so it has no column of its own.
LANGGRAPH = Client("langgraph", "on_langgraph.py", ("langchain==1.7.1", "langgraph==1.3.6", *LANGCHAIN))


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


def table(vendor, streamed):
    columns = {}
    for client in [client for client in CLIENTS.values() if client.vendor == vendor]:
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
    for name in sys.argv[1:] or VENDORS:
        for streamed, heading in [
            (True, f"### {name}, streamed\n\n"),
            (False, f"### {name}, not streamed\n\n"),
        ]:
            rows = table(VENDORS[name], streamed)
            before, _, after = PAGE.read_text().partition(heading)
            PAGE.write_text(before + heading + rows + re.sub(r"\A(\|.*\n)*", "", after))
