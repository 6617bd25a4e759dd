"""Writes docs/reference/commands.md from the binary: its help, and the schemas generated from its types.

Run `python tests/support/reference.py` after changing a flag or a key.
"""

import json
import re
import tempfile
from pathlib import Path

from binary import ROOT, faultdrill

PAGE = ROOT / "docs/reference/commands.md"
INTRODUCTION = """# Reference

Every command, flag and key, generated from the program by `python tests/support/reference.py`.
[Config](config.md) and [Scenarios](scenarios.md) explain how they work together.
"""


def kind(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(kind(choice) for choice in choices if choice.get("type") != "null")
    if values := schema.get("enum") or [schema[key] for key in ["const"] if key in schema]:
        return " or ".join(f"`{value}`" for value in values)
    if isinstance(items := schema.get("items"), dict):
        return f"list of ({kind(items)})" if " or " in kind(items) else f"list of {kind(items)}"
    if isinstance(entries := schema.get("additionalProperties"), dict):
        return f"table of {kind(entries)}"
    names = schema.get("type", "any")
    return " or ".join(name for name in ([names] if isinstance(names, str) else names) if name != "null")


def sentence(schema):
    return " ".join(schema.get("description", "").split()).replace("|", r"\|")


def section(name, schema):
    parts = [f"### {name}", sentence(schema)]
    if "properties" not in schema:
        return [*parts, f"Written as: {kind(schema)}."]
    rows = ["| Key | Type | Notes |", "|---|---|---|"]
    for key, field in schema["properties"].items():
        field = field if isinstance(field, dict) else {}
        required = "Required. " * (key in schema.get("required", []))
        rows.append(f"| `{key}` | {kind(field)} | {(required + sentence(field)).strip()} |")
    return [*parts, "\n".join(rows)]


def page():
    parts = [INTRODUCTION.rstrip(), "## Commands"]
    listed = faultdrill("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (?!help)(\w+)", listed, re.MULTILINE):
        parts += [f"### faultdrill {command}", f"```text\n{faultdrill(command, '-h').stdout}```"]
    types = {}
    with tempfile.TemporaryDirectory() as folder:
        faultdrill("__schemas", folder)
        for title, file in [("faultdrill.toml", "config"), ("Scenario files", "scenario")]:
            schema = json.loads(Path(folder, f"{file}.schema.json").read_text())
            own = {schema["title"]: schema} | schema["$defs"]
            parts.append(f"## {title}")
            parts += [part for name in own if name not in types for part in section(name, own[name])]
            types |= own
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
