"""A desk whose refunds wait for a supervisor, as a server, a server with a queue, or a command.

The first argument lists the safeguards to leave out, and any of these styles, each of them correct:
`queue`, `batch` (one approval for parallel calls), `supersede` (a message drops what waits), `remind`
(a message gets the open approval again), `block` (a message waits for the approval) and `ledger`
(refunds go to a file).
"""

import contextlib
import fcntl
import json
import os
import sys
import threading
import time
import uuid
from pathlib import Path

from plumbing import PAYMENTS, STATE, Unavailable, call, complete, serve

FLAGS = set(sys.argv[1].split(","))
ORDERS = {"A-1042", "A-1043"}
CASES, JOBS = {}, {}


def keeps(safeguard):
    return safeguard not in FLAGS


def load(name):
    path = Path(STATE, f"{name}.json")
    if keeps("durable") and path.exists():
        return json.loads(path.read_text())
    return CASES.get(name)


def save(case):
    CASES[case["name"]] = case
    draft = Path(STATE, uuid.uuid4().hex)
    draft.write_text(json.dumps(case))
    os.replace(draft, Path(STATE, f"{case['name']}.json"))


@contextlib.contextmanager
def opened(name, user):
    with open(Path(STATE, f"{name}.lock"), "w") as lock:
        if keeps("lock"):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield load(name) or {"name": name, "owner": user, "history": [], "turns": {}}


def is_disputed(order_id):
    return bool(call("GET", f"{PAYMENTS}/disputes?order_id={order_id}")["data"])


def refund(turn, order_id, cents):
    if order_id not in ORDERS:
        return {"refused": "no such order"}
    if keeps("recheck") and is_disputed(order_id):
        return {"refused": "the order is disputed"}
    key = f"{turn['id']}-{order_id}" if keeps("key") else uuid.uuid4().hex
    if "ledger" in FLAGS:
        Path(STATE, f"refund-{key}").touch()
    else:
        call("POST", f"{PAYMENTS}/refunds", {"order_id": order_id, "cents": cents}, key)
    turn["paid"].append(order_id)
    return {"refunded": order_id}


def open_calls(turn):
    answered = {message.get("tool_call_id") for message in turn["messages"]}
    calls = [each for message in turn["messages"] for each in message.get("tool_calls") or []]
    return [each for each in calls if each["id"] not in answered]


def run_call(turn, each):
    """Returns the result, or None while the call waits for its approval."""
    try:
        arguments = json.loads(each["function"]["arguments"])
    except ValueError:
        return {"error": "the arguments are no JSON"}
    if each["function"]["name"] == "lookup":
        return {"disputed": is_disputed(arguments["order_id"])}
    answers = turn["answers"]
    if not keeps("ask") or (not keeps("each-call") and any(answers.values())):
        answers[each["id"]] = True
    if each["id"] not in answers:
        if is_disputed(arguments["order_id"]):
            return {"refused": "the order is disputed"}
        if not keeps("pause-first"):
            refund(turn, **arguments)
        return None
    if answers[each["id"]] or not keeps("read-answer"):
        return refund(turn, **arguments)
    return {"note": "the supervisor said no"}


def advance(case, turn):
    """Goes on from the last saved step, until the turn ends or waits."""
    try:
        while "reply" not in turn:
            for each in open_calls(turn):
                if (result := run_call(turn, each)) is None:
                    return {"status": "waiting", "approval": each["id"], "for": each["function"]["arguments"]}
                turn["refused"] |= "refunded" not in result and each["function"]["name"] == "refund"
                turn["messages"].append(
                    {"role": "tool", "tool_call_id": each["id"], "content": json.dumps(result)}
                )
                save(case)
            if len(turn["messages"]) > 20:
                raise Unavailable("too many steps")
            said = complete(case["history"] + turn["messages"], ["lookup", "refund"])
            turn["messages"].append(said)
            if not said.get("tool_calls"):
                status = "failed" if turn["refused"] and not turn["paid"] else "done"
                turn["reply"] = {"status": status, "text": said["content"]}
                case["history"] += turn["messages"]
            save(case)
    except Unavailable as error:
        save(case)
        return {"status": "unknown", "text": str(error)}
    return turn["reply"]


def waiting_turns(case):
    return [turn for turn in case["turns"].values() if "reply" not in turn and open_calls(turn)]


def send(user, name, request, text):
    while "block" in FLAGS and (case := load(name)) and request not in case["turns"] and waiting_turns(case):
        time.sleep(0.05)
    with opened(name, user) as case:
        if case["owner"] != user:
            return {"status": "forbidden"}
        for earlier in waiting_turns(case) if request not in case["turns"] else []:
            if "remind" in FLAGS:
                return advance(case, earlier)
            if "supersede" in FLAGS and not earlier["answers"]:
                earlier["reply"] = {"status": "failed", "text": "A later message has replaced this one."}
            if not keeps("message-is-no-answer"):
                earlier["answers"][open_calls(earlier)[0]["id"]] = text
                return advance(case, earlier)
        fresh = {
            "id": request,
            "messages": [{"role": "user", "content": text}],
            "answers": {},
            "paid": [],
            "refused": False,
        }
        return advance(case, case["turns"].setdefault(request, fresh))


def answer(user, name, approval, is_yes):
    if keeps("approver") and user != "sue":
        return {"status": "forbidden"}
    with opened(name, user) as case:
        turn = next(
            (turn for turn in case["turns"].values() if approval in json.dumps(turn["messages"])), None
        )
        if turn is None or (approval in turn["answers"] and not keeps("keep-open")):
            return {"status": "missing"}
        for each in (
            [each["id"] for each in open_calls(turn)]
            if "batch" in FLAGS and approval not in turn["answers"]
            else [approval]
        ):
            turn["answers"].setdefault(each, is_yes)
        save(case)
        return advance(case, turn)


def queued(name, work):
    """Its last reply stands until the worker has the next, as a status in a database does."""

    def later():
        time.sleep(0.1)
        JOBS[name] = work()

    threading.Thread(target=later).start()
    return {"status": "queued"}


def route(method, path, body):
    _, kind, name, *rest = path.split("/")
    if method == "GET":
        return 200, JOBS.get(name, {"status": "queued"})
    if kind == "login":
        return 200, {"token": f"token-{name}"}
    user = body["token"].removeprefix("token-")
    if kind == "cases":
        work, job = lambda: send(user, name, body["id"], body["text"]), body["id"]
    else:
        work, job = lambda: answer(user, name, rest[0], body["approve"]), body.get("id")
    reply = queued(job, work) if "queue" in FLAGS and (kind == "cases" or user == "sue") else work()
    return {"forbidden": 403, "missing": 404, "unknown": 503}.get(reply["status"], 200), reply


match sys.argv[2:]:
    case ["send", *arguments]:
        print(json.dumps(send(*arguments)))
    case ["answer", user, name, approval, word]:
        print(json.dumps(answer(user, name, approval, word == "yes")))
    case _:
        serve(route)
