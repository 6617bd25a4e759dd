"""The manual keeps up with the program."""

import ast
import json
import re

import reference
from binary import ROOT, faultdrill


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run `python tests/support/reference.py`"


def test_every_key_and_type_in_the_reference_is_described():
    for file in ["config", "scenario"]:
        schema = json.loads((ROOT / f"docs/schemas/{file}.schema.json").read_text())
        for name, kind in ({file: schema} | schema["$defs"]).items():
            parts = {name: kind} | {f"{name}.{key}": part for key, part in kind.get("properties", {}).items()}
            assert [name for name, part in parts.items() if part is True or "description" not in part] == []


def test_each_check_has_a_page_with_its_fix_in_both_languages():
    checks = re.findall(r"^  (\S+)", faultdrill("list").stdout.partition("Checks\n")[2], re.MULTILINE)
    index = (ROOT / "docs/reference/checks/README.md").read_text()
    assert len(checks) > 20
    for check in checks:
        blocks = dict(
            re.findall(
                r"```(\w+)\n(.*?)```", (ROOT / f"docs/reference/checks/{check}.md").read_text(), re.DOTALL
            )
        )
        assert ast.parse(blocks["python"]).body and blocks["ts"] and f"({check}.md)" in index


def test_each_link_leads_to_a_file():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!\w+:)([^)#]+)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
