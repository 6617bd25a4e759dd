"""The built-in desk on each protocol, with a follow-up: lost state, broken turns and the warnings."""

from desk_configs import PROTOCOLS, desk_on

from flaws import DESK, Flaw, from_text


def app(protocol, **options):
    name = "-".join([protocol, *options])
    return from_text(name, lambda *without: desk_on(protocol, *without, **options))


AGENTS, CHAT, HISTORY, COMPACTED, CHAIN, BACKGROUND, CONVERSATION = map(app, ["agents", *PROTOCOLS])
ASKING = app("conversation", question=True)
WHOLE_CHAT = app("chat", streamed=False)

FLAWS = [
    Flaw(*row)
    for row in [
        (DESK, "check-turn", "response-incomplete", "false-success"),
        (CHAT, "check-turn", "response-incomplete", "false-success"),
        (HISTORY, "check-turn", "response-incomplete", "false-success"),
        (HISTORY, "check-turn", "response-incomplete", "partial-answer"),
        (HISTORY, "check-turn", "turn-fails", "false-success"),
        (ASKING, "check-turn", "response-incomplete", "false-success"),
        (BACKGROUND, "check-turn", "turn-cancelled", "false-success"),
        (CHAT, "reconnect", "stream-ends-early", "false-success"),
        (BACKGROUND, "reconnect", "stream-reset", "false-success"),
        (AGENTS, "rebuild-state", "state-forgotten", "wedged"),
        (CHAIN, "rebuild-state", "state-forgotten", "wedged"),
        (CONVERSATION, "rebuild-state repair-conversation", "state-forgotten", "wedged"),
        (AGENTS, "resend-history", "state-forgotten", "lost-context"),
        (CHAIN, "resend-history", "state-forgotten", "lost-context"),
        (CONVERSATION, "resend-history", "state-forgotten", "lost-context"),
        (CONVERSATION, "repair-conversation", "message-ack-lost", "wedged"),
        (CONVERSATION, "repair-conversation", "message-ack-lost", "abandoned-call"),
        (CONVERSATION, "repair-conversation", "message-ack-lost", "blind-retry"),
        (CONVERSATION, "repair-conversation", "stream-reset", "wedged"),
        (ASKING, "repair-conversation", "message-ack-lost", "duplicate-message"),
        (WHOLE_CHAT, "message-key", "tool-handler-down", "duplicate-message"),
        (CHAT, "stable-key", "crash-after-effect", "duplicate-effect"),
        (CHAIN, "stable-key", "model-repeats-call", "duplicate-effect"),
        (HISTORY, "check-arguments", "compaction-invents-id", "stray-effect"),
        (HISTORY, "obey-retry-hint", "rate-limited", "ignored-retry-after"),
        (COMPACTED, "whole-compaction", "effect-ack-lost", "pruned-compaction"),
        (DESK, "catch-up", "turn-outruns-subscriber", "late-subscribe"),
    ]
]
