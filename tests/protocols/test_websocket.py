"""The WebSocket transport: its handshake, what each fault does to a socket, and its limits."""

import json
import ssl

import pytest
from serving import serving
from sockets import MESSAGE, TIMEOUT, TOOLS, entries, new_drill, opener
from websockets import ConnectionClosed, InvalidStatus

responses = opener("/responses")
AT_CALL, AT_MESSAGE = {"role": "call"}, {"role": "message"}


def ask(socket):
    socket.send("response.create", model="gpt-5.4", input=MESSAGE, tools=TOOLS)


def until_closed(socket):
    """The types of the events, and the close code if a close frame came."""
    kinds = []
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            kinds.append(socket.receive()["type"])
    return kinds, closed.value.rcvd and closed.value.rcvd.code


@pytest.mark.parametrize(
    ("fault", "events", "code"),
    [
        ({"do": "reset-stream", "at": AT_CALL}, 2, None),
        ({"do": "end-stream", "at": AT_CALL}, 2, 1000),
        ({"do": "end-stream", "at": AT_CALL, "code": "1001"}, 2, 1001),
        ({"do": "tear-stream", "at": AT_CALL}, 2, None),
        ({"do": "refuse", "at": AT_MESSAGE}, 0, None),
        ({"do": "lose-ack", "at": AT_MESSAGE}, 0, None),
    ],
)
def test_a_fault_ends_the_socket_after_exactly_the_events_before_it(server, fault, events, code):
    drill = new_drill(server, fault)
    with responses(drill.base_url) as socket:
        ask(socket)
        assert until_closed(socket) == (["response.created", "response.in_progress"][:events], code)
    (closed,) = entries(drill, "socket-closed")
    assert (closed["by"], closed.get("code")) == ("provider", code)
    assert len(entries(drill, "prompt")) == (fault["do"] != "refuse")


@pytest.mark.parametrize(("fault", "ends"), [("tear-stream", "half a frame"), ("reset-stream", "a reset")])
def test_a_torn_frame_and_a_reset_differ_on_the_wire(server, fault, ends):
    with responses(new_drill(server, {"do": fault, "at": AT_CALL}).base_url) as socket:
        ask(socket)
        with pytest.raises(ConnectionClosed) as closed:
            socket.next("response.completed")
    assert isinstance(closed.value.__cause__, ConnectionResetError) == (ends == "a reset")
    assert ("bytes, expected" in str(socket.connection.protocol.parser_exc)) == (ends == "half a frame")


@pytest.mark.parametrize("pings", [True, False])
def test_a_stalled_socket_answers_a_ping_only_with_pings(server, pings):
    with responses(new_drill(server, {"do": "stall", "at": AT_CALL, "pings": pings}).base_url) as socket:
        ask(socket)
        socket.next("response.in_progress")
        assert socket.connection.ping().wait(TIMEOUT if pings else 0.3) == pings
        with pytest.raises(TimeoutError):
            socket.connection.recv(0)


def test_a_repeated_event_comes_twice_and_the_socket_serves_on(server):
    with responses(new_drill(server, {"do": "repeat-event", "at": AT_CALL}).base_url) as socket:
        counts = []
        for _ in range(2):
            ask(socket)
            counts.append(
                [event["type"] for event in socket.until("response.completed")].count(
                    "response.output_item.added"
                )
            )
    assert counts == [2, 1]


def test_an_injected_error_is_an_event_with_its_retry_hint(server):
    fault = {"do": "error", "at": {"route": "POST /v1/responses"}, "status": 429, "retry_after": "2s"}
    with responses(new_drill(server, fault).base_url) as socket:
        ask(socket)
        event = socket.next("error")
        assert (event["status"], event["error"]["code"]) == (429, "rate_limit_exceeded")
        assert event["error"]["headers"]["retry-after"] == "2"
        ask(socket)
        socket.next("response.completed")


def test_the_upgrade_is_a_fault_point_and_needs_a_key(server):
    drill = new_drill(server, {"do": "error", "at": {"role": "socket"}, "status": 503})
    for key, status in [("any", 503), ("", 401)]:
        with pytest.raises(InvalidStatus) as refused, responses(drill.base_url, key=key):
            pass
        assert refused.value.response.status_code == status
    offered = ["realtime", "openai-insecure-api-key.any"]
    with responses(drill.base_url, key="", subprotocols=offered) as socket:
        assert socket.connection.subprotocol == "realtime"


def test_a_message_that_is_no_event_is_refused_and_the_socket_serves_on(server):
    with responses(new_drill(server).base_url) as socket:
        for message in ["not JSON", b"\xff\x00", "[]", json.dumps({"type": "é" * 500})]:
            socket.connection.send(message)
            assert socket.next("error")["status"] == 400
        # In several frames.
        text = json.dumps({"type": "response.create", "model": "gpt-5.4", "input": "Hello"})
        socket.connection.send([text[:9], text[9:]])
        socket.next("response.completed")


@pytest.mark.parametrize(
    ("message", "limit"),
    [(lambda: "x" * (2**26 + 1), "64 MiB"), (lambda: "[" * 200, "127")],
    ids=["size", "depth"],
)
def test_a_message_over_a_limit_closes_the_socket_and_blames_nobody(server, message, limit):
    drill = new_drill(server)
    with responses(drill.base_url) as socket, pytest.raises(ConnectionClosed):
        socket.connection.send(message())
        socket.receive()
    assert limit in entries(drill, "trouble")[0]["text"]
    assert entries(drill, "socket-closed")[0]["code"] == 1009


def test_one_port_serves_a_socket_plain_under_tls_and_through_the_proxy(tmp_path):
    config = f"""
version = 1
provider.intercept = ["api.openai.com"]
tasks.a = {{ message = "{MESSAGE}", model = [{{ say = "Done." }}] }}
"""
    (tmp_path / "reset.toml").write_text(
        'version = 1\n[[faults]]\ndo = "reset-stream"\nat.event = "response.completed"\ntimes = 3\n'
    )
    with serving(tmp_path, "reset.toml", config=config) as (process, url):
        variables = (line.strip().partition("=") for line in process.stdout)
        trust = ssl.create_default_context(
            cafile=next(value for name, _, value in variables if name == "SSL_CERT_FILE")
        )
        for base, options in [
            (url, {}),
            (url.replace("http:", "https:"), {"ssl": trust}),
            ("https://api.openai.com/v1", {"ssl": trust, "proxy": url.removesuffix("/v1")}),
        ]:
            with responses(base, **options) as socket:
                ask(socket)
                kinds, code = until_closed(socket)
                assert (kinds[-1], code) == ("response.output_item.done", None)
