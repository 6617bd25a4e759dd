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
    )
    for flaw in module.FLAWS
]
