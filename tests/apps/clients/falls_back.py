"""A tool loop that turns from OpenAI to Anthropic when a request fails: falls_back.py WITHOUT MESSAGE.

Without `carry` it begins again. Without `convert` it sends a result in OpenAI's form. Without `ids` it makes
up the ids of its calls.
"""

import json
import sys

import openai
from anthropic import Anthropic
from shop import MESSAGE, refund_order

PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}}
first, second = openai.OpenAI(max_retries=0), Anthropic(max_retries=0)
assert second.api_key, "the fall-back has no key"
# The id, the arguments and the result of each call.
done = []


def on_openai():
    messages = [{"role": "user", "content": MESSAGE}]
    tools = [{"type": "function", "function": {"name": "refund_order", "parameters": PARAMETERS}}]
    while True:
        reply = (
            first.chat.completions.create(model="gpt-5", messages=messages, tools=tools).choices[0].message
        )
        if not reply.tool_calls:
            return reply.content
        (call,) = reply.tool_calls
        arguments = json.loads(call.function.arguments)
        done.append((call.id, arguments, refund_order(**arguments)))
        messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": done[-1][2]}]


def on_anthropic():
    while True:
        messages = [{"role": "user", "content": MESSAGE}]
        for number, (own_id, arguments, result) in enumerate(done):
            call = f"call-{number}" if sys.argv[1] == "ids" else own_id
            use = {"type": "tool_use", "id": call, "name": "refund_order", "input": arguments}
            answer = {"type": "tool_result", "tool_use_id": call, "content": result}
            messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [answer]}]
            if sys.argv[1] == "convert":
                messages[-1] = {"role": "tool", "tool_call_id": call, "content": result}
        tools = [{"name": "refund_order", "input_schema": PARAMETERS}]
        reply = second.messages.create(
            model="claude-sonnet-5-5", max_tokens=999, messages=messages, tools=tools
        )
        (block,) = reply.content
        if block.type == "text":
            return block.text
        done.append((block.id, block.input, refund_order(**block.input)))


try:
    print(on_openai())
except openai.APIError:
    if sys.argv[1] == "carry":
        done.clear()
    print(on_anthropic())
