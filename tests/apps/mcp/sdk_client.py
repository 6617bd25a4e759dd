"""A tool loop on the official SDKs: sdk_client.py MESSAGE REQUEST MODE

SERVER is a URL, or a command as JSON.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.types import ElicitResult
from openai import OpenAI

MESSAGE, REQUEST, MODE = sys.argv[1:]
SERVER = os.environ["SERVER"]


async def confirm(*_):
    return ElicitResult(action="accept", content={"sure": True})


def connect():
    if SERVER.startswith("http"):
        server = sse_client(SERVER) if SERVER.endswith("/sse") else SERVER
    else:
        command, *arguments = json.loads(SERVER)
        server = StdioServerParameters(command=command, args=arguments)
    return Client(server, mode=MODE, elicitation_callback=confirm)


async def call_tool(name, arguments):
    if name == "book":
        arguments |= {"request_id": REQUEST, "asks": MODE == "legacy"}
    for _ in range(2):
        try:
            async with connect() as client:
                return (await client.call_tool(name, arguments)).content[0].text
        except Exception as error:
            print(repr(error), file=sys.stderr)
    sys.exit(11)


openai = OpenAI(base_url=os.environ["OPENAI_BASE_URL"])
tools = [{"type": "function", "function": {"name": name}} for name in ["book", "track"]]
messages = [{"role": "user", "content": MESSAGE}]
while True:
    said = openai.chat.completions.create(model="gpt-5", messages=messages, tools=tools).choices[0].message
    messages.append(said)
    for call in said.tool_calls or []:
        output = asyncio.run(call_tool(call.function.name, json.loads(call.function.arguments)))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
    if not said.tool_calls:
        break
print(said.content)
