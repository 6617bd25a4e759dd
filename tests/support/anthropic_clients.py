"""The pinned clients of Anthropic Messages."""

from frameworks import TASK, Client

NODE_SDK = ("@anthropic-ai/sdk@1.25.0", "zod@4.6.7")
LANGCHAIN = ("langchain-anthropic==1.9.3", "langchain-core==1.9.6", "anthropic==2.25.0")
VERCEL_AI = ("ai@7.1.5", "@ai-sdk/anthropic@4.0.129", "zod@4.6.7")


class AgentSdk(Client):
    """It offers each tool under the name of its MCP server."""

    def config(self, streamed, task=TASK, app=""):
        return super().config(streamed, task.replace('"refund_order"', '"mcp__shop__refund_order"'), app)


CLIENTS = [
    Client("anthropic-py", "on_anthropic.py", warm=("anthropic",), vendor="anthropic"),
    Client("anthropic-py-runner", "on_anthropic.py", (), ("runner",), ("anthropic",), "anthropic"),
    Client("anthropic-js", "on_anthropic.mjs", NODE_SDK, vendor="anthropic"),
    Client("anthropic-js-runner", "on_anthropic.mjs", NODE_SDK, ("runner",), vendor="anthropic"),
    AgentSdk("claude-agent", "on_claude_agent.py", ("claude-agent-sdk==0.2.205",), vendor="anthropic"),
    Client(
        "langchain-anthropic",
        "on_langchain_anthropic.py",
        LANGCHAIN,
        (),
        ("langchain_anthropic",),
        "anthropic",
    ),
    Client("vercel-anthropic", "on_vercel_anthropic.mjs", VERCEL_AI, vendor="anthropic"),
]
