import sys

from anthropic import Anthropic, beta_tool
from shop import MESSAGE, STREAMED, refund_order

client = Anthropic()
request = {"model": "claude-sonnet-5-5", "max_tokens": 4096}
history = [{"role": "user", "content": MESSAGE}]


def shown(reply):
    """Prints a message or a stream, and returns the message."""
    if STREAMED:
        for text in reply.text_stream:
            print(text, end="")
        return reply.get_final_message()
    print("".join(block.text for block in reply.content if block.type == "text"), end="")
    return reply


def ask(**options):
    if not STREAMED:
        return shown(client.messages.create(**options))
    with client.messages.stream(**options) as stream:
        return shown(stream)


if "runner" in sys.argv[3:]:
    tools = [beta_tool(refund_order)]
    for reply in client.beta.messages.tool_runner(**request, messages=history, tools=tools, stream=STREAMED):
        shown(reply)
    sys.exit()

schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
while True:
    reply = ask(**request, messages=history, tools=[{"name": "refund_order", "input_schema": schema}])
    if reply.stop_reason != "tool_use":
        break
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": refund_order(**block.input)}
        for block in reply.content
        if block.type == "tool_use"
    ]
    history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
