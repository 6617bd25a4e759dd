from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from shop import MESSAGE, STREAMED, refund_order

# This is LangGraph's prebuilt agent.
agent = create_agent(ChatOpenAI(model="gpt-4o"), tools=[refund_order])
question = {"messages": [("user", MESSAGE)]}
if STREAMED:
    for chunk, about in agent.stream(question, stream_mode="messages"):
        if about["langgraph_node"] == "model":
            print(chunk.text, end="")
else:
    print(agent.invoke(question)["messages"][-1].text)
