"""With no scenario named, a sweep clears each careful application and finds each flaw of one fault."""

import functools
import itertools
import shutil
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from drilling import ROOT, Drill, drill, faultdrill
from test_flaw_matrix import FLAWS

pytestmark = pytest.mark.slow

APPS = {flaw.app.name: flaw.app for flaw in FLAWS}
EXAMPLES = sorted(str(file.relative_to(ROOT)) for file in ROOT.glob("examples/**/careful*/faultdrill.toml"))


def takes_one_fault(flaw):
    """What users do is left to the catalogue."""
    if flaw.scenario == "baseline":
        return False
    faults = tomllib.loads((ROOT / f"scenarios/catalogue/{flaw.scenario}.toml").read_text())["faults"]
    needed = [fault["do"] for fault in faults if not fault.get("optional")]
    return len(needed) == 1 and needed[0] not in ("send", "cancel")


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    @functools.cache
    def swept(app, without):
        folder = tmp_path_factory.mktemp(app.name)
        return drill(
            app.config(folder, tuple(without.split())), folder / "out", *app.arguments, command="sweep"
        )

    return swept


def assert_cleared(done):
    assert done.code == 0, done.stdout
    assert not done.verdicts() & {"violated", "inconclusive"}, done.stdout


@pytest.mark.parametrize("app", APPS)
def test_a_careful_application_of_the_matrix_is_cleared(app, swept):
    assert_cleared(swept(APPS[app], ""))


@pytest.mark.parametrize("config", EXAMPLES)
def test_a_careful_example_is_cleared(config, tmp_path):
    assert_cleared(drill(ROOT / config, tmp_path, command="sweep"))


@pytest.mark.parametrize(
    "flaw",
    list(filter(takes_one_fault, FLAWS)),
    ids=lambda flaw: f"{flaw.app.name}-{flaw.without}-{flaw.scenario}-{flaw.check}",
)
def test_the_flaw_is_found(flaw, swept):
    assert flaw.check in swept(flaw.app, flaw.without).checks()


def test_every_violation_of_the_naive_desk_replays_to_the_same_finding(tmp_path):
    faultdrill("demo", "--task", "naive", "--out", tmp_path / "out")
    replays_alike(Drill(1, "", "", tmp_path / "out"), tmp_path, tries=100)


@pytest.mark.parametrize("config", sorted(map(str, ROOT.glob("examples/**/naive*/faultdrill.toml"))))
def test_every_violation_of_a_naive_example_replays_to_the_same_finding(config, tmp_path):
    replays_alike(drill(config, tmp_path / "out"), tmp_path, tries=3)


def replays_alike(done, folder, tries):
    def violations(run):
        return sorted(each["check"] for each in run["findings"] if each["severity"] == "violation")

    def replay(run, number):
        out = folder / f"replay-{number}"
        replayed = faultdrill("replay", done.out / run["dir"], "--out", out)
        [again] = Drill(replayed.returncode, replayed.stdout, replayed.stderr, out).runs()
        shutil.rmtree(out)
        return (replayed.returncode, violations(again)) == (1, violations(run)) or run["dir"]

    violated = [run for run in done.runs() if run["verdict"] == "violated"]
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(replay, violated * tries, itertools.count()))

    assert violated
    assert Counter(results) == {True: len(violated) * tries}
