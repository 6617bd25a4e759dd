"""Responses over WebSocket: the cache, lanes, warm-ups, the time limit and steering."""

import pytest
from openai import OpenAI
from openai.types.responses.responses_server_event import ResponsesServerEvent
from sockets import ANSWER, MESSAGE, TOOLS, entries, new_drill, opener
from websockets import ConnectionClosedOK

responses = opener("/responses", ResponsesServerEvent)
SETTINGS = {"model": "gpt-5.4", "tools": TOOLS, "store": False}
NOT_FOUND = "previous_response_not_found"


def create(socket, **members):
    socket.send("response.create", **(SETTINGS | members))
    return socket.next("response.completed")["response"]


def refusal(socket, **members):
    return socket.refusal("response.create", **(SETTINGS | members))["code"]


def answering(response):
    result = {"type": "function_call_output", "call_id": response["output"][0]["call_id"], "output": "ok"}
    return {"input": [result], "previous_response_id": response["id"]}


def text(response):
    return response["output"][0]["content"][0]["text"]


def test_an_unstored_response_is_a_parent_only_on_its_socket_and_while_it_is_the_latest(server):
    url = new_drill(server).base_url
    with responses(url) as socket, responses(url) as other:
        first = create(socket, input=MESSAGE)
        assert refusal(other, **answering(first)) == NOT_FOUND
        assert text(create(socket, **answering(first))) == ANSWER
        assert refusal(socket, **answering(first)) == NOT_FOUND


def test_a_stored_response_is_shared_with_http(server):
    url = new_drill(server).base_url
    with responses(url) as socket:
        first = create(socket, input=MESSAGE, store=True)
    assert (
        OpenAI(base_url=url, api_key="any").responses.create(**SETTINGS, **answering(first)).output_text
        == ANSWER
    )


def test_a_warm_up_has_no_output_and_uses_up_no_step_and_no_fault(server):
    drill = new_drill(server, {"do": "keepalive", "at": {"event": "response.created"}})
    with responses(drill.base_url) as socket:
        socket.types = None
        warm = create(socket, input=MESSAGE, generate=False)
        assert (warm["output"], entries(drill, "fault")) == ([], [])
        assert create(socket, input=[], previous_response_id=warm["id"])["output"][0]["name"] == "refund"
    assert len(entries(drill, "fault")) == len(entries(drill, "call")) == 1


def test_lanes_keep_their_own_parents_and_an_error_evicts_only_in_its_lane(server):
    with responses(new_drill(server).base_url) as socket:
        socket.send("response.create", **SETTINGS, input=MESSAGE, stream_id="a")
        events = socket.until("response.completed")
        assert {event["stream_id"] for event in events} == {"a"}
        first = events[-1]["response"]
        unanswered = {"input": "Hello", "previous_response_id": first["id"]}

        socket.send("response.create", **SETTINGS, **unanswered, stream_id="b")
        assert socket.next("error")["stream_id"] == "b"
        assert text(create(socket, **answering(first), stream_id="b")) == ANSWER
        assert refusal(socket, **unanswered, stream_id="a") != NOT_FOUND
        assert refusal(socket, **answering(first), stream_id="a") == NOT_FOUND


def test_a_failed_turn_evicts_its_parent(server):
    with responses(new_drill(server, {"do": "fail-turn", "at": {"role": "answer"}}).base_url) as socket:
        first = create(socket, input=MESSAGE)
        socket.send("response.create", **SETTINGS, **answering(first))
        socket.next("response.failed")
        assert refusal(socket, **answering(first)) == NOT_FOUND


def test_lane_names_are_checked_and_counted(server):
    with responses(new_drill(server).base_url) as socket:
        assert {refusal(socket, input="Hi", stream_id=name) for name in ["", "a b", "x" * 257, 7]} == {
            "invalid_stream_id"
        }
        for number in range(32):
            create(socket, input="Hi", stream_id=f"lane-{number}")
        assert refusal(socket, input="Hi", stream_id="one-more") == "websocket_stream_limit_reached"
        create(socket, input="Hi", stream_id="lane-0")


def test_at_the_time_limit_the_request_is_not_applied_and_the_socket_closes_cleanly(server):
    drill = new_drill(server, {"do": "expire-socket", "at": {"role": "result"}})
    with responses(drill.base_url) as socket:
        assert (
            refusal(socket, **answering(create(socket, input=MESSAGE)))
            == "websocket_connection_limit_reached"
        )
        with pytest.raises(ConnectionClosedOK):
            socket.receive()
    assert entries(drill, "tool-result") == []


def test_steering_starts_a_successor_with_the_same_settings(server):
    with responses(new_drill(server).base_url) as socket:
        first = create(socket, input="Hello", tools=[], instructions="Be brief.")
        socket.send("response.steer", previous_response_id=first["id"], input="And thank you.")
        accepted, *successor = socket.until("response.completed")
        assert (accepted["type"], successor[0]["type"]) == ("response.steer.accepted", "response.created")
        response = successor[-1]["response"]
        assert (response["previous_response_id"], response["instructions"]) == (first["id"], "Be brief.")


def test_steering_waits_for_a_result_and_then_goes_before_it(server):
    drill = new_drill(server)
    with responses(drill.base_url) as socket:
        first = create(socket, input=MESSAGE)
        socket.send("response.steer", previous_response_id=first["id"], input="To my card, please.")
        (stub,) = socket.next("response.steer.pending")["required_input"]
        assert stub == {
            "type": "function_call_output",
            "call_id": first["output"][0]["call_id"],
            "name": "refund",
        }
        second = create(socket, **answering(first), store=True)
    items = (
        OpenAI(base_url=drill.base_url, api_key="any")
        .responses.input_items.list(second["id"], order="asc")
        .data
    )
    assert [item.type for item in items[-2:]] == ["message", "function_call_output"]
    assert (items[-2].content[0].text, text(second)) == ("To my card, please.", ANSWER)


def test_steering_that_cannot_be_taken_comes_back_with_its_input(server):
    with responses(new_drill(server).base_url) as socket:
        first = create(socket, input=MESSAGE)
        socket.types = None
        for parent, given, code in [
            ("resp_unknown", "Stop.", "response_not_found"),
            (first["id"], [{"role": "assistant", "content": "Stop."}], "invalid_input"),
        ]:
            socket.send("response.steer", previous_response_id=parent, input=given)
            failed = socket.next("response.steer.failed")
            assert (failed["error"]["code"], failed["steer"]["input"]) == (code, given)
