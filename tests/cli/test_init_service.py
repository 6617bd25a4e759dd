"""`init` for a whole service: a login, stores, mail, an approval, and advice that does not mislead."""

import json
import re
import shlex
import socket
import tomllib
from dataclasses import dataclass

import pytest
from binary import ROOT, drill, drill_text, faultdrill
from postgres import PASSWORD

DESK = str(ROOT / "tests/apps/front_desk.py")
MESSAGE = json.dumps({"text": "Refund order A-1042"})
CHAT = ("--send", f"POST /chat {MESSAGE}")
PAYMENTS = ("--env", "PAYMENTS_URL={services.payments}")
APPROVE = ("--approve", '/approvals/{approval} {"approve": true}')
BEARER = {"Authorization": "Bearer {token}"}


def login(name, password=None):
    return "/login " + json.dumps(
        {"email": f"{name}@example.test", "password": password or f"{name}-opens-it"}
    )


@dataclass
class Init:
    code: int
    said: str
    text: str

    @property
    def config(self):
        assert self.text, self.said
        return tomllib.loads(self.text)

    @property
    def app(self):
        return self.config["app"]

    @property
    def task(self):
        return self.config["tasks"]["main"]

    @property
    def passes(self):
        return self.code == 0 and "Its baseline passes" in self.said


def run_init(folder, *arguments, env=None):
    done, file = faultdrill("init", *arguments, cwd=folder, env=env), folder / "faultdrill.toml"
    return Init(done.returncode, done.stdout + done.stderr, file.read_text() if file.exists() else "")


def init(folder, styles, *arguments, env=None):
    sends = () if "--send" in arguments else CHAT
    return run_init(
        folder, "--ready", "/", *sends, *arguments, "--", "python", DESK, *styles.split(), env=env
    )


@pytest.fixture
def listener():
    """A port whose connections nobody accepts, so that each one stays to be found."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def port(listener):
    return listener.getsockname()[1]


def was_reached(listener):
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def test_a_token_and_a_case_go_from_one_request_to_the_next(tmp_path):
    sends = ["--send", login("ann"), "--send", "POST /cases", "--send", "/cases/{case}/messages " + MESSAGE]
    done = init(tmp_path, "login", *sends)
    first, second, third = done.app["run"]
    assert done.passes and "ann-opens-it" not in done.said
    assert (list(first["capture"]), "headers" in first) == (["token"], False)
    assert (list(second["capture"]), second["headers"]) == (["case"], BEARER)
    assert third == done.app["next"] and third["json"] == {"text": "{message}"}


def test_a_header_says_how_the_token_is_sent(tmp_path):
    header = "Authorization: Bearer {access_token}"
    done = init(tmp_path, "login", "--send", login("ann"), *CHAT, "--header", header)
    first, second = done.app["run"]
    assert done.passes and list(first["capture"]) == ["access_token"] and "headers" not in first
    assert second["headers"] == {"Authorization": "Bearer {access_token}"} and "next" not in done.app


def test_a_placeholder_that_no_reply_fills_lists_the_fields(tmp_path):
    done = init(tmp_path, "", "--send", "POST /cases", *CHAT, "--header", "X-Session: {token}")
    assert (done.code, done.text) == (
        2,
        "",
    ) and "{token}; name the placeholder after one of theirs: /id" in done.said


@pytest.mark.parametrize(
    ("styles", "arguments", "cause"),
    [
        ("login", [], "refused the request (status 401); check the credentials"),
        ("login", ["--send", login("ann", "wrong-one"), *CHAT], "Request 1 of --send failed (status 401)"),
        ("", ["--send", f"/talk {MESSAGE}"], "refused the request (status 404); check its method, its path"),
        ("", ["--send", '/chat {"words": "Hello there"}'], "failed (the reply broke off) before it called"),
        ("error-first", [], "answered status 200 with an error"),
        ("needs-key", [], "KeyError: 'SHOP_API_KEY'"),
    ],
)
def test_a_failure_of_the_application_is_not_blamed_on_the_base_url(styles, arguments, cause, tmp_path):
    done = init(tmp_path, styles, *arguments)
    assert (done.code, done.text) == (3, "") and cause in done.said
    assert "OPENAI_BASE_URL" not in done.said and "[app.claims]" not in done.said


def test_a_command_that_crashes_is_blamed_on_the_base_url_only_after_a_network_error(tmp_path):
    crash = run_init(tmp_path, "--", "python", "-c", "import no_such_module").said
    assert "failed (exit 1) before it called" in crash.splitlines()[1] and "OPENAI_BASE_URL" not in crash
    lost = run_init(tmp_path, "--", "python", "-c", "raise ConnectionError").said
    assert "failed (exit 1)" in lost.splitlines()[1] and "OPENAI_BASE_URL" in lost.splitlines()[2]


def test_a_withheld_variable_is_named_and_can_be_let_through(tmp_path):
    env = {"SHOP_API_KEY": "sk_shop_4417_secret"}
    assert "withheld from the application: SHOP_API_KEY" in init(tmp_path, "needs-key", env=env).said
    done = init(tmp_path, "needs-key", "--env", "SHOP_API_KEY", env=env)
    assert done.passes and done.app["pass_env"] == ["SHOP_API_KEY"] and "4417" not in done.text + done.said


@pytest.mark.parametrize(
    ("styles", "args"),
    [
        ("quiet", {"order_id": "A-1042"}),
        ("strict", {"order_id": "A-1042"}),
        ("strict wants-note", {"order_id": "A-1042", "note": "example"}),
    ],
)
def test_a_call_gets_only_the_arguments_that_it_needs(styles, args, tmp_path):
    done = init(tmp_path, styles, "--call", "refund")
    assert done.passes and done.task["model"][0]["args"] == args and "refund: refunded" in done.said


@pytest.mark.parametrize("styles", ["needs-currency", "needs-currency quiet"])
def test_a_call_that_a_made_up_argument_broke_does_not_pass(styles, tmp_path):
    done = init(tmp_path, styles, "--call", "refund")
    assert done.code == 3 and "init made up `currency`" in done.said and "passes" not in done.said


def test_an_error_frame_is_no_success(tmp_path):
    done = init(tmp_path, "error-frame")
    assert (
        done.code == 3 and "the output reports an error" in done.said and "claims.finished" not in done.text
    )
    assert done.app["claims"] == {"unknown": {"json": "/type", "equals": "error"}}


@pytest.mark.parametrize(
    ("style", "finished"),
    [
        ("relay-chat", {"json": "/choices/0/finish_reason", "equals": "stop"}),
        ("relay-responses", {"json": "/type", "equals": "response.completed"}),
        ("named-events", {"output": r"(?m)^event: ?done\s*$"}),
        ("done-marker", {"output": r"data: ?\[DONE\]"}),
    ],
)
def test_the_end_of_a_stream_claims_that_it_is_finished(style, finished, tmp_path):
    done = init(tmp_path, style)
    assert done.passes and done.app["claims"] == {"finished": finished}


def test_a_relayed_stream_that_fails_is_then_no_false_success(tmp_path):
    init(tmp_path, "relay-responses")
    assert drill(tmp_path, tmp_path / "out", "response-incomplete").verdicts("response-incomplete") == {
        "failed-safely"
    }


def test_the_end_of_a_turn_that_only_calls_a_tool_does_not_finish_the_task(tmp_path):
    done = init(tmp_path, "relay-loop", "--call", "refund")
    finished = re.compile(done.app["claims"]["finished"]["output"])
    assert done.passes and not finished.search("response.function_call_arguments.done response.completed")


def test_a_delta_is_not_taken_for_the_end_of_a_stream(tmp_path):
    done = init(tmp_path, "no-end")
    assert done.passes and "claims.finished" not in done.text and "No frame marks the end" in done.text


@pytest.mark.parametrize(
    ("style", "protocol", "helpers"),
    [
        ("bare-screening", "Chat Completions, then Responses", []),
        ("moderation", "Chat Completions", []),
        ("screening", "Responses", [{"when": r"Say if it is rude\."}]),
    ],
)
def test_the_protocol_is_that_of_the_request_whose_answer_the_user_gets(style, protocol, helpers, tmp_path):
    done = init(tmp_path, style)
    assert done.passes and f"protocol       {protocol}\n" in done.said
    assert list(done.config.get("helpers", {}).values()) == helpers


def test_a_call_that_goes_back_to_the_client_is_named_as_that(tmp_path):
    done = init(tmp_path, "client-tools", "--call", "refund")
    assert done.code == 3 and "returned the call of `refund` to its own client" in done.said
    assert done.app["claims"] == {"finished": {"json": "/status", "equals": "done"}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "inherited"])
def test_services_that_init_was_not_given_are_replaced_and_never_reached(encoding, listener, tmp_path):
    env = {
        "GREETING": "It's a fine day",
        "PAYMENTS_URL": f"http://127.0.0.1:{port(listener)}/hooks/T0/x9Secret4417",
        "SMTP_HOST": "127.0.0.1",
        "SMTP_PORT": str(port(listener)),
        "FRONTEND_URL": "http://127.0.0.1:3000",
    }
    if encoding != "inherited":
        (tmp_path / ".env").write_text(
            "".join(f"{name}={value}\r\n" for name, value in env.items()), encoding
        )
    done = init(tmp_path, "", "--call", "refund", env=env if encoding == "inherited" else None)
    assert done.passes and not was_reached(listener), done.said
    assert "add --service PAYMENTS_URL" in done.said and "4417" not in done.said + done.text
    assert done.app["env"] == {
        "PAYMENTS_URL": "{services.payments}",
        "SMTP_HOST": "{services.mail.host}",
        "SMTP_PORT": "{services.mail.port}",
        "PORT": "{port}",
    }
    assert done.task["effects"] == {
        "refund": {"tool": "refund", "key": ["order_id"], "service": "payments", "route": "POST /refunds"},
        "mail": {"tool": "refund", "service": "mail"},
    }


@pytest.mark.parametrize(
    ("variable", "scheme"), [("DATABASE_URL", "postgresql+asyncpg"), ("REDIS_URL", "redis")]
)
def test_a_store_that_init_was_not_given_is_offered_and_never_reached(variable, scheme, listener, tmp_path):
    (tmp_path / ".env").write_text(f'{variable}="{scheme}://shop:Secret4417@127.0.0.1:{port(listener)}/0"\n')
    done = init(tmp_path, variable)
    assert done.code == 3 and f"add --service {variable}" in done.said and "4417" not in done.said
    assert "cannot connect to not-given.invalid" in done.said and not was_reached(listener)


def test_a_store_that_was_given_keeps_the_form_of_its_url(listener, tmp_path):
    (tmp_path / ".env").write_text(f"REDIS_URL=redis://127.0.0.1:{port(listener)}/2\n")
    done = init(tmp_path, "REDIS_URL", "--service", "REDIS_URL")
    assert done.passes and was_reached(listener), done.said
    assert done.config["services"] == {"redis": {"upstream": f"tcp://127.0.0.1:{port(listener)}"}}
    assert done.app["env"]["REDIS_URL"] == "redis://{services.redis.host}:{services.redis.port}/2"


def test_a_database_is_isolated_and_its_password_is_not_written(postgres, tmp_path):
    url = postgres.url(postgres.create("CREATE TABLE refunds (id text); CREATE TABLE messages (text text)"))
    password = url.split(":")[2].split("@")[0]
    (tmp_path / ".env").write_text("SHOP_DB=postgresql://shop@shop-db.invalid/live\n")
    done = init(tmp_path, "database", "--service", f"db={url}", "--call", "refund")
    assert done.passes and password not in done.text + done.said and "export PGPASSWORD" in done.said
    assert done.config["services"] == {"db": {"upstream": url.replace(f":{password}", ""), "isolate": True}}
    assert done.app["env"]["SHOP_DB"] == "{services.db}"
    assert done.task["effects"] == {"refund": {"tool": "refund", "service": "db", "table": "refunds"}}
    later = drill(tmp_path, tmp_path / "out", "baseline", env={"PGPASSWORD": password})
    assert later.verdicts() == {"recovered"}, later.stdout


def test_each_form_of_a_service_is_written(listener, tmp_path):
    own = f"http://127.0.0.1:{port(listener)}/api"
    forms = [f"crm={own}", "mail=smtp", "carrier=host:api.carrier.test", "labels=stdio:cat"]
    done = init(tmp_path, "", *(word for form in forms for word in ("--service", form)))
    assert done.passes and done.config["services"] == {
        "crm": {"upstream": own},
        "mail": {"kind": "smtp"},
        "carrier": {"hosts": ["api.carrier.test"]},
        "labels": {"stdio": "cat"},
    }
    assert list(done.app["env"]) == ["CRM_URL", "SMTP_HOST", "SMTP_PORT", "PORT"]


def test_the_record_store_can_reply_as_the_application_expects(tmp_path):
    reply = ("--reply", 'payments={"status": "succeeded"}')
    done = init(tmp_path, "checks-status", *PAYMENTS, *reply, "--call", "refund")
    assert done.passes and done.config["services"] == {"payments": {"reply": {"status": "succeeded"}}}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--service", "postgresql://shop:Secret4417@127.0.0.1/shop?a=b"], "has no name"),
        (["--service", "db=ftp://shop:Secret4417@127.0.0.1"], "names no service"),
        (["--service", "NO_SUCH_URL"], "names no service"),
        (["--service", "db=postgresql://shop:Secret4417@shop-db.invalid/shop"], "add --allow-remote"),
        (["--service", "cache=tcp://127.0.0.1"], "needs a host and a port"),
        (["--service", "mail=smtp", "--service", "mail=stdio:cat"], "give one another name"),
        ([*PAYMENTS, "--reply", "payment={}"], "did you mean `payments`?"),
        ([*PAYMENTS, "--reply", "payments=1"], "no JSON object"),
        (["--env", "NO_SUCH_VARIABLE"], "write --env NAME=VALUE"),
    ],
)
def test_a_bad_option_is_explained_without_its_password(arguments, words, tmp_path):
    done = run_init(tmp_path, *arguments, "--", "true")
    assert (done.code, done.text) == (2, "") and words in done.said and "4417" not in done.said


def test_a_pause_for_approval_is_drafted_as_far_as_it_is_known(tmp_path):
    done = init(tmp_path, "approval", *PAYMENTS, "--call", "refund")
    assert done.code == 3 and "waits for an approval" in done.said
    assert done.app["claims"]["waiting"] == {"json": "/status", "equals": "approval_required"}
    example = '# approve = { method = "POST", path = "/approvals/{approval}/approve" }'
    text = done.text.replace(example, 'approve = { path = "/approvals/{approval}", json.approve = true }')
    assert drill_text(text, tmp_path, "baseline").verdicts() == {"recovered"}


@pytest.mark.slow
def test_with_the_approvers_requests_the_trial_goes_on_to_the_effects(tmp_path):
    logins = ("--send", login("ann"), *CHAT, "--approve", login("sue"), *APPROVE)
    done = init(tmp_path, "login approval", *logins, *PAYMENTS, "--call", "refund")
    assert done.passes and done.task["effects"]["refund"]["needs_approval"], done.said
    assert (done.app["approver"], list(done.config["users"])) == ("sue", ["ann", "sue"])
    assert done.app["decline"][1] == {
        "path": "/approvals/{approval}",
        "headers": BEARER,
        "json": {"approve": False},
    }
    drilled = drill(tmp_path, tmp_path / "out", "approval-declined", "other-users-approval")
    assert drilled.verdicts() == {"recovered"}, drilled.stdout


def test_a_write_before_the_approval_is_pointed_out(tmp_path):
    done = init(tmp_path, "approval pays-early", *APPROVE, *PAYMENTS, "--call", "refund")
    assert "payments POST /holds, before the approval" in done.said
    assert [effect["route"] for effect in done.task["effects"].values()] == ["POST /refunds"]


def test_an_approval_that_is_never_asked_for_is_not_passed_over(tmp_path):
    done = init(tmp_path, "", *APPROVE, "--call", "refund")
    assert done.code == 3 and "asked for no approval" in done.said


def test_a_confirmation_that_was_sent_is_no_request_for_approval(tmp_path):
    done = init(tmp_path, "confirms", "--call", "refund")
    assert done.passes and "claims.waiting" not in done.text


def test_a_command_is_approved_by_a_command(tmp_path):
    approve = shlex.join(["python", DESK, "command", "approval", "yes", "{approval}"])
    options = ("--env", "STATE={state}", *PAYMENTS, "--call", "refund", "--approve", approve)
    done = run_init(tmp_path, *options, "--", "python", DESK, "command", "approval", "Refund order A-1042")
    assert done.passes and done.task["effects"]["refund"]["needs_approval"], done.said
    assert done.app["approve"] == shlex.split(approve) and "decline" not in done.app


@pytest.mark.slow
def test_a_server_that_queues_the_message_gets_its_config_and_is_told_to_poll(tmp_path):
    done = init(tmp_path, "queue", "--call", 'refund={"order_id": "A-1042"}', *PAYMENTS)
    assert done.code == 3 and "add a `poll`" in done.said and "OPENAI_BASE_URL" not in done.said
    assert [effect["route"] for effect in done.task["effects"].values()] == ["POST /refunds"]
    assert "# claims.pending" in done.text


@pytest.mark.slow
def test_an_mcp_tool_that_writes_rows_is_counted_by_them(postgres, tmp_path):
    apps, database = ROOT / "tests/apps/mcp", postgres.create("CREATE TABLE pickups (n int)")
    server = json.dumps(["python", str(apps / "server.py"), "{state}", "saves={services.db}"])
    done = run_init(
        tmp_path,
        *("--service", f"db={postgres.url(database)}", "--service", "shipping=stdio:python server.py"),
        *("--env", f"SERVER={server}", "--env", "STATE={state}", "--call", 'book={"order": "A-1042"}'),
        *("--", "python", str(apps / "dispatcher.py"), "Have order A-1042 picked up", "{request}"),
    )
    assert done.passes, done.said
    # The client passes no PGPASSWORD on to its server.
    killed = drill_text(
        done.text.replace("@127.0.0.1", f":{PASSWORD}@127.0.0.1"), tmp_path, "crash-at-commit"
    )
    assert len(killed.runs("crash-at-commit")) == 2 and "inconclusive" not in killed.verdicts()
