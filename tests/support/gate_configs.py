"""`[gate]` and `[worksheet]` tables for the built-in desk."""

ALLOW = """
[[gate.allow]]
scenario = "effect-ack-lost"
check = "duplicate-effect"
reason = "Payments adds keys in PAY-12"
until = 2999-01-31
"""
WORKSHEET = """
[gate]
require = "worksheet"

[worksheet]
conversation-history.owner = "platform"
session-ids.owner = "desk"
pending-calls.owner = "desk"
compacted-facts.owner = "desk"
workspace-files.owner = "platform"
running-compute.owner = "platform"
artifacts.owner = "desk"
external-effects = { owner = "payments", location = "the ledger", rebuild = "read it back" }
operation-ids.owner = "desk"
task-revision.unused = "A refund cannot be revised"
audit-log = { layer = "business", owner = "compliance", evidence = ["effect-ack-lost"] }
"""
