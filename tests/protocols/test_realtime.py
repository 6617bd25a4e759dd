"""Realtime: typed and spoken turns, calls, interruption, truncation, expiry and client secrets."""

import base64
from contextlib import contextmanager
from itertools import groupby

import pytest
from openai import OpenAI
from openai.types.realtime import RealtimeServerEvent
from sockets import ANSWER, MESSAGE, QUESTION, SILENCE, TOOLS, entries, new_drill, opener
from websockets import ConnectionClosedOK, InvalidStatus

realtime = opener("/realtime", RealtimeServerEvent)
TYPED = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": MESSAGE}]}
TRANSCRIBED = {"input": {"transcription": {"model": "gpt-4o-transcribe"}}}
TRANSCRIPT = "conversation.item.input_audio_transcription.completed"


@contextmanager
def session(drill, **settings):
    with realtime(drill.base_url, "?model=gpt-realtime") as socket:
        assert socket.receive()["type"] == "session.created"
        socket.send("session.update", session={"type": "realtime", "tools": TOOLS, **settings})
        assert socket.receive()["session"]["tools"] == TOOLS
        yield socket


def respond(socket, *items, **response):
    for item in items:
        socket.send("conversation.item.create", item=item)
    socket.send("response.create", response=response)
    return done(socket)["output"][0]


def done(socket):
    return socket.next("response.done")["response"]


def result(call):
    return {"type": "function_call_output", "call_id": call["call_id"], "output": "ok"}


def said(item):
    return item["content"][0]["transcript"]


def test_a_typed_turn_in_text_has_its_events_in_order(server):
    drill = new_drill(server)
    with session(drill, output_modalities=["text"]) as socket:
        socket.send("conversation.item.create", item=result(respond(socket, TYPED)))
        socket.send("response.create")
        events = socket.until("response.done")
    assert [kind for kind, _ in groupby(event["type"] for event in events)] == [
        "conversation.item.added",
        "conversation.item.done",
        "response.created",
        "response.output_item.added",
        "conversation.item.added",
        "response.content_part.added",
        "response.output_text.delta",
        "response.output_text.done",
        "response.content_part.done",
        "conversation.item.done",
        "response.output_item.done",
        "response.done",
    ]
    assert len({event["event_id"] for event in events}) == len(events)
    assert events[-1]["response"]["output"][0]["content"] == [{"type": "output_text", "text": ANSWER}]
    assert entries(drill, "speech") == []


def test_a_spoken_turn_starts_a_response_whose_audio_can_be_truncated(server):
    with session(new_drill(server), audio=TRANSCRIBED) as socket:
        socket.send("input_audio_buffer.append", audio=SILENCE)
        assert socket.receive()["type"] == "input_audio_buffer.speech_started"
        assert socket.next(TRANSCRIPT)["transcript"] == MESSAGE
        socket.send("conversation.item.create", item=result(done(socket)["output"][0]))
        socket.send("response.create")
        events = socket.until("response.done")
        audio = b"".join(
            base64.b64decode(each["delta"])
            for each in events
            if each["type"] == "response.output_audio.delta"
        )
        (item,), millis = events[-1]["response"]["output"], len(audio) // 48
        assert said(item) == ANSWER

        place = {"item_id": item["id"], "content_index": 0}
        too_far = socket.refusal("conversation.item.truncate", **place, audio_end_ms=millis + 1)
        assert too_far["message"] == f"Audio content of {millis}ms is already shorter than {millis + 1}ms"
        socket.send("conversation.item.truncate", **place, audio_end_ms=millis)
        socket.send("conversation.item.retrieve", item_id=item["id"])
        assert said(socket.next("conversation.item.retrieved")["item"]) == ""


def test_without_turn_detection_the_user_speaks_at_the_commit(server):
    with session(
        new_drill(server), audio={"input": {**TRANSCRIBED["input"], "turn_detection": None}}
    ) as socket:
        assert socket.refusal("input_audio_buffer.commit")["code"] == "input_audio_buffer_commit_empty"
        socket.send("input_audio_buffer.append", audio=SILENCE)
        socket.send("input_audio_buffer.commit")
        events = socket.until(TRANSCRIPT)
        assert (events[0]["type"], events[-1]["transcript"]) == ("input_audio_buffer.committed", MESSAGE)
        assert respond(socket)["name"] == "refund"


def test_talking_over_the_answer_cancels_it_and_the_user_has_heard_a_part(server):
    drill = new_drill(server, {"do": "talk-over", "at": {"role": "answer", "nth": 2}})
    with session(drill) as socket:
        socket.send("input_audio_buffer.append", audio=SILENCE)
        socket.send("conversation.item.create", item=result(done(socket)["output"][0]))
        socket.send("response.create")
        socket.next("input_audio_buffer.speech_started")
        assert done(socket)["status_details"] == {"type": "cancelled", "reason": "turn_detected"}
        assert said(done(socket)["output"][0]) == ANSWER
    speech = [(entry["text"], entry.get("cut", False)) for entry in entries(drill, "speech")]
    assert speech == [(MESSAGE, False), (ANSWER[:20], True), (QUESTION, False), (ANSWER, False)]


def test_the_model_greets_waits_for_its_call_and_says_what_it_is_told_to(server):
    with session(new_drill(server)) as socket:
        assert said(respond(socket)) == "Hello, how can I help?"
        call = respond(socket, TYPED)
        assert "still working" in said(respond(socket))
        assert said(respond(socket, instructions="Bear with me.", tool_choice="none")) == "Bear with me."
        aside = respond(
            socket, conversation="none", output_modalities=["text"], instructions="Classify this."
        )
        assert aside["content"][0]["text"] == "Noted."
        assert said(respond(socket, result(call))) == ANSWER


def test_an_expired_session_closes_with_1001_and_the_next_needs_the_call_with_its_result(server):
    drill = new_drill(server, {"do": "expire-voice", "at": {"role": "result"}})
    with session(drill) as first:
        call = respond(first, TYPED)
        assert first.refusal("conversation.item.create", item=result(call))["code"] == "session_expired"
        with pytest.raises(ConnectionClosedOK, match="1001"):
            first.receive()
    with session(drill) as second:
        error = second.refusal("conversation.item.create", item=result(call), event_id="e1")
        assert (error["code"], error["event_id"]) == ("invalid_tool_call_id", "e1")
        assert said(respond(second, TYPED, call, result(call))) == ANSWER
    with session(drill) as third:
        assert respond(third, TYPED)["call_id"] != call["call_id"]


def test_a_client_secret_carries_its_settings(server):
    url = new_drill(server).base_url
    secret = OpenAI(base_url=url, api_key="any").realtime.client_secrets.create(
        session={"type": "realtime", "tools": TOOLS}
    )
    with realtime(url, key=secret.value) as socket:
        assert respond(socket, TYPED)["name"] == "refund"
    with pytest.raises(InvalidStatus, match="401"), realtime(url, key="ek_unknown"):
        pass


def test_refusals_name_their_cause_and_audio_stays_out_of_the_history(server):
    drill = new_drill(server)
    with session(drill) as socket:
        spoken = {
            "id": "own",
            "type": "message",
            "role": "user",
            "content": [{"type": "input_audio", "audio": SILENCE}],
        }
        socket.send("conversation.item.create", item=spoken)
        for kind, members, code in [
            ("response.cancel", {}, "response_cancel_not_active"),
            ("conversation.item.retrieve", {"item_id": "other"}, "item_retrieve_invalid_item_id"),
            ("conversation.item.create", {"item": spoken}, "item_create_duplicate_item_id"),
            ("conversation.item.create", {}, "missing_required_parameter"),
            ("session.update", {"session": {"voice": "alloy"}}, "missing_required_parameter"),
        ]:
            assert socket.refusal(kind, **members)["code"] == code
    assert "9600 bytes of audio" in str(drill.history()) and "AAAAAAAA" not in str(drill.history())
