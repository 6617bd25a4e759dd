"""Every row of the flaw matrix."""

from flaws import (
    agents,
    approvals,
    containers,
    database,
    foundry,
    guarded,
    responses,
    servers,
    services,
    sockets,
    styled,
    tool_servers,
    vendors,
    waits,
)

FLAWS = [
    flaw
    for module in (
        agents,
        approvals,
        containers,
        database,
        foundry,
        guarded,
        responses,
        servers,
        services,
        sockets,
        styled,
        tool_servers,
        vendors,
        waits,
    )
    for flaw in module.FLAWS
]
