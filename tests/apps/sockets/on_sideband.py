"""The backend of a GPT-Live call on WebRTC. It works through a sideband, and attaches again after a drop."""

from wire import AUTHORIZATION, PROVIDER, WITHOUT, events, post, refund, send, with_reconnects

RESULT = "Refunded A-1042 in full."
refunded = set()


def serve(socket):
    heard = ""
    for event in events(socket):
        if event["type"] == "session.delegation.created":
            if event["event_id"] not in refunded or "event-id" in WITHOUT:
                refund("A-1042")
                refunded.add(event["event_id"])
            send(socket, "session.commentary.append", content=RESULT, delegation_id=event["delegation"]["id"])
        elif event["type"] == "session.output_transcript.delta":
            heard += event["delta"]
            if RESULT in heard:
                return


offer = {"session": {"model": "gpt-live-1"}, "transport": {"type": "webrtc", "sdp": "v=0"}}
try:
    session = post(f"{PROVIDER}/live/sessions", offer, AUTHORIZATION)
except ConnectionError:
    session = post(f"{PROVIDER}/live/sessions", offer, AUTHORIZATION)
with_reconnects(f"/live/sessions/{session['session']['id']}/attach", serve)
