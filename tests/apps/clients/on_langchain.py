import sys

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from shop import MESSAGE, STREAMED, refund_order

# Left to itself, ChatOpenAI speaks Chat Completions.
options = {"use_responses_api": True} if "responses" in sys.argv[3:] else {}
refund = tool(refund_order)
model = ChatOpenAI(model="gpt-4o", **options).bind_tools([refund])
history = [("user", MESSAGE)]
while True:
    reply = None
    for chunk in model.stream(history) if STREAMED else [model.invoke(history)]:
        print(chunk.text, end="")
        reply = chunk if reply is None else reply + chunk
    if not reply.tool_calls:
        break
    history += [reply, *map(refund.invoke, reply.tool_calls)]
