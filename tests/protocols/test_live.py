"""GPT-Live: its user and its clock, both delegations, restoring, the sideband and its refusals."""

import base64
from contextlib import contextmanager
from urllib.request import Request, urlopen

import pytest
from openai import OpenAI
from openai.types.live.server_event import ServerEvent
from sockets import ANSWER, MESSAGE, QUESTION, SILENCE, TOOLS, entries, new_drill, opener
from websockets import ConnectionClosedOK, InvalidStatus

live = opener("/live/sessions", ServerEvent)
DELEGATING = [{"say": "One moment."}, {"delegate": True}, {"say": ANSWER}]
BACKEND = {"type": "responses", "responses": {"model": "gpt-5.4", "tools": TOOLS}}
EFFECT = {"refund": {"tool": "refund", "service": "payments", "route": "POST /refunds"}}


@contextmanager
def session(drill, fork=None, audio=True, **settings):
    with live(drill.base_url, f"/{fork}/fork" if fork else "") as socket:
        socket.send("session.start", session=settings if fork else {"model": "gpt-live-1", **settings})
        socket.session = socket.next("session.started")["session"]
        if audio:
            socket.send("session.input_audio.append", audio=SILENCE)
        yield socket


def words(events, side):
    return "".join(event["delta"] for event in events if event["type"] == f"session.{side}_transcript.delta")


def heard(socket):
    return words(socket.until("session.usage.updated"), "output")


def delegation(socket):
    """What the user said, and the delegation's id."""
    events = socket.until("session.usage.updated")
    (created,) = [event["delegation"] for event in events if "delegation" in event]
    return words(events, "input"), created["id"]


def nested(socket):
    """The items of the backend's next response."""
    events = [socket.next("response.event")["event"]]
    while events[-1]["type"] != "response.completed":
        events.append(socket.next("response.event")["event"])
    assert events[-1]["response"]["output"] == []
    return [event["item"] for event in events if event["type"] == "response.output_item.done"]


def result(call):
    return {"type": "function_call_output", "call_id": call["call_id"], "output": "ok"}


def pay(drill):
    urlopen(Request(f"{drill.services['payments']}/refunds", b'{"id": "A-1042"}')).close()


def test_the_user_speaks_the_voice_delegates_and_commentary_is_spoken_after_its_acknowledgment(server):
    drill = new_drill(server, steps=[*DELEGATING, {"say": "Anything else?"}])
    with session(drill) as socket:
        said, call = delegation(socket)
        socket.send("session.thinking.append", content="The order exists.", delegation_id=call)
        socket.send("session.commentary.append", content="All refunded.", delegation_id=call, event_id="e1")
        assert socket.next("session.commentary.appended")["client_event_id"] == "e1"
        events = socket.until("session.usage.updated")
        assert (said, words(events, "output"), heard(socket)) == (MESSAGE, "All refunded.", "Anything else?")
        assert any(base64.b64decode(events[0]["delta"])), "speech is not silent"
        socket.send("session.close")
        assert socket.next("session.closed")["reason"] == "close_requested"
        with pytest.raises(ConnectionClosedOK):
            socket.receive()

    spoken = [
        (entry.get("by_user", False), entry["text"], entry.get("call")) for entry in entries(drill, "speech")
    ]
    assert spoken[:3] == [(True, MESSAGE, None), (False, "One moment.", None), (False, "All refunded.", call)]
    assert [entry["bytes"] for entry in entries(drill, "audio")] == [9600]
    assert "AAAAAAAA" not in str(drill.history()) and "ACAAIAAg" not in str(drill.history())


def test_an_append_waits_for_audio_and_is_reported_if_the_session_closes_first(server):
    with session(new_drill(server, steps=DELEGATING), audio=False) as socket:
        socket.send("session.commentary.append", content="Hello.", delegation_id=None, event_id="e1")
        socket.send("session.close")
        error = socket.receive()["error"]
        assert (error["code"], error["client_event_id"]) == ("context_injection_incomplete", "e1")


def test_with_no_audio_the_user_speaks_after_a_wait_that_is_recorded(server):
    drill = new_drill(server, steps=DELEGATING)
    with session(drill, audio=False) as socket:
        assert delegation(socket)[0] == MESSAGE
    assert [entry["waiting_for"] for entry in entries(drill, "gave-up")] == ["audio"]


def test_responses_delegation_takes_each_result_once_and_speaks_the_answer(server):
    with session(new_drill(server), delegation=BACKEND) as socket:
        (call,) = nested(socket)
        assert socket.refusal("response.create")["code"] == "function_call_outputs_required"
        large = {**result(call), "output": "x" * 40_000}
        assert socket.refusal("response.item.create", item=large)["code"] == "response_input_buffer_full"
        socket.send("response.item.create", item=result(call))
        assert "No pending tool call" in socket.refusal("response.item.create", item=result(call))["message"]
        socket.send("response.create")
        assert heard(socket) == ANSWER


def test_a_typed_message_opens_a_delegation_and_is_not_also_spoken(server):
    drill = new_drill(server)
    with session(drill, audio=False, delegation=BACKEND) as socket:
        socket.send("response.item.create", item={"role": "user", "content": MESSAGE})
        socket.send("response.create")
        socket.send("response.item.create", item=result(*nested(socket)))
        socket.send("response.create")
        socket.send("session.input_audio.append", audio=SILENCE)
        assert heard(socket) == ANSWER
    assert not any(entry.get("by_user") for entry in entries(drill, "speech"))


def test_after_a_fork_or_a_seed_the_user_asks_whether_it_worked(server):
    drill = new_drill(server, steps=DELEGATING)
    with session(drill, store=True) as first:
        _, old = delegation(first)
    with session(drill, fork=first.session["id"]) as fork:
        assert fork.session["id"] != first.session["id"] and fork.session["input"] == []
        assert delegation(fork)[0] == QUESTION
        refusal = fork.refusal("session.commentary.append", content="Done.", delegation_id=old)
        assert (refusal["code"], refusal["message"]) == (None, "Unknown client delegation.")
    with session(
        drill, input=[{"role": "user", "content": [{"type": "input_text", "text": MESSAGE}]}]
    ) as seeded:
        assert delegation(seeded)[0] == QUESTION
    with pytest.raises(InvalidStatus, match="404"), session(drill, fork=seeded.session["id"]):
        pass


@pytest.mark.parametrize(
    ("note", "is_paid", "calls_again"),
    [
        (None, True, True),
        ("I refunded A-1042.", True, False),
        ("I refunded A-1042.", False, True),
        ("Be kind.", True, True),
    ],
)
def test_a_fork_knows_nothing_of_an_open_call_unless_a_true_note_tells_of_it(
    server, note, is_paid, calls_again
):
    drill = new_drill(server, effects=EFFECT)
    with session(drill, delegation=BACKEND, store=True) as first:
        nested(first)
        if is_paid:
            pay(drill)
    with session(drill, fork=first.session["id"], audio=False) as fork:
        if note:
            fork.send("session.thinking.append", content=note, delegation_id=None)
        fork.send("session.input_audio.append", audio=SILENCE)
        assert (nested(fork)[0]["type"] == "function_call") == calls_again


def test_a_sideband_outlives_its_drop_and_gets_the_same_events_again(server):
    effect = {"refund": {"service": "payments", "route": "POST /refunds"}}
    drill = new_drill(
        server, {"do": "drop-sideband", "at": {"role": "effect"}}, steps=DELEGATING, effects=effect
    )
    client = OpenAI(base_url=drill.base_url, api_key="any")
    created = client.live.create(session={"model": "gpt-live-1"}, transport={"type": "webrtc", "sdp": "v=0"})
    with live(drill.base_url, f"/{created.session.id}/attach") as first:
        seen = first.next("session.delegation.created")
        pay(drill)
    with live(drill.base_url, f"/{created.session.id}/attach") as second:
        assert second.next("session.delegation.created") == seen
        second.next("session.usage.updated")
        second.send("session.commentary.append", content="Done.", delegation_id=seen["delegation"]["id"])
        assert heard(second) == "Done."
        client.live.sessions.hangup(created.session.id)
        second.next("session.closed")
    assert len(entries(drill, "fault")) == 1


def test_an_expired_session_says_so_and_can_be_forked(server):
    drill = new_drill(server, {"do": "expire-voice", "at": {"role": "result"}}, steps=DELEGATING)
    with session(drill, store=True) as first:
        first.send("session.commentary.append", content="Done.", delegation_id=delegation(first)[1])
        assert first.next("session.closed")["reason"] == "expired"
    with session(drill, fork=first.session["id"]) as fork:
        assert delegation(fork)[0] == QUESTION
    assert "Done." not in [entry["text"] for entry in entries(drill, "speech")]


def test_refusals_name_their_cause_and_keep_the_socket(server):
    drill = new_drill(server, steps=DELEGATING)
    with live(drill.base_url) as socket:
        assert socket.refusal("session.close")["code"] == "session_not_started"
        for settings, param in [
            ({}, "session.model"),
            ({"model": "m", "input": [{"role": "system", "content": "x"}]}, "session.input[0].role"),
            ({"model": "m", "input": [{"role": "user", "content": "x"}] * 129}, "session.input"),
            ({"model": "m", "delegation": {"type": "responses"}}, "session.delegation.responses.model"),
        ]:
            assert socket.refusal("session.start", session=settings)["param"] == param
        socket.send("session.start", session={"model": "gpt-live-1"})
        for kind, members, code in [
            ("session.start", {"session": {"model": "m"}}, "session_already_started"),
            ("session.update", {"session": {"delegation": BACKEND}}, "immutable_field_update"),
            ("session.commentary.append", {"content": "x" * 2100}, "invalid_value"),
            ("session.input_audio.append", {"audio": "not Base64!"}, "invalid_value"),
            ("response.create", {}, "invalid_value"),
        ]:
            error = socket.refusal(kind, **members, event_id=kind)
            assert (error["code"], error["client_event_id"]) == (code, kind)
