"""Dropped streams, lost acknowledgments, replaced compute and dead tool handlers on the Agents API."""

from flaws import DESK, Flaw

FLAWS = [
    Flaw(DESK, *row)
    for row in [
        ("reconnect", "stream-reset", "false-success"),
        ("reconnect", "stream-ends-early", "false-success"),
        ("reconnect", "stream-torn", "false-success"),
        ("read-timeout", "stream-stalls", "hang"),
        ("refund-key", "event-repeated", "duplicate-effect"),
        ("skip-comments", "stream-keepalive", "false-success"),
        ("catch-up", "turn-outruns-subscriber", "hang"),
        ("all-pages", "history-past-one-page", "false-failure"),
        ("check-submission", "create-ack-lost", "false-success"),
        ("adopt-session", "create-ack-lost", "orphan-session"),
        ("message-key", "message-ack-lost", "duplicate-message"),
        ("message-key", "message-ack-lost", "blind-retry"),
        ("retry-result", "tool-result-ack-lost", "false-failure"),
        ("refund-key", "effect-ack-lost", "duplicate-effect"),
        ("refund-key", "effect-ack-lost", "blind-retry"),
        ("refund-key", "effect-commits-late", "duplicate-effect"),
        ("refund-key", "effect-gateway-timeout", "duplicate-effect"),
        ("require-receipt", "compute-replaced", "lost-artifact"),
        ("require-receipt", "artifact-never-published", "lost-artifact"),
        ("check-download", "artifact-download-cut", "lost-artifact"),
        ("reuse-session", "tool-handler-down", "duplicate-session"),
        ("catch-up", "tool-handler-down", "hang"),
        ("stable-key", "crash-after-effect", "duplicate-effect"),
        ("stable-key", "crash-after-effect", "unstable-operation-id"),
        ("report-tool-errors", "service-down", "false-success"),
        ("confirm-refund", "model-hides-tool-failure", "false-success"),
        ("check-turn", "turn-fails", "false-success"),
        ("confirm-failure", "turn-cancelled", "false-failure"),
        ("check-submission", "rate-limited", "false-success"),
        ("stable-key", "model-repeats-call", "duplicate-effect"),
        ("check-arguments", "compaction-invents-id", "stray-effect"),
    ]
]
