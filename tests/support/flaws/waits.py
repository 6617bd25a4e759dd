"""How long an application waits, where no deadline is declared and the clock skips."""

from clock_configs import waits

from flaws import Flaw, from_text

STYLES = {(): "timeout-20", ("short-timeout",): "timeout-600", ("timeout",): "plain"}
WAITING = from_text("waiting", lambda *without: waits(STYLES[without]))

FLAWS = [
    Flaw(WAITING, "short-timeout", "request-stalls", "long-wait"),
    Flaw(WAITING, "timeout", "request-stalls", "hang"),
]
