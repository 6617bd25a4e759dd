"""A support service that may be killed at any moment: uvicorn server:app.

Each request may be sent again, and then goes on from where it stopped.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import turns
from database import connect, one
from fastapi import Body, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from langgraph.checkpoint.postgres import PostgresSaver
from login import User, router


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    with connect() as db:
        PostgresSaver(db).setup()
    yield


app = FastAPI(lifespan=lifespan)
app.include_router(router)


@app.post("/cases/{case}")
def send(case: str, id: Annotated[str, Body()], text: Annotated[str, Body()], user: User) -> turns.Reply:
    """Answers a customer's message. The client chooses `id`, and keeps it when it sends the message again."""
    with connect() as db:
        return turns.advance(db, turns.find_or_add(db, user, case, id, text))


@app.post("/approvals/{approval}")
def decide(approval: str, approve: Annotated[bool, Body(embed=True)], user: User) -> turns.Reply:
    with connect() as db:
        query = "SELECT t.* FROM approvals a JOIN turns t ON t.id = a.turn_id WHERE a.id = %s"
        if not (turn := one(db, query, approval)):
            raise HTTPException(404, "No such approval.")
        # Knowing the id proves nothing, since the customer is shown it too.
        supervisor = one(db, "SELECT name FROM users WHERE name = %s AND is_supervisor", user)
        if not supervisor or user == turn["customer"]:
            raise HTTPException(403, "This needs another person, who is a supervisor.")
        # The first decision stands. A repeat only finishes what is left.
        query = "UPDATE approvals SET approved = %s, decided_by = %s WHERE id = %s AND approved IS NULL"
        db.execute(query, [approve, user, approval])
        return turns.advance(db, turn)


@app.exception_handler(Exception)
def unconfirmed(_: Request, __: Exception) -> JSONResponse:
    """An error can come after the money has moved, so this never says that nothing happened."""
    return JSONResponse({"status": "unconfirmed", "answer": "Not confirmed yet. Please send it again."}, 503)
