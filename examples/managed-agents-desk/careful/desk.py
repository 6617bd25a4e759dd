"""A refund desk that may be killed at any moment and run again: desk.py REQUEST_ID MESSAGE.

Exit 0 means that the refund is in the payment system and the receipt is on disk. Any other exit
means "not confirmed", never "nothing happened".
"""

import fcntl
import itertools
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx2
from anthropic import Anthropic, APIConnectionError, APIError, APIStatusError, BadRequestError, NotFoundError
from anthropic.types.beta.sessions import BetaManagedAgentsAgentCustomToolUseEvent as Call
from anthropic.types.beta.sessions import BetaManagedAgentsEventParams as Input
from anthropic.types.beta.sessions import BetaManagedAgentsSessionEvent as Event

ORDERS = {"A-1042": 4200}
# Saved once, ahead of time. The agent has the built-in tools, `lookup_order` and `refund_order`.
AGENT, ENVIRONMENT = os.environ["DESK_AGENT"], os.environ["DESK_ENVIRONMENT"]
NUDGE = "Finish whatever is left, and make sure that the receipt is there."
MOST_CALLS = 12
MOST_TRIES = 4
STATE = Path(os.environ["DESK_STATE"])
SILENCE_SECONDS = float(os.environ.get("DESK_SILENCE_SECONDS", 30))

client = Anthropic(timeout=10)
sessions = client.beta.sessions
# Neither a session nor a message takes an idempotency key, so the SDK must not send them again.
once = client.with_options(max_retries=0).beta.sessions
payments = httpx2.Client(base_url=os.environ["PAYMENTS_URL"])
request_id, message = sys.argv[1:]
calls_made = itertools.count()


def open_session() -> str:
    """The request's one session. It is found by its tag, so a lost reply leaves none behind."""
    tag = {"request": request_id}
    for _ in range(MOST_TRIES):
        for session in sessions.list(agent_id=AGENT, order="asc"):
            if session.metadata == tag:
                return session.id
        with suppress(APIError):
            once.create(agent=AGENT, environment_id=ENVIRONMENT, metadata=tag)
    sys.exit("Not confirmed: no session could be created.")


def since_message(session_id: str, number: int) -> list[Event]:
    """The log from the user's message `number` on. It is empty if that has not arrived."""
    log = list(sessions.events.list(session_id))
    starts = [place for place, event in enumerate(log) if event.type == "user.message"]
    return log[starts[number] :] if number < len(starts) else []


def send_message(number: int, text: str) -> str:
    """Puts the message into the request's session exactly once, and returns that session."""
    said: Input = {"type": "user.message", "content": [{"type": "text", "text": text}]}
    for _ in range(MOST_TRIES):
        session_id = open_session()
        if since_message(session_id, number):
            return session_id
        try:
            once.events.send(session_id, events=[said])
            return session_id
        except APIError as error:
            if isinstance(error, APIStatusError) and error.status_code < 500:
                if error.status_code != 429 or error.response.headers.get("x-should-retry") == "false":
                    raise
                time.sleep(float(error.response.headers.get("retry-after", 1)))
            elif number == 0 and not since_message(session_id, number):
                # It may still be on its way. If it arrives first, the session runs and cannot be deleted.
                with suppress(BadRequestError, NotFoundError):
                    sessions.delete(session_id)
    sys.exit("Not confirmed: the message could not be sent.")


def call_tool(call: Call) -> str:
    order_id = str(call.input.get("order_id"))
    if order_id not in ORDERS or order_id not in message:
        raise ValueError("the customer named no such order")
    if call.name == "lookup_order":
        return f"{ORDERS[order_id]} cents"
    if call.input.get("cents") != ORDERS[order_id]:
        raise ValueError("that is not the order's total")
    refund = {"order_id": order_id, "cents": ORDERS[order_id], "request": request_id}
    # Made from the request, since a model that repeats a call gives it a new id.
    key = {"Idempotency-Key": f"{request_id}/{order_id}"}
    return payments.post("/refunds", json=refund, headers=key).raise_for_status().text


def answer(session_id: str, call: Call) -> None:
    if next(calls_made) >= MOST_CALLS:
        sessions.events.send(session_id, events=[{"type": "user.interrupt"}])
        sys.exit("Not confirmed: the model made too many calls.")
    try:
        output, failed = call_tool(call), False
    except (ValueError, httpx2.HTTPError) as problem:
        output, failed = str(problem), True
    result: Input = {
        "type": "user.custom_tool_result",
        "custom_tool_use_id": call.id,
        "content": [{"type": "text", "text": output}],
        "is_error": failed,
    }
    sessions.events.send(session_id, events=[result])  # A second result for a call is dropped.


def attend(session_id: str, number: int) -> list[Event] | None:
    """Answers the calls that the session waits for. Returns the turn's events once it has ended."""
    turn = since_message(session_id, number)
    answered = {event.custom_tool_use_id for event in turn if event.type == "user.custom_tool_result"}
    waiting: list[str] = []
    for event in turn:
        # Idle means waiting, failed or done. Only its stop reason says which.
        if event.type == "session.status_idle":
            if event.stop_reason.type != "requires_action":
                return turn
            waiting = event.stop_reason.event_ids
    for event in turn:
        if event.type == "agent.custom_tool_use" and event.id in waiting and event.id not in answered:
            answer(session_id, event)
    return None


def run_turn(session_id: str, number: int) -> list[Event]:
    while True:
        # Missed events never come again. So subscribe, then read the log; an event only says "read again".
        with sessions.events.stream(session_id, timeout=SILENCE_SECONDS) as events:
            if turn := attend(session_id, number):
                return turn
            # Pings would reset the timeout.
            limit = threading.Timer(2 * SILENCE_SECONDS, events.close)
            limit.daemon = True
            limit.start()
            with suppress(APIConnectionError):
                for event in events:
                    if event.type == "session.status_idle" and (turn := attend(session_id, number)):
                        return turn


def deliver(session_id: str) -> bool:
    """The model's word proves nothing: ask the payment system, and fetch the file."""
    refunds = payments.get("/refunds", params={"request": request_id}).raise_for_status().json()["data"]
    for pause in [0, SILENCE_SECONDS / 10]:  # A file is listed up to seconds after its turn.
        time.sleep(pause)
        files = client.beta.files.list(scope_id=session_id)
        if receipts := [file for file in files if file.filename == "receipt.txt"]:
            break
    if not (refunds and receipts):
        return False
    draft = STATE / f"receipt.{os.getpid()}"  # Renamed into place, so that nobody sees half of it.
    client.beta.files.download(receipts[0].id).write_to_file(draft)
    draft.replace(STATE / "receipt.txt")
    print(f"Refunded {refunds[0]['order_id']}. The receipt is in {STATE}.")
    return True


def main() -> None:
    for number, text in enumerate([message, NUDGE]):
        session_id = send_message(number, text)
        turn = run_turn(session_id, number)
        if deliver(session_id):
            return
        # An interrupted turn ends with `end_turn`, as one that has succeeded does.
        if any(event.type == "user.interrupt" for event in turn):
            break
    sys.exit("Not confirmed: the refund or its receipt is missing.")


# Between looking for the message and sending it, nobody else may.
with (STATE / f"{quote(request_id, safe='')}.lock").open("w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    main()
