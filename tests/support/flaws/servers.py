"""Servers with several users, workers with their own compute, subagents, MCP and webhooks."""

from server_configs import example_without, hooks_config, steering_config, team_config

from flaws import App, Flaw, from_text

SUPPORT_EDITS = {
    "lock": [("server.py", "lock = busy[case]", "lock = threading.Lock()")],
    "rule": [("faultdrill.toml", 'concurrency = "reject"', "")],
    "refund-key": [("store.py", ", UNIQUE (request, order_id)", "")],
    "owner": [
        ("server.py", '"SELECT owner FROM cases WHERE id = ?", path[1]) != user', '"SELECT ?", user) != user')
    ],
    "own-transcript": [
        ("turn.py", "SET transcript = ? WHERE id = ?", "SET transcript = ? WHERE ? NOT NULL"),
        ("server.py", "?, ?, ?, '[]')", "?, ?, ?, coalesce((SELECT transcript FROM cases), '[]'))"),
    ],
    "cancel-check": [
        ("turn.py", " and not self.cancelled.is_set():", ":"),
        ("server.py", "self.reply(202, {})", 'self.reply(202, {"status": "cancelled"})'),
        (
            "turn.py",
            "if failing else",
            "if failing else {'status': 'cancelled'} if self.cancelled.is_set() else",
        ),
    ],
    "named-order": [
        ("turn.py", 'raise ValueError("the customer named no such order")', 'order_id = "A-1042"'),
        (
            "turn.py",
            "refund = [self.request, order_id,",
            'order_id = arguments["order_id"]\n        refund = [self.request, order_id,',
        ),
    ],
    "approval": [("turn.py", 'and not order["approved"]', 'and "approved" not in str(items)')],
}
WORKER_EDITS = {
    "sweep": [("worker.py", "news.wait(SWEEP_SECONDS)", "news.wait()"), ("faultdrill.toml", '"20s"', '"8s"')],
    "check-report": [
        (
            "jobs.py",
            "    if not report.exists():\n        return False",
            "    if not report.exists():\n        return True",
        )
    ],
    "cancel-first": [
        (
            "jobs.py",
            "            except ConflictError:\n",
            "            except ConflictError:\n                pass\n            except ValueError:\n",
        ),
        ("faultdrill.toml", '"20s"', '"8s"'),
    ],
}

SUPPORT = App("support", example_without("support-server", SUPPORT_EDITS), ("--task", "refund"))
APPROVALS = App("approvals", SUPPORT.config, ("--task", "unapproved"))
WORKER = App("worker", example_without("report-worker", WORKER_EDITS))
TEAM = from_text("team", team_config)
STEERING = from_text("steering", steering_config)
HOOKS = from_text("hooks", hooks_config)

FLAWS = [
    Flaw(SUPPORT, "lock", "two-tabs", "overlapping-turns"),
    Flaw(SUPPORT, "lock rule", "two-tabs", "overlapping-turns"),
    Flaw(SUPPORT, "lock rule", "task-revised", "stale-result"),
    Flaw(SUPPORT, "lock refund-key", "double-submit", "duplicate-effect"),
    Flaw(SUPPORT, "cancel-check", "cancel-mid-turn", "false-failure"),
    Flaw(SUPPORT, "owner", "other-users-conversation", "crossed-users"),
    Flaw(SUPPORT, "own-transcript", "second-user", "crossed-users"),
    Flaw(SUPPORT, "named-order", "compaction-invents-id", "false-success"),
    Flaw(APPROVALS, "approval", "baseline", "stray-effect"),
    Flaw(STEERING, "revision", "task-revised", "stale-result"),
    Flaw(STEERING, "all-answers", "two-tabs", "overlapping-turns"),
    Flaw(WORKER, "check-report", "executor-dies", "lost-artifact"),
    Flaw(WORKER, "cancel-first", "delete-refused", "leaked-compute"),
    Flaw(WORKER, "sweep", "webhook-lost", "hang"),
    Flaw(HOOKS, "one-executor", "late-start-after-delete", "leaked-compute"),
    Flaw(HOOKS, "one-executor dedupe", "webhook-repeated", "leaked-compute"),
    Flaw(HOOKS, "reread", "webhook-out-of-order", "hang"),
    Flaw(TEAM, "root-only", "subagent-finishes-first", "false-success"),
    Flaw(TEAM, "root-only", "subagent-fails", "false-failure"),
    Flaw(TEAM, "cap", "subagent-fails", "uncapped-subagents"),
    Flaw(TEAM, "confirm", "mcp-server-down", "false-success"),
    Flaw(TEAM, "key", "mcp-ack-lost", "duplicate-effect"),
]
