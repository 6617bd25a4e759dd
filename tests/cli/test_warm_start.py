"""`[app] warm` must change nothing but the time that a run takes."""

import json
import shutil

import pytest
from binary import ROOT, drill, drill_text
from desk_configs import desk_config

# Each program ends by running the built-in desk, so that its runs can pass.
DESK = "import subprocess, sys\nsys.exit(subprocess.run(['faultdrill', *sys.argv[1:]]).returncode)\n"
NOTES_IMPORT = "open('imports', 'a').write(__name__ + '\\n')\n"


def run(folder, program, *arguments, library="", start='"python", "app.py"', warm='["heavy"]'):
    (folder / "libs/heavy").mkdir(parents=True, exist_ok=True)
    (folder / "libs/heavy/__init__.py").write_text(NOTES_IMPORT + library)
    (folder / "app.py").write_text(program + "\n" + DESK)
    keys = f'warm = {warm}\nenv = {{ PYTHONPATH = "libs", OWN = "{{request}}" }}\ndeadline = "30s"'
    config = desk_config().replace('"faultdrill"', start).replace('deadline = "3s"', keys)
    return drill_text(config, folder, *(arguments or ["effect-ack-lost"]))


def imports(folder):
    return (folder / "imports").read_text().split()


def evidence(done):
    return [
        each["evidence"] for run in done.runs() for each in done.history(run) if each["type"] == "outcome"
    ]


def test_a_library_is_imported_once_and_each_attempt_is_a_fresh_process(tmp_path):
    program = """
import heavy, json, os, random, sys
heavy.marks.append(1)
facts = [os.getpid(), os.environ["OWN"], random.random(), len(heavy.marks), os.getpgid(0) == os.getpid()]
print(json.dumps([*facts, os.environ["OWN"] in sys.argv]))
"""
    done = run(tmp_path, program, "effect-ack-lost", "crash-after-effect", library="marks = []")
    pids, requests, chances, *constants = zip(
        *(json.loads(each["stdout"].split("\n")[0]) for each in evidence(done)), strict=True
    )

    assert done.code == 0, done.stdout
    assert imports(tmp_path) == ["heavy"]
    assert (len(set(pids)), len(set(requests)), len(set(chances))) == (5, 4, 5)
    assert constants == [(1,) * 5, (True,) * 5, (True,) * 5]


def test_parts_of_a_library_that_the_baseline_imports_are_preloaded_for_the_rest(tmp_path):
    (tmp_path / "libs/heavy").mkdir(parents=True)
    (tmp_path / "libs/heavy/lazy.py").write_text(NOTES_IMPORT)
    (tmp_path / "libs/heavy/unused.py").write_text(NOTES_IMPORT)

    assert run(tmp_path, "import heavy.lazy", "stream-torn").code == 0
    assert imports(tmp_path) == ["heavy", "heavy.lazy", "heavy.lazy"]


def test_a_part_that_is_unsafe_to_preload_is_left_to_each_run(tmp_path):
    (tmp_path / "libs/heavy").mkdir(parents=True)
    (tmp_path / "libs/heavy/lazy.py").write_text("import os\nOWN = os.environ['OWN']")
    done = run(tmp_path, "import heavy.lazy, sys\nassert heavy.lazy.OWN in sys.argv", "stream-torn")

    assert done.code == 0 and "cold" not in done.stderr
    assert imports(tmp_path) == ["heavy", "heavy"]


ENDINGS = {
    "an exception": "raise KeyError('lost')",
    "a message": "raise SystemExit('no luck')",
    "a signal": "import os\nos.kill(os.getpid(), 15)",
    "a syntax error": "def (",
    "work left for the exit": """
import atexit, os, sys, threading
unclosed = open(os.dup(1), "w")
unclosed.write("unflushed\\n")
atexit.register(print, "at exit")
threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
print(__name__, __file__, sys.path[0], sys.argv[0], repr(sys.stdin.read()), os.getcwd())
sys.exit(7)
""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_program_ends_warm_as_it_does_cold(tmp_path, ending):
    cold = evidence(run(tmp_path, ENDINGS[ending], warm="[]"))
    warm = run(tmp_path, ENDINGS[ending])

    assert "cold" not in warm.stderr and imports(tmp_path) == ["heavy"]
    assert evidence(warm) == cold


@pytest.mark.parametrize("start", ['"python", "-u", "-m", "app"', '"./tool"'])
def test_modules_and_scripts_with_a_first_line_start_warm_too(tmp_path, start):
    (tmp_path / "tool").write_text("#!/usr/bin/env python\nimport app\n")
    (tmp_path / "tool").chmod(0o755)

    assert run(tmp_path, "import heavy", start=start).code == 0
    assert imports(tmp_path) == ["heavy"]


UNSAFE = {
    "starts a thread": (
        "import threading\nworker = threading.Thread(target=threading.Event().wait, daemon=True)\n"
        "worker.start()",
        "assert heavy.worker.is_alive()",
    ),
    "OWN is read during the imports": ("import os\nOWN = os.getenv('OWN')", "assert heavy.OWN in sys.argv"),
    "is read during the imports": (
        "import os\nALL = dict(os.environ)",
        "assert heavy.ALL['OWN'] in sys.argv",
    ),
    "leaves a file or socket open": ("shared = open('app.py')", "assert heavy.shared.read()"),
    "the application sets MODE": ("import os\nMODE = os.getenv('MODE')", "assert heavy.MODE == 'set'"),
}


@pytest.mark.parametrize("reason", UNSAFE)
def test_unsafe_preloading_is_said_and_the_runs_are_cold(tmp_path, reason):
    library, check = UNSAFE[reason]
    done = run(
        tmp_path, f"import os, sys\nos.environ['MODE'] = 'set'\nimport heavy\n{check}", library=library
    )

    assert done.code == 0, done.stdout
    assert done.stderr.count("Running cold") == 1 and reason in done.stderr


@pytest.mark.parametrize("each", ["os.environ.items()", "os.environ.copy().items()"])
def test_a_library_that_only_looks_through_the_environment_stays_warm(tmp_path, each):
    library = f"import os\nOWN = {{name: value for name, value in {each} if name.startswith('HEAVY_')}}"
    done = run(tmp_path, "import heavy", library=library)

    assert done.code == 0 and "cold" not in done.stderr
    assert imports(tmp_path) == ["heavy"]


def test_a_module_of_the_applications_own_still_shadows_a_library(tmp_path):
    (tmp_path / "heavy.py").write_text("is_own = True")
    done = run(tmp_path, "import heavy\nassert heavy.is_own")

    assert done.code == 0 and "own heavy.py" in done.stderr


def test_a_module_that_cannot_be_preloaded_is_reported(tmp_path):
    assert "`import absent` fails with ModuleNotFoundError" in run(tmp_path, "", warm='["absent"]').stderr
    assert "no command in [app] is" in run(tmp_path, "", start='"faultdrill"').stderr


def test_a_kill_reaches_a_fork_that_has_left_its_group(tmp_path):
    program = """
import fcntl, os, sys, time
# The second attempt gets the lock only when the first one's stray has died.
lock = open(sys.argv[sys.argv.index("--state") + 1] + "/lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
if not os.fork():
    os.setsid()
    time.sleep(600)
"""
    done = run(tmp_path, program, "crash-after-effect")

    assert done.verdicts() == {"recovered"} and "cold" not in done.stderr


@pytest.mark.node
def test_node_is_given_a_compile_cache_that_its_runs_share(tmp_path):
    (tmp_path / "app.cjs").write_text(
        "const cache = require('module').getCompileCacheDir();\n"
        "console.log(require('fs').readdirSync(cache).length);\n"
        "require('child_process').execFileSync('faultdrill', process.argv.slice(2));\n"
    )
    config = desk_config().replace('"faultdrill"', '"node", "app.cjs"').replace('"3s"', '"30s"')

    assert [each["stdout"] for each in evidence(drill_text(config, tmp_path, "effect-ack-lost"))] == [
        "0\n",
        "1\n",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("example", ["careful", "naive"])
def test_the_python_examples_get_the_same_verdicts_warm_and_cold(tmp_path, example):
    config = shutil.copytree(ROOT / "examples/refund-desk" / example, tmp_path / "app") / "faultdrill.toml"
    lines = [line for line in config.read_text().splitlines() if not line.startswith("warm")]
    results = []
    for app in ["[app]", '[app]\nwarm = ["openai"]']:
        config.write_text("\n".join(lines).replace("[app]", app))
        done = drill(config, tmp_path / "out", "--seed", 1)
        assert "Running cold" not in done.stderr
        results.append(
            [(run["dir"], run["verdict"], {each["check"] for each in run["findings"]}) for run in done.runs()]
        )

    assert results[0] == results[1]
