"""`init` keeps each setting for speed only if the baseline is the same with it."""

import json
import signal
import socket
import subprocess

from binary import BINARY, drill, environment
from init_inputs import init

ASK = """
import json, os, sys, urllib.request
body = json.dumps({"model": "gpt-5", "messages": [{"role": "user", "content": sys.argv[1]}]}).encode()
headers = {"content-type": "application/json", "authorization": "Bearer key"}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])
"""
SLOW_IMPORT = "import time\nend = time.process_time() + 0.06\nwhile time.process_time() < end: pass\n"


def init_with(folder, program, **libraries):
    for part in ["app", "libs"]:
        (folder / part).mkdir()
    for name, text in libraries.items():
        (folder / f"libs/{name}.py").write_text(SLOW_IMPORT + text)
    (folder / "app/app.py").write_text(program + ASK)
    path = f"PYTHONPATH={folder / 'libs'}"
    said, config = init(folder / "app", "--env", path, "--", "python", "app.py", "Where is my order?")
    return said, config["app"]


def test_an_application_that_shares_nothing_gets_all_three(tmp_path):
    _, app = init_with(tmp_path, "import heavy\n", heavy="")
    assert (app["clock"], app["parallel"], app["warm"]) == ("skip", True, ["heavy"])
    drilled = drill(tmp_path / "app", tmp_path / "out", "request-stalls")
    assert drilled.checks() == {"hang"} and "one at a time" not in drilled.stderr


def test_a_library_that_cannot_be_preloaded_is_left_out(tmp_path):
    threaded = "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    _, app = init_with(tmp_path, "import heavy, threaded\n", heavy="", threaded=threaded)
    assert app["warm"] == ["heavy"]


def test_an_application_that_writes_in_its_folder_gets_a_copy_for_each_run(tmp_path):
    said, app = init_with(tmp_path, "open('log', 'a').write('asked')\n")
    assert (app["copy"], "parallel" in app) == (True, False) and "each in a copy" in said


def test_runs_that_get_in_each_others_way_stay_serial(tmp_path):
    lock = "import fcntl\nlock = open('../lock', 'w')\nfcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    said, app = init_with(tmp_path, lock + SLOW_IMPORT * 5)
    assert not {"parallel", "copy"} & set(app) and "no: the baseline was not the same" in said


def test_a_store_that_we_do_not_see_keeps_real_time_and_serial_runs(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as store:
        address = json.dumps(store.getsockname())
        said, app = init_with(
            tmp_path, f"import socket\nstore = socket.create_connection(tuple({address}))\n"
        )
    assert not {"clock", "parallel"} & set(app) and "which faultdrill does not see" in said


def test_the_config_is_saved_if_these_trials_are_interrupted(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        holds = f"socket.create_connection({listener.getsockname()}).recv(1)"
        program = f"import os, socket\nif 'FAULTDRILL_CLOCK' in os.environ: {holds}\n"
        (tmp_path / "app.py").write_text(program + ASK)
        command = [BINARY, "init", "--", "python", "app.py", "Where is my order?"]
        with subprocess.Popen(command, cwd=tmp_path, env=environment()) as running, listener.accept()[0]:
            running.send_signal(signal.SIGINT)
            assert running.wait(60) == 3
    assert drill(tmp_path, tmp_path / "out", "baseline").verdicts() == {"recovered"}
