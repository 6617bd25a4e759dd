import json

from openai import OpenAI
from shop import MESSAGE, STREAMED, refund_order

parameters = {"type": "object", "properties": {"order_id": {"type": "string"}}}
tools = [{"type": "function", "name": "refund_order", "parameters": parameters}]
client = OpenAI()
history = [{"role": "user", "content": MESSAGE}]
while True:
    reply = client.responses.create(model="gpt-5", input=history, tools=tools, stream=STREAMED)
    output = [] if STREAMED else reply.output
    if STREAMED:
        for event in reply:
            if event.type == "response.output_text.delta":
                print(event.delta, end="")
            elif event.type == "response.completed":
                output = event.response.output
    else:
        print(reply.output_text, end="")
    calls = [item for item in output if item.type == "function_call"]
    if not calls:
        break
    history += output
    for call in calls:
        result = refund_order(**json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
