"""Responses over WebSocket, Realtime, and GPT-Live with a primary socket or a sideband."""

from functools import partial

from socket_configs import socket_config, voice_desk

from flaws import App, Flaw, from_text

RESPONSES, REALTIME, SIDEBAND = (
    from_text(name, partial(socket_config, protocol))
    for name, protocol in [("socket", "responses"), ("realtime", "realtime"), ("sideband", "sideband")]
)
LIVE = App("live", voice_desk, ("--task", "refund"))

FLAWS = [
    Flaw(RESPONSES, "give-up", "socket-refused", "false-success"),
    Flaw(RESPONSES, "key", "socket-expires", "duplicate-effect"),
    Flaw(RESPONSES, "key", "stream-ends-early", "duplicate-effect"),
    Flaw(REALTIME, "key", "voice-expires", "duplicate-effect"),
    Flaw(REALTIME, "key", "voice-drops-during-work", "duplicate-effect"),
    Flaw(SIDEBAND, "event-id key", "sideband-replays", "duplicate-effect"),
    Flaw(LIVE, "keep-result record key", "voice-drops-during-work", "duplicate-effect"),
    Flaw(LIVE, "keep-result record key", "voice-expires", "duplicate-effect"),
    Flaw(LIVE, "keep-result record key", "voice-restore-refused", "duplicate-effect"),
    Flaw(LIVE, "same-job record key", "voice-interrupted", "duplicate-effect"),
    Flaw(LIVE, "say-again", "voice-result-unspoken", "partial-answer"),
    Flaw(LIVE, "stop-old-job", "task-revised", "stale-result"),
]
