"""With no scenario named, a sweep clears each careful application and finds each flaw of one fault."""

import functools
import itertools
import shutil
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from binary import ROOT, Drill, drill, faultdrill
from clock_configs import skipping
from flaws.matrix import FLAWS

pytestmark = pytest.mark.long
slow = pytest.mark.slow

# Copies of examples, which are swept as they stand.
COPIES = ("hosted", "invocations", "support", "approvals", "worker", "live")
# These guard against their rows' faults alone, so a sweep rightly finds more in them.
SKETCHES = ("hooks", "steering", "team", "managed", "fallback")
# Most flaws of `styled` show only under a fault that lasts, which a sweep does not make.
SWEPT = [flaw for flaw in FLAWS if flaw.app.name != "styled"]
APPS = {flaw.app.name: flaw.app for flaw in SWEPT if flaw.app.name not in COPIES + SKETCHES}
# The support stack needs a database, and has tests of its own.
CONFIGS = sorted(
    str(file.relative_to(ROOT))
    for file in ROOT.glob("examples/**/*.toml")
    if "[app]" in file.read_text() and "support-stack" not in file.parts
)
NAIVE = [config for config in CONFIGS if "/naive/" in config]
CAREFUL = [config for config in CONFIGS if config not in NAIVE]
# A flaw's sweep is made in shards, so that it can stop at the first that finds it.
SHARDS = 8


def takes_one_fault(flaw):
    """What people do, and a cancel before a call, are left to the catalogue."""
    if flaw.scenario == "baseline":
        return False
    scenario = tomllib.loads((ROOT / f"scenarios/catalogue/{flaw.scenario}.toml").read_text())
    needed = [fault["do"] for fault in scenario["faults"] if not fault.get("optional")]
    is_alone = len(needed) == 1 or scenario.get("separately", False)
    is_by_people = {"send", "approve", "decline", "meanwhile"} & set(needed)
    return is_alone and not is_by_people and flaw.scenario != "cancel-mid-turn"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    @functools.cache
    def swept(app, without, *arguments):
        folder = tmp_path_factory.mktemp(app.name)
        config = app.config(folder, tuple(without.split()))
        return drill(config, folder / "out", *app.arguments, *arguments, command="sweep")

    return swept


def assert_cleared(done):
    assert done.code == 0, done.stdout
    assert not done.verdicts() & {"violated", "inconclusive"}, done.stdout


# For time: tests/cli/test_sweep.py sweeps the desk too, and the catalogue runs on the others.
RARELY = ("desk", "compacted", "containers", "database", "enqueuer", "socket", "realtime", "sideband")


@pytest.mark.parametrize("part", [1, *(pytest.param(part, marks=slow) for part in range(2, 6))])
@pytest.mark.parametrize("app", [pytest.param(app, marks=[slow] * (app in RARELY)) for app in APPS])
def test_a_careful_application_of_the_matrix_is_cleared(app, part, swept):
    """The guard against false alarms: the built-in desk, on every protocol. For time, CI makes a fifth."""
    assert_cleared(swept(APPS[app], "", "--shard", f"{part}/5"))


# One at a time, since each keeps the cores busy and has a time limit.
@slow
@pytest.mark.xdist_group("careful-examples")
@pytest.mark.parametrize("config", CAREFUL)
def test_a_careful_example_is_cleared_whether_or_not_the_clock_skips(config, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "node_modules").symlink_to(ROOT / "node_modules")
    file = tmp_path / config
    real = drill(file, tmp_path / "real", "--require", "checked", command="sweep")
    assert_cleared(real)
    file.write_text(skipping(file.read_text()))
    assert real.differences(drill(file, tmp_path / "skipped", command="sweep")) == {}


def case(flaw):
    """Rows that share sweeps stay on one worker. Those of a sketch share its careful sweep."""
    group = f"sweeps-{flaw.app.name}" + ("" if flaw.app.name in SKETCHES else f"-{flaw.without}")
    name = f"{flaw.app.name}-{flaw.without}-{flaw.scenario}-{flaw.check}"
    return pytest.param(flaw, id=name, marks=pytest.mark.xdist_group(group))


@slow
@pytest.mark.parametrize("flaw", [case(flaw) for flaw in SWEPT if takes_one_fault(flaw)])
def test_the_flaw_is_found(flaw, swept):
    def finding(without, part):
        runs = swept(flaw.app, without, "--shard", f"{part + 1}/{SHARDS}").runs()
        return {run["dir"] for run in runs if any(each["check"] == flaw.check for each in run["findings"])}

    def exposes(part):
        found = finding(flaw.without, part)
        return found - finding("", part) if found and flaw.app.name in SKETCHES else found

    assert any(map(exposes, range(SHARDS)))


@slow
def test_every_violation_of_the_naive_desk_replays_to_the_same_finding(tmp_path):
    faultdrill("demo", "--task", "naive", "--out", tmp_path / "out")
    replays_alike(Drill(1, "", "", tmp_path / "out"), tmp_path, tries=100)


@slow
@pytest.mark.parametrize("config", NAIVE)
def test_every_violation_of_a_naive_example_replays_to_the_same_finding(config, tmp_path):
    replays_alike(drill(ROOT / config, tmp_path / "out"), tmp_path, tries=3)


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
