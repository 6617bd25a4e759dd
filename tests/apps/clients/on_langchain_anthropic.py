from functools import reduce
from operator import add

from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from shop import MESSAGE, STREAMED, refund_order

refund = tool(refund_order)
model = ChatAnthropic(model="claude-sonnet-5-5").bind_tools([refund])
history = [("user", MESSAGE)]
while True:
    reply = reduce(add, model.stream(history)) if STREAMED else model.invoke(history)
    print(reply.text, end="")
    if not reply.tool_calls:
        break
    history += [reply, *map(refund.invoke, reply.tool_calls)]
