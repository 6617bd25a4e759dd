"""`faultdrill demo`."""

from xml.etree import ElementTree

from binary import Drill, faultdrill


def test_the_demo_passes_the_careful_desk_and_catches_the_naive_one(tmp_path):
    done = faultdrill("demo", "--out", tmp_path)
    demo = Drill(done.returncode, done.stdout, done.stderr, tmp_path)

    assert demo.code == 0, demo.stdout
    assert demo.verdicts(task="careful") <= {"recovered", "failed-safely", "skipped"}
    assert "duplicate-effect" in demo.checks("effect-ack-lost", task="naive")
    assert "effect `refund` happened twice" in demo.stdout

    cases = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")
    assert len(cases) == len(demo.runs())
    violated = [run for run in demo.runs() if run["verdict"] == "violated"]
    assert sum(case.find("failure") is not None for case in cases) == len(violated)
    for run in demo.runs():
        assert {"history.jsonl", "scenario.toml", "output.txt"} <= {
            file.name for file in (tmp_path / run["dir"]).iterdir()
        }
