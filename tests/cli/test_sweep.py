"""`faultdrill sweep`: coverage, grouped causes, shards and repeats."""

import signal
import subprocess
from collections import Counter

import pytest
from binary import BINARY, Drill, drill_text, environment, faultdrill
from desk_configs import desk_config, desk_on

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("sweep")]

# For tests that need a whole sweep but not its hundreds of stream faults.
FEW_POINTS = desk_on("history", streamed=False)


def sweep(folder, config, *arguments):
    folder.mkdir(exist_ok=True)
    return drill_text(config, folder, "--seed", 1, *arguments, command="sweep")


def outcomes(runs):
    def checks(run):
        return sorted({each["check"] for each in run["findings"]})

    return [(run["scenario"], run["point"], run["dir"], run["verdict"], checks(run)) for run in runs]


@pytest.fixture(scope="module")
def careful(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("careful"), desk_config())


@pytest.fixture(scope="module")
def gives_up(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("gives-up"), desk_config("reconnect"))


def test_the_careful_desk_survives_every_fault_at_every_point(careful):
    assert careful.code == 0, careful.stdout
    assert careful.verdicts() == {"recovered", "failed-safely"}
    assert len({run["dir"] for run in careful.runs()}) == len(careful.runs())
    # A second attempt would hide a crash.
    assert not [file for file in careful.out.rglob("output.txt") if "panicked" in file.read_text()]


def test_every_request_and_kind_of_event_of_the_baseline_is_broken(careful):
    baseline = careful.history(careful.runs("baseline")[0])
    passed = {entry["point"]["name"] for entry in baseline if entry["type"] in ("request", "event")}
    struck = Counter(
        entry["point"]["name"]
        for run in careful.runs()
        for entry in careful.history(run)
        if entry["type"] == "fault"
    )
    # That one follows the turn's end, where an application may have stopped listening.
    assert passed - set(struck) == {"agent.session.idle"}

    [coverage] = careful.report["coverage"]
    assert coverage["fired"] == coverage["faults"] == len(careful.runs()) - 1
    assert coverage["never_reached"] == []
    assert (
        f"{coverage['points']} points, {coverage['fired']} of {coverage['faults']} faults" in careful.stdout
    )


def test_one_bug_in_many_runs_reads_as_one_finding(gives_up):
    violated = {run["dir"] for run in gives_up.runs() if run["verdict"] == "violated"}
    [cause] = gives_up.report["causes"]

    assert gives_up.code == 1
    assert len(violated) > 20 and set(cause["runs"]) == violated
    assert set(cause["scenarios"]) == {"reset-stream", "end-stream", "tear-stream", "cut-body"}
    # The runs that failed before the refund also lack that, which is a problem of its own.
    problems = gives_up.report["problems"]
    assert {run for problem in problems for run in problem["runs"]} == violated
    assert gives_up.stdout.count("✗") == len(problems) == 2


def test_a_fault_that_the_config_rules_out_is_skipped_once(tmp_path):
    config = FEW_POINTS.replace('deadline = "3s"', "attempts = 1")
    skipped = [run for run in sweep(tmp_path, config).runs() if run["verdict"] == "skipped"]

    assert {run["scenario"]: "`deadline`" in run["reason"] for run in skipped} == {
        "stall": True,
        "kill-app": False,
    }
    assert len(skipped) == 2


def test_a_point_that_only_the_baseline_passes_is_reported_as_never_reached(tmp_path):
    (tmp_path / "app.sh").write_text(
        'once() { [ -e seen ] || { touch seen; python -c "$1" "$2"; }; }\n'
        "once 'import sys, urllib.request as web; web.urlopen(sys.argv[1])' \"${10}/banners\"\n"
        'exec faultdrill "$@"\n'
    )
    done = sweep(tmp_path, FEW_POINTS.replace('"faultdrill",', '"sh", "app.sh",'))

    assert done.code == 3
    assert done.report["coverage"][0]["never_reached"] == ["payments: GET /banners"]
    assert "1 point never reached.\n  payments: GET /banners" in done.stdout


def test_shards_are_disjoint_and_together_the_whole_sweep(gives_up, tmp_path):
    shards = [
        sweep(tmp_path / str(part), desk_config("reconnect"), "--shard", f"{part}/3") for part in (1, 2, 3)
    ]
    faulted = [run for shard in shards for run in shard.runs() if run["scenario"] != "baseline"]

    assert all(len(shard.runs()) > len(gives_up.runs()) / 5 for shard in shards)
    assert sorted(outcomes(faulted)) == sorted(outcomes(gives_up.runs()[1:]))


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2", "a/b", "1/0"])
def test_an_invalid_shard_is_refused(shard):
    done = faultdrill("sweep", "--shard", shard)

    assert done.returncode == 2
    assert "such as 2/4" in done.stderr


def test_a_verdict_that_varies_is_flaky_and_its_one_violation_fails_the_gate(tmp_path):
    # The sixth start follows four baselines and one faulted run.
    (tmp_path / "app.sh").write_text(
        'echo >> starts\n[ "$(wc -l < starts)" -eq 6 ] && set -- "$@" --without=refund-key\n'
        'exec faultdrill "$@"\n'
    )
    config = desk_config().replace('"faultdrill",', '"sh", "app.sh",')
    done = drill_text(config, tmp_path, "effect-ack-lost", "stream-keepalive", "--repeat", 4, "--jobs", 1)

    assert done.code == 1
    assert [run["repeat"] for run in done.runs("effect-ack-lost")] == [1, 2, 3, 4]
    [flaky] = done.report["flaky"]
    assert (flaky["scenario"], flaky["verdicts"]) == ("effect-ack-lost", {"recovered": 3, "violated": 1})
    assert "recovered ×3, violated ×1" in done.stdout.split("~ flaky")[1]  # noqa: RUF001


def test_ctrl_c_leaves_a_report_of_what_finished_and_no_process(tmp_path):
    (tmp_path / "app.sh").write_text('echo $$ >> pids\nexec faultdrill "$@"\n')
    (tmp_path / "faultdrill.toml").write_text(desk_config().replace('"faultdrill",', '"sh", "app.sh",'))
    command = [BINARY, "sweep", "--jobs", "4"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), **pipes) as process:
        planned = next(line for line in process.stderr if line.startswith("[3/")).split("/")[1]
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate()
    done = Drill(process.returncode, stdout, stderr, tmp_path / "faultdrill-out")

    assert done.code == 3
    assert len(done.runs()) >= 3 and done.report["unfinished"] > 0
    assert planned.startswith(str(len(done.runs()) + done.report["unfinished"]))
    assert "interrupted" in done.report["gate"]["reason"]
    for pid in (tmp_path / "pids").read_text().split():
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
        assert state.strip()[:1] in ("", "Z")
