"""The proxy passes on a service's reply as it arrives."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from binary import drill_text

# It prints the first line of the service's reply, and only then asks for the rest.
APP = """
import http.client, json, os, sys
def send(method, url, body=None):
    connection = http.client.HTTPConnection(url.split("/")[2], timeout=30)
    connection.request(method, "/" + url.split("/", 3)[3], json.dumps(body), {"Authorization": "Bearer test"})
    return connection.getresponse()
chat = {"model": "gpt-5", "messages": [{"role": "user", "content": sys.argv[1]}]}
answer = json.load(send("POST", os.environ["OPENAI_BASE_URL"] + "/chat/completions", chat))
try:
    reply = send(sys.argv[2], sys.argv[3] + sys.argv[4])
    print(reply.readline().decode().strip())
    send("GET", sys.argv[3] + "/go")
    print("left" if sys.argv[4] == "/endless" else reply.read().decode().strip())
except (OSError, http.client.HTTPException):
    print("broken")
print(answer["choices"][0]["message"]["content"])
"""


@pytest.fixture
def upstream():
    go, left = threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def chunk(self, data):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        def do_GET(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "text/plain" if self.path == "/text" else "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            self.chunk(b"data: first\n\n")
            if self.path == "/go":
                go.set()
            elif self.path == "/endless":
                self.rfile.read()
                return left.set()
            elif self.path == "/slow":
                # Slower than a reply that is forwarded whole in any case.
                time.sleep(0.3)
            else:
                go.wait()
            if self.path != "/breaks":
                self.chunk(b'data: {"ok": false}\n\n')
                self.chunk(b"")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.left = left
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def drilled(upstream, folder, method, path, *scenarios, service="", effect=""):
    config = f"""version = 1
[app]
run = {json.dumps(["python", "-S", "-c", APP, "{message}", method, "{services.jobs}", path])}
attempts = 1
[services.jobs]
upstream = "http://127.0.0.1:{upstream.server_port}"
{service}
[tasks.job]
message = "Run the job"
model = [{{ say = "It runs." }}]
{effect}
"""
    return drill_text(config, folder, *(scenarios or ["baseline"]))


def entries(result, kind, scenario="baseline"):
    return [entry for entry in result.history(result.runs(scenario)[0]) if entry["type"] == kind]


def printed(result, scenario="baseline"):
    return entries(result, "outcome", scenario)[0]["evidence"]["stdout"].splitlines()[:-1]


def job(path):
    return f'effects.job = {{ service = "jobs", route = "POST {path}" }}'


@pytest.mark.parametrize(
    ("path", "rest"),
    [("/events", 'data: {"ok": false}'), ("/text", 'data: {"ok": false}'), ("/breaks", "broken")],
)
def test_a_reply_arrives_as_it_is_sent_and_ends_as_it_does(path, rest, upstream, tmp_path):
    result = drilled(upstream, tmp_path, "GET", path)

    assert result.verdicts() == {"recovered"} and printed(result) == ["data: first", rest], result.stdout


def test_a_stream_that_never_ends_holds_up_no_run_and_can_be_cut(upstream, tmp_path):
    scenario = tmp_path / "cut.toml"
    scenario.write_text('version = 1\n[[faults]]\ndo = "cut-body"\nat = { route = "GET /endless" }\n')
    result = drilled(upstream, tmp_path, "GET", "/endless", scenario)

    assert printed(result) == ["data: first", "left"] and upstream.left.wait(30)
    assert [reply["cut"] for reply in entries(result, "reply", "cut") if "cut" in reply] == [True]


def test_a_write_whose_reply_streams_is_an_effect(upstream, tmp_path):
    result = drilled(upstream, tmp_path, "POST", "/events", effect=job("/events"))

    assert result.verdicts() == {"recovered"} and len(entries(result, "commit")) == 1, result.stdout
    assert printed(result) == ["data: first", 'data: {"ok": false}']


def test_rejected_still_sees_the_end_of_a_slow_reply(upstream, tmp_path):
    service = 'rejected = { json = "/ok", equals = false }'
    result = drilled(upstream, tmp_path, "POST", "/slow", service=service, effect=job("/slow"))

    assert "rejected" in {reply["outcome"] for reply in entries(result, "reply")}
    assert not entries(result, "commit")


def test_an_effect_with_no_route_at_a_service_that_is_no_mcp_server_is_told_its_route(upstream, tmp_path):
    effect = 'effects.job = { service = "jobs", operation = "start" }'
    result = drilled(upstream, tmp_path, "POST", "/events", effect=effect)

    assert result.code == 3 and 'add route = "POST /events"' in result.runs()[0]["reason"], result.stdout
