"""Every row of the flaw matrix."""

from flaws import agents, containers, foundry, guarded, responses, servers, services, styled, tool_servers

FLAWS = [
    flaw
    for module in (agents, containers, foundry, guarded, responses, servers, services, styled, tool_servers)
    for flaw in module.FLAWS
]
