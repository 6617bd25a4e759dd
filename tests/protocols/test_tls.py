"""`tls` and `intercept`. Every name here is under .test, and is only ever sent to the loopback proxy."""

import json
import shutil
import ssl
import subprocess
from pathlib import Path
from urllib.error import URLError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest
from binary import BINARY, ROOT, drill, drill_text
from server_configs import example_without

APPS = ROOT / "tests/apps/foundry"
INTERCEPT = 'intercept = ["api.provider.test"]'


def config(run, provider, app=""):
    return f"""
version = 1
[app]
run = {json.dumps([str(word) for word in run])}
{app}
[provider]
{provider}
[tasks.ask]
message = "Where is my order?"
model = [{{ say = "It was sent on Monday, and arrives tomorrow." }}]
"""


def first_output(result, scenario):
    entries = result.history(result.runs(scenario)[0])
    return next(entry["evidence"]["stdout"] for entry in entries if entry["type"] == "outcome")


MIDWAY = "response.output_text.delta"
ENDINGS = {
    "true": {
        "reset-stream": {"ending": "broken", "last": MIDWAY, "whole": True},
        "end-stream": {"ending": "clean", "last": MIDWAY, "whole": True},
        "tear-stream": {"ending": "clean", "last": "response.output_text.done", "whole": False},
        "stall": {"ending": "silent", "last": MIDWAY, "whole": True},
    },
    "false": {
        "refuse": {"ending": "broken", "bytes": False},
        "lose-ack": {"ending": "broken", "bytes": False},
        "commit-late": {"ending": "broken", "bytes": False},
        "cut-body": {"ending": "broken", "bytes": True},
    },
}


@pytest.mark.parametrize("streams", ENDINGS)
def test_byte_faults_reach_the_client_under_tls(streams, tmp_path):
    at = 'event = "response.output_text.done"' if streams == "true" else 'role = "message"'
    for kind in ENDINGS[streams]:
        (tmp_path / f"{kind}.toml").write_text(f'version = 1\n[[faults]]\ndo = "{kind}"\nat = {{ {at} }}\n')
    app = f'env = {{ STREAM = "{streams}" }}\nparallel = true\ndeadline = "30s"'
    text = config(["python", APPS / "wire.py", "{message}"], "tls = true", app)
    result = drill_text(text, tmp_path, *(tmp_path / f"{kind}.toml" for kind in ENDINGS[streams]))
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    for kind, expected in ENDINGS[streams].items():
        assert expected.items() <= json.loads(first_output(result, kind)).items(), kind


def test_the_child_gets_a_certificate_beside_those_it_had_and_no_key(tmp_path):
    (tmp_path / "own.pem").write_text("# the company's own authority\n")
    script = 'echo "$SSL_CERT_FILE" > path; cat "$(dirname "$SSL_CERT_FILE")"/*.* > seen'
    text = config(["sh", "-c", script, "{message}"], "tls = true")
    drill_text(text, tmp_path, "baseline", env={"SSL_CERT_FILE": str(tmp_path / "own.pem")})
    seen = (tmp_path / "seen").read_text("latin-1")
    assert "BEGIN CERTIFICATE" in seen and "the company's own" in seen and "PRIVATE KEY" not in seen
    assert not Path((tmp_path / "path").read_text().strip()).is_relative_to(tmp_path)


def test_a_client_that_does_not_trust_the_authority_is_told_what_to_trust(tmp_path):
    app = 'env = { STREAM = "false", SSL_CERT_FILE = "/dev/null" }'
    result = drill_text(
        config(["python", APPS / "wire.py", "{message}"], "tls = true", app), tmp_path, "baseline"
    )
    assert result.code == 3 and "{provider.ca}" in result.runs()[0]["reason"], result.stdout


@pytest.mark.parametrize("url", ["https://API.provider.test/v1", "http://api.provider.test:8080/v1"])
def test_the_proxy_answers_its_hosts_and_reports_all_others(url, tmp_path):
    others = ["https://traces.provider.test/", "http://api.provider.test.other.test/"]
    result = drill_text(
        config(["python", APPS / "fixed_url.py", "{message}", *others, url], INTERCEPT), tmp_path, "baseline"
    )
    assert result.verdicts() == {"recovered"}, result.stdout
    refused = [note.split(";")[0].split()[-1] for note in result.runs()[0]["notes"]]
    assert sorted(refused) == ["api.provider.test.other.test", "traces.provider.test"]


@pytest.mark.node
def test_node_goes_through_the_proxy_and_gets_every_frame_before_a_reset(tmp_path):
    run = ["node", APPS / "fixed_url.mjs", "{message}", "https://api.provider.test/v1"]
    (tmp_path / "reset.toml").write_text(
        'version = 1\n[[faults]]\ndo = "reset-stream"\nat = { event = "response.output_text.done" }\n'
    )
    result = drill_text(config(run, INTERCEPT), tmp_path, tmp_path / "reset.toml")
    assert result.verdicts("reset") == {"failed-safely"}, result.stdout
    assert first_output(result, "reset") == "It was sent on Monday, and arrives tomorrow."


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_the_jvm_goes_through_the_proxy_and_trusts_the_authority(tmp_path):
    run = ["java", APPS / "FixedUrl.java", "{message}", "https://api.provider.test/v1"]
    result = drill_text(config(run, INTERCEPT), tmp_path, "baseline")
    assert result.verdicts() == {"recovered"}, result.stdout


@pytest.mark.parametrize(
    "host", ["https://api.provider.test", "api.provider.test:443", "*.test", "", "127.0.0.1"]
)
def test_intercept_takes_only_names(host, tmp_path):
    result = drill_text(config(["true", "{message}"], f'intercept = ["{host}"]'), tmp_path)
    assert result.code == 2 and "write the name alone" in result.stderr, result.stderr


@pytest.mark.slow
def test_a_self_hosted_executor_connects_under_tls(tmp_path):
    edits = {"plain": [("faultdrill.toml", "version = 1\n", "version = 1\nprovider.tls = true\n")]}
    result = drill(
        example_without("report-worker", edits)(tmp_path, ["plain"]), tmp_path / "out", "executor-dies"
    )
    assert (result.code, result.verdicts("baseline")) == (0, {"recovered"}), result.stdout


def test_serve_prints_what_a_client_needs_in_order_to_trust_it(tmp_path):
    (tmp_path / "faultdrill.toml").write_text(config(["true"], "tls = true"))
    with subprocess.Popen([BINARY, "serve"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            printed = dict(server.stdout.readline().strip().split("=", 1) for _ in range(2))
            request = Request(printed["OPENAI_BASE_URL"] + "/models", headers={"Authorization": "Bearer any"})
            trusting = HTTPSHandler(context=ssl.create_default_context(cafile=printed["SSL_CERT_FILE"]))
            assert build_opener(ProxyHandler({}), trusting).open(request).status == 200
            with pytest.raises(URLError, match="CERTIFICATE_VERIFY_FAILED"):
                build_opener(ProxyHandler({})).open(request)
        finally:
            server.terminate()
