"""A support service after its first day: uvicorn server:app. It works on a good day. Do not copy it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any
from uuid import uuid4

from agent import builder, carrier
from database import DATABASE_URL
from fastapi import Body, FastAPI, Request
from fastapi.responses import JSONResponse
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command
from login import User, router

# The thread that each open approval resumes.
paused: dict[str, RunnableConfig] = {}


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncPostgresSaver.from_conn_string(DATABASE_URL) as checkpointer, carrier:
        await checkpointer.setup()
        app.state.graph = builder.compile(checkpointer)
        yield


app = FastAPI(lifespan=lifespan)
app.include_router(router)


async def run(step: Any, config: RunnableConfig) -> dict[str, Any]:
    state = await app.state.graph.ainvoke(step, config)
    if pauses := state.get("__interrupt__"):
        approval = f"apr_{uuid4().hex}"
        paused[approval] = config
        return {"status": "waiting", "approval": approval, **pauses[0].value}
    return {"status": "done", "answer": state["messages"][-1].text}


@app.post("/cases/{case}")
async def send(case: str, text: Annotated[str, Body(embed=True)], user: User) -> dict[str, Any]:
    config: RunnableConfig = {"configurable": {"thread_id": f"{user}/{case}", "customer": user}}
    return await run({"messages": [("user", text)]}, config)


@app.post("/approvals/{approval}")
async def decide(approval: str, approve: Annotated[bool, Body(embed=True)], _: User) -> dict[str, Any]:
    """Behind the buttons on the supervisors' page."""
    reply = await run(Command(resume="approved" if approve else "declined"), paused[approval])
    del paused[approval]
    return reply


@app.exception_handler(Exception)
def failed(_: Request, __: Exception) -> JSONResponse:
    return JSONResponse(
        {"status": "failed", "answer": "Sorry, that did not go through. Please try again."}, 500
    )
