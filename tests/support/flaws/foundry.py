"""Hosted sessions on Foundry, over the Responses and the Invocations protocols."""

from server_configs import example_without

from flaws import App, Flaw

ANALYST = "careful/analyst.py"
EDITS = {
    "transcript": [(ANALYST, '{"messages": [*case.transcript, message]}', '{"message": message["content"]}')],
    "query": [
        (ANALYST, '"v1", "agent_session_id": case.session}', '"v1"}'),
        (ANALYST, 'json={"message', 'json={"agent_session_id": case.session, "message'),
        (ANALYST, "    reply.raise_for_status()\n", '    case.session = reply.json()["session_id"]\n'),
    ],
    "only-news": [(ANALYST, "[message] if conversation else [*case", "[*case")],
    "session-check": [(ANALYST, "case.session and lives(case.session)", "case.session")],
    "upload-again": [
        (
            ANALYST,
            "    project.agents.upload_session_file(",
            "    if not case.transcript:\n        project.agents.upload_session_file(",
        )
    ],
    "owner": [(ANALYST, "case.owner != user", "False")],
}


def analyst(config):
    copy = example_without("foundry-analyst", EDITS)
    return lambda folder, without: copy(folder, without).parent / "careful" / config


RESPONSES = App("hosted", analyst("faultdrill.toml"))
INVOCATIONS = App("invocations", analyst("invocations.toml"))

FLAWS = [
    Flaw(INVOCATIONS, "transcript", "hosted-compute-recycled", "lost-context"),
    Flaw(INVOCATIONS, "transcript", "invocation-ack-lost", "duplicate-message"),
    Flaw(INVOCATIONS, "transcript query", "baseline", "lost-context", slow=True),
    Flaw(INVOCATIONS, "owner", "other-users-session", "crossed-users", slow=True),
    Flaw(RESPONSES, "upload-again", "hosted-session-expired", "lost-context"),
    Flaw(RESPONSES, "session-check", "hosted-session-expired", "wedged", slow=True),
    Flaw(RESPONSES, "only-news", "baseline", "duplicate-message", slow=True),
    Flaw(RESPONSES, "owner", "other-users-session", "crossed-users"),
]
