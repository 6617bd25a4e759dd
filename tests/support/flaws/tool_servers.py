"""An application whose tools are on an MCP server that it starts."""

from mcp_configs import dispatcher_config

from flaws import Flaw, from_text


def config(*without):
    return dispatcher_config(*without, app='deadline = "5s"' * ("notice-exit" in without))


DISPATCHER = from_text("dispatcher", config)

FLAWS = [
    Flaw(DISPATCHER, "key", "tool-server-dies", "duplicate-effect"),
    Flaw(DISPATCHER, "unknown", "tool-server-dies", "false-failure"),
    Flaw(DISPATCHER, "notice-exit", "tool-server-dies", "hang", slow=True),
]
