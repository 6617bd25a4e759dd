"""The commands, flags, scenarios and checks that a release had are still there."""

import re

from binary import ROOT, faultdrill


def current_names():
    listed = faultdrill("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    for command in set(re.findall(r"(?m)^  (\w+)", listed)) - {"help"}:
        yield f"command {command}"
        for flag in re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", faultdrill(command, "--help").stdout):
            yield f"flag {command} {flag}"
    yield from (f"scenario {file.stem}" for file in (ROOT / "scenarios/catalogue").glob("*.toml"))
    yield from (f"check {file.stem}" for file in (ROOT / "docs/reference/checks").glob("[a-z]*.md"))


def test_no_released_name_is_gone():
    released = set((ROOT / "tests/formats/interface.txt").read_text().splitlines())
    assert "flag run --require" in released and released - set(current_names()) == set()
