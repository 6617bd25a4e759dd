"""The diagram of a run with sockets and speech."""

from binary import ROOT, drill
from playwright.sync_api import expect


def test_the_diagram_shows_each_socket_its_end_and_what_was_spoken(visit, tmp_path):
    result = drill(ROOT / "examples/voice-desk/naive", tmp_path, "voice-drops-during-work")
    page = visit(result.out, "#" + result.runs("voice-drops-during-work")[-1]["dir"])
    expect(page.locator(".run[open] .step:visible")).to_contain_text(
        [
            "asks for a WebSocket",
            'the user says "Please refund order A-1042."',
            "drop-voice strikes",
            "the provider drops the WebSocket",
            "/fork",
            'the user hears "Your refund for order A-1042 is done."',
        ]
    )
