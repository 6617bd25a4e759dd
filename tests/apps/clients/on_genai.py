from google import genai
from shop import MESSAGE, STREAMED, refund_order

client = genai.Client()
# The SDK runs a function that it is given as a tool.
chat = client.chats.create(model="gemini-3.5-flash", config={"tools": [refund_order]})
for chunk in chat.send_message_stream(MESSAGE) if STREAMED else [chat.send_message(MESSAGE)]:
    print(chunk.text or "", end="")
