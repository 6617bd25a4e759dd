"""Managed Agents through the official SDK, which checks each reply against its own types."""

from datetime import UTC, datetime

import anthropic
import pytest
from managed_agents.common import REFUND, TOOLSET, blocks, has_ended, said

MESSAGE, ANSWER = "Refund order A-1", "It is refunded, and reaches you on Monday."
CALL = {"call": "refund_order", "args": {"order_id": "A-1"}}
WRITE = {"write": "/mnt/session/outputs/receipt.txt", "text": "paid"}
TOOL_TURN = """session.status_running session.thread_status_running user.message span.model_request_start
agent.custom_tool_use span.model_request_end session.thread_status_idle session.usage session.status_idle"""


class Desk:
    """A drill, a client of it, and one session."""

    def __init__(self, server, *steps, tools=(REFUND, TOOLSET), faults=None, hosting="cloud"):
        task = {"message": MESSAGE, "model": [*steps, {"say": ANSWER}]}
        self.drill = server.drill(tasks={"refund": task}, faults=faults)
        self.url = self.drill.base_url.removesuffix("/v1") + "/anthropic"
        self.beta = self.client("key").beta
        self.agent = self.beta.agents.create(name="Desk", model="claude-sonnet-5-5", tools=tools)
        self.environment = self.beta.environments.create(name="Desk", config={"type": hosting})
        self.id = self.create().id
        self.stream = self.beta.sessions.events.stream(self.id, timeout=20)

    def client(self, key):
        return anthropic.Anthropic(
            base_url=self.url, api_key=key, max_retries=0, _strict_response_validation=True
        )

    def create(self, **settings):
        return self.beta.sessions.create(agent=self.agent.id, environment_id=self.environment.id, **settings)

    def send(self, *events):
        return self.beta.sessions.events.send(self.id, events=events).data

    def until(self, kind="session.status_idle"):
        events = [next(self.stream)]
        while events[-1].type != kind:
            events.append(next(self.stream))
        return events

    def ask(self):
        self.send(*said(MESSAGE))
        return self.until()

    def log(self, **query):
        return list(self.beta.sessions.events.list(self.id, **query))


def result(call, text="ok"):
    return {"type": "user.custom_tool_result", "custom_tool_use_id": call, "content": blocks(text)}


def types(events):
    return [event.type for event in events]


def test_a_tool_turn_is_streamed_and_listed_alike(server):
    desk, began = Desk(server, CALL), datetime.now(UTC)
    first = desk.ask()
    assert types(first) == TOOL_TURN.split()
    assert first[-1].stop_reason.event_ids == [first[4].id]
    assert desk.beta.sessions.retrieve(desk.id).status == "idle"

    desk.send(result(first[4].id))
    second = desk.until()
    assert has_ended(second[-1])
    assert desk.log(limit=2) == desk.log(created_at_gt=began) == first + second
    assert desk.log(order="desc", limit=5) == (first + second)[::-1]
    assert desk.log(created_at_gt=first[-1].processed_at) == second
    assert [event.content[0].text for event in desk.log(types=["agent.message"])] == [ANSWER]


def test_idle_lists_the_rest_of_the_calls_and_the_first_result_stands(server):
    desk = Desk(server, [CALL, {**CALL, "args": {"order_id": "A-2"}}])
    one, other = desk.ask()[-1].stop_reason.event_ids

    assert len(desk.send(result(one))) == 1
    assert desk.until()[-1].stop_reason.event_ids == [other]
    assert desk.send(result(one, "different")) == []
    with pytest.raises(anthropic.BadRequestError, match="does not match any custom_tool_use event"):
        desk.send(result(other), result("sevt_unknown"))
    with pytest.raises(anthropic.BadRequestError, match=rf"waiting on responses to events \[{other}\]"):
        desk.send(*said("Hello?"))
    assert len(desk.log(types=["user.custom_tool_result", "user.message"])) == 2


def test_an_interrupt_answers_the_open_call_and_ends_like_a_success(server):
    desk = Desk(server, CALL)
    (call,) = desk.ask()[-1].stop_reason.event_ids
    desk.send({"type": "user.interrupt"})
    interrupt, closed, *_, idle = desk.until()

    assert (interrupt.type, closed.custom_tool_use_id, closed.is_error) == ("user.interrupt", call, True)
    assert idle.stop_reason.type == "end_turn"
    assert desk.send(result(call)) == []


def test_a_message_sent_while_it_runs_waits_and_gets_a_turn_of_its_own(server):
    desk = Desk(server, faults=[{"do": "lose-ack", "at": {"role": "message"}}])
    with pytest.raises(anthropic.APIConnectionError):
        desk.send(*said(MESSAGE))
    (queued,) = desk.send(*said(MESSAGE))

    assert queued.processed_at is None
    turns = [desk.until(), desk.until()]
    assert [types(turn).count("agent.message") for turn in turns] == [1, 1]
    assert queued.id in [event.id for event in turns[1]]


def test_a_failed_turn_is_retried_and_then_idle(server):
    desk = Desk(server, faults=[{"do": "fail-turn", "at": {"role": "answer"}, "code": "rate_limit_exceeded"}])
    events = desk.ask()

    errors = [event.error for event in events if event.type == "session.error"]
    assert [(error.type, error.retry_status.type) for error in errors] == [
        ("model_rate_limited_error", "retrying"),
        ("model_rate_limited_error", "exhausted"),
    ]
    assert "session.status_rescheduled" in types(events) and "agent.message" not in types(events)
    assert events[-1].stop_reason.type == "retries_exhausted"
    assert "agent.message" in types(desk.ask())


def test_only_a_stream_that_asks_gets_previews(server):
    desk = Desk(server)
    plain, desk.stream = (
        desk.stream,
        desk.beta.sessions.events.stream(desk.id, event_deltas=["agent.message"]),
    )
    events = desk.ask()

    assert "".join(event.delta.content.text for event in events if event.type == "event_delta") == ANSWER
    desk.stream = plain
    assert desk.until() == desk.log() == [event for event in events if not event.type.startswith("event_")]


@pytest.mark.parametrize(("decision", "files"), [("allow", ["receipt.txt"]), ("deny", [])])
def test_a_tool_whose_policy_asks_waits_for_its_confirmation(server, decision, files):
    asks = {**TOOLSET, "configs": [{"name": "write", "permission_policy": {"type": "always_ask"}}]}
    desk = Desk(server, WRITE, tools=[asks])
    (call,) = desk.ask()[-1].stop_reason.event_ids
    desk.send({"type": "user.tool_confirmation", "tool_use_id": call, "result": decision})

    (outcome,) = [event for event in desk.until() if event.type == "agent.tool_result"]
    assert outcome.is_error == (decision == "deny")
    assert [file.filename for file in desk.beta.files.list(scope_id=desk.id)] == files


def test_outputs_go_with_their_session_and_uploads_stay(server):
    desk = Desk(server, WRITE)
    upload = desk.beta.files.upload(file=("orders.csv", b"A-1"))
    desk.ask()
    (output,) = desk.beta.files.list(scope_id=desk.id)

    assert desk.beta.files.download(output.id).read() == b"paid"
    with pytest.raises(anthropic.BadRequestError, match="not downloadable"):
        desk.beta.files.download(upload.id)
    assert desk.beta.sessions.delete(desk.id).type == "session_deleted"
    assert types(desk.stream) == ["session.deleted"]
    assert list(desk.beta.files.list()) == [upload]
    with pytest.raises(anthropic.NotFoundError):
        desk.beta.sessions.delete(desk.id)


def test_a_running_session_is_not_deleted_and_an_archived_one_takes_no_input(server):
    desk = Desk(server)
    running = desk.create(initial_events=said(MESSAGE), metadata={"case": "7"})
    with pytest.raises(anthropic.BadRequestError, match="Cannot delete session while it is running"):
        desk.beta.sessions.delete(running.id)

    assert desk.beta.sessions.archive(desk.id).status == "terminated"
    with pytest.raises(anthropic.BadRequestError, match="archived"):
        desk.send(*said(MESSAGE))
    assert [each.metadata for each in desk.beta.sessions.list()] == [{"case": "7"}]
    assert [each.id for each in desk.beta.sessions.list(include_archived=True, limit=1)] == [
        running.id,
        desk.id,
    ]


def test_an_agent_has_versions_and_a_session_keeps_its_own(server):
    desk = Desk(server)
    agents = desk.beta.agents
    assert agents.update(desk.agent.id, version=1, system="Be brief.").version == 2
    with pytest.raises(anthropic.ConflictError):
        agents.update(desk.agent.id, version=1, system="Be kind.")

    assert [each.version for each in agents.versions.list(desk.agent.id)] == [2, 1]
    assert (desk.beta.sessions.retrieve(desk.id).agent.system, desk.create().agent.system) == (
        None,
        "Be brief.",
    )
    agents.archive(desk.agent.id)
    with pytest.raises(anthropic.BadRequestError, match="archived"):
        desk.create()
    with pytest.raises(anthropic.NotFoundError):
        desk.beta.sessions.create(agent="None", environment_id=desk.environment.id)


def test_a_request_without_the_beta_header_or_with_a_bad_event_is_refused(server):
    desk = Desk(server)
    with pytest.raises(anthropic.BadRequestError, match="anthropic-beta: managed-agents"):
        desk.client("key").get("/v1/sessions", cast_to=object)
    with pytest.raises(anthropic.BadRequestError, match=r"events\.0\.content: Input should be a list"):
        desk.send({"type": "user.message", "content": MESSAGE})
    with pytest.raises(anthropic.BadRequestError, match="only for self-hosted"):
        desk.send({"type": "user.tool_result", "tool_use_id": "sevt_1"})


def test_a_saved_environment_is_self_hosted_by_its_id_or_once_a_worker_asks(server):
    environments = Desk(server).beta.environments
    assert [environments.retrieve(name).config.type for name in ["env_a", "env_self_hosted"]] == [
        "cloud",
        "self_hosted",
    ]
    environments.work.poll("env_a")
    assert environments.retrieve("env_a").config.type == "self_hosted"


def test_a_worker_is_asked_to_stop_when_its_session_is_archived(server):
    desk = Desk(server, hosting="self_hosted")
    queue, place = desk.client("worker").beta.environments.work, {"environment_id": desk.environment.id}
    work = queue.poll(desk.environment.id).id
    queue.heartbeat(work, **place)
    desk.beta.sessions.archive(desk.id)
    assert not queue.heartbeat(work, **place).lease_extended
    assert queue.stop(work, force=True, **place).state == "stopped"


def test_work_is_leased_to_one_worker_and_comes_back_when_that_gives_up(server):
    lost = {"do": "lose-ack", "at": {"route": "POST /anthropic/v1/environments/*/work/*/heartbeat", "nth": 3}}
    desk = Desk(server, hosting="self_hosted", faults=[lost])
    queue, environment = desk.client("worker").beta.environments.work, desk.environment.id

    def heartbeat(last):
        return queue.heartbeat(work.id, environment_id=environment, expected_last_heartbeat=last)

    work = queue.poll(environment)
    assert (work.data.id, queue.stats(environment).pending) == (desk.id, 1)
    assert queue.ack(work.id, environment_id=environment).state == "starting"
    last = heartbeat("NO_HEARTBEAT").last_heartbeat
    with pytest.raises(anthropic.PreconditionFailedError):
        heartbeat("NO_HEARTBEAT")
    assert queue.poll(environment, block_ms=1) is None

    with pytest.raises(anthropic.APIConnectionError):
        heartbeat(last)
    with pytest.raises(anthropic.PreconditionFailedError):
        heartbeat(last)
    assert queue.poll(environment).id == work.id
    assert queue.stop(work.id, environment_id=environment, force=True).state == "stopped"
    desk.send(*said(MESSAGE))
    assert [each.state for each in queue.list(environment)] == ["queued", "stopped"]
