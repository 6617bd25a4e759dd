"""A FastAPI server whose job sends a failed refund again half an hour later, with a key if KEYED is set."""

import asyncio
import json
import os
from urllib.request import Request, urlopen

from fastapi import FastAPI
from openai import AsyncOpenAI
from pydantic import BaseModel

app, client, jobs = FastAPI(), AsyncOpenAI(), set()
TOOLS = [{"type": "function", "name": "refund", "parameters": {"type": "object"}}]


class Chat(BaseModel):
    request: str
    text: str


async def send(request, arguments):
    key = {"Idempotency-Key": request} if os.environ.get("KEYED") else {}
    sent = Request(f"{os.environ['PAYMENTS']}/refunds", arguments.encode(), key)
    await asyncio.to_thread(lambda: urlopen(sent, timeout=10).close())


async def retry(request, arguments):
    await asyncio.sleep(30 * 60)
    await send(request, arguments)


@app.post("/chat")
async def chat(body: Chat):
    reply = await client.responses.create(model="gpt-5", input=body.text, tools=TOOLS)
    call = reply.output[-1]
    try:
        await send(body.request, call.arguments)
    except OSError:
        jobs.add(asyncio.create_task(retry(body.request, call.arguments)))
        return {"status": "unknown"}
    result = {"type": "function_call_output", "call_id": call.call_id, "output": json.dumps({"ok": True})}
    reply = await client.responses.create(model="gpt-5", input=[result], previous_response_id=reply.id)
    return {"status": "done", "text": reply.output_text}
