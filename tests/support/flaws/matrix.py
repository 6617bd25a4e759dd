"""Every row of the flaw matrix."""

from flaws import agents, foundry, responses, servers, styled

FLAWS = [*agents.FLAWS, *foundry.FLAWS, *responses.FLAWS, *servers.FLAWS, *styled.FLAWS]
