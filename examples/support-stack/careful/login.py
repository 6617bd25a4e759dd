"""Signing in, with a signed cookie that outlives a restart."""

import time
from typing import Annotated

import jwt
from database import connect, one
from fastapi import APIRouter, Body, Cookie, Depends, HTTPException, Response
from settings import SESSION_SECRET

router = APIRouter()


@router.post("/login")
def login(name: Annotated[str, Body()], password: Annotated[str, Body()], response: Response) -> None:
    query = "SELECT name FROM users WHERE name = %s AND password_hash = crypt(%s, password_hash)"
    with connect() as db:
        if not one(db, query, name, password):
            raise HTTPException(401, "Wrong name or password.")
    session = jwt.encode({"sub": name, "exp": int(time.time()) + 3600}, SESSION_SECRET)
    response.set_cookie("session", session, httponly=True)


def signed_in(session: Annotated[str, Cookie()] = "") -> str:
    try:
        return str(jwt.decode(session, SESSION_SECRET, ["HS256"])["sub"])
    except jwt.InvalidTokenError:
        raise HTTPException(401, "Sign in first.") from None


User = Annotated[str, Depends(signed_in)]
