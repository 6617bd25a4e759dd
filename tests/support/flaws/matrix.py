"""Every row of the flaw matrix."""

from flaws import agents, foundry, responses, servers

FLAWS = [*agents.FLAWS, *foundry.FLAWS, *responses.FLAWS, *servers.FLAWS]
