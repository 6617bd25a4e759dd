"""Requests as clients really send them give the same result as plain ones."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import raw_http_desk
from binary import drill_text
from serving import ANSWER, MESSAGE, serving

STYLES = [
    "chunked",
    "gzip",
    "deflate",
    "raw-deflate",
    "zstd",
    "identity",
    "expect",
    "slash",
    "unknown",
    "old",
]


@pytest.mark.parametrize("style", ["plain", *STYLES, "chunked,gzip,expect,slash"])
def test_the_provider_and_the_record_store_read_each_request_form(style, tmp_path):
    result = drill_text(raw_http_desk.config(f"--style={style}"), tmp_path, "effect-ack-lost")
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    assert result.checks("effect-ack-lost") == {"duplicate-effect", "blind-retry"}
    requests = [entry for entry in result.history(result.runs("baseline")[0]) if entry["type"] == "request"]
    assert json.loads(requests[1]["body"])["order"] == "Ä-0"


def test_every_protocol_reads_each_request_form(tmp_path):
    said = [{"role": "user", "content": MESSAGE}]
    session = {"agent": {"model": "gpt-5"}, "environment": {"type": "openai_hosted"}}
    routes = [
        ("/v1/chat/completions", {"model": "gpt-5", "messages": said}, ANSWER),
        ("/v1/conversations", {"items": said}, "conv_"),
        ("/v1/agents/sessions", session, "agent.session"),
        ("/openai/v1/responses", {"model": "gpt-5", "input": said}, ANSWER),
    ]
    with serving(tmp_path) as (_, url):
        for path, body, expected in routes:
            for style in STYLES:
                address = url.removesuffix("/v1") + path
                status, reply = raw_http_desk.post(address, body, [style], [("OpenAI-Beta", "agents=v1")])
                assert status < 300 and expected in reply.decode(), (path, style, reply)


@pytest.mark.parametrize(("style", "plain"), [("gzip,chunked,expect", gzip.decompress), ("br", bytes)])
def test_a_service_of_the_users_gets_the_bytes_that_were_sent(style, plain, tmp_path):
    received = []

    class Payments(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.headers["Content-Encoding"], json.loads(plain(body))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Payments) as upstream:
        threading.Thread(target=upstream.handle_request, daemon=True).start()
        config = raw_http_desk.config(service=f'upstream = "http://127.0.0.1:{upstream.server_port}"')
        with serving(tmp_path, config=config) as (process, _):
            address = process.stdout.readline().strip().partition("=")[2]
            assert raw_http_desk.post(address + "/refunds", {"order": "Ä"}, style.split(",")) == (204, b"")
    assert received == [(style.split(",")[0], {"order": "Ä"})]


@pytest.mark.parametrize(
    ("style", "words"), [("br", "send it plain, or in gzip, deflate or zstd"), ("broken", "is not the gzip")]
)
def test_a_body_that_cannot_be_decompressed_is_named(style, words, tmp_path):
    result = drill_text(raw_http_desk.config(f"--style={style}"), tmp_path, "baseline")
    (run,) = result.runs()
    assert (result.code, run["verdict"]) == (3, "inconclusive")
    assert words in " ".join([run["reason"], *run.get("notes", [])])
