"""Approvals, and facts that change before a tool acts."""

from approval_configs import approvals_config

from flaws import Flaw, from_text

SUPERVISED = from_text("supervised", approvals_config)

FLAWS = [
    Flaw(SUPERVISED, "pause-first", "baseline", "unapproved-effect"),
    Flaw(SUPERVISED, "read-answer", "approval-declined", "unapproved-effect"),
    Flaw(SUPERVISED, "lock key", "approval-sent-twice", "duplicate-effect"),
    Flaw(SUPERVISED, "durable", "approval-after-restart", "wedged"),
    Flaw(SUPERVISED, "keep-open", "approval-then-outage", "wedged"),
    Flaw(SUPERVISED, "message-is-no-answer", "message-during-approval", "unapproved-effect"),
    Flaw(SUPERVISED, "approver", "other-users-approval", "unapproved-effect"),
    Flaw(SUPERVISED, "recheck", "fact-changes", "stale-fact"),
]
