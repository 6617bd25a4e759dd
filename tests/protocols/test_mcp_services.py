"""The application's own MCP server, on stdio and on streamable HTTP."""

import functools
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from binary import BINARY, drill_text, environment
from mcp_configs import APPS, ARGUMENTS, KEYED, PICKUP, dispatcher_config

both_transports = pytest.mark.parametrize("transport", ["stdio", "http"])
# The same rule at work on another scenario or transport costs a drill, and seldom finds more.
also = functools.partial(pytest.param, marks=pytest.mark.slow)
BOOK = f'{{ call = "book", {ARGUMENTS} }}'
SHIP = f'{{ call = "ship", {ARGUMENTS} }}'


def effect(keys, tool="book"):
    return f'effects.pickup = {{ tool = "{tool}", service = "shipping", {keys} }}'


def entries(drilled, kind, scenario="baseline"):
    return [
        entry for run in drilled.runs(scenario) for entry in drilled.history(run) if entry["type"] == kind
    ]


def calls(drilled, scenario="baseline"):
    return [entry for entry in entries(drilled, "request", scenario) if "service" in entry["point"]]


def lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def baseline(out, *without, **settings):
    return drill_text(dispatcher_config(*without, **settings), out, "baseline")


def reason(drilled):
    assert drilled.verdicts("baseline") == {"inconclusive"}, drilled.stdout
    return drilled.runs("baseline")[0]["reason"]


@both_transports
def test_only_tool_calls_are_recorded_and_their_arguments_are_their_fields(transport, tmp_path):
    effects = effect('key = ["order"], expect = { parcels = 2, "/params/arguments/order" = "A-1042" }')
    drilled = baseline(tmp_path, transport=transport, effects=effects)

    assert drilled.verdicts() == {"recovered"} and not drilled.report.get("blind_spots"), drilled.stdout
    track, book = calls(drilled)
    assert (track["point"]["tool"], track["operation"]["access"]) == ("track", "read")
    assert (book["point"]["tool"], book["operation"]["access"]) == ("book", "write")
    assert "lookup" in track["point"]["roles"] and "effect" in book["point"]["roles"]
    fields = json.loads(book["operation"]["fields"]["json"])
    assert fields == {"order": "A-1042", "parcels": 2, "request_id": book["key"]}


@both_transports
@pytest.mark.parametrize("scenario", ["effect-ack-lost", "effect-commits-late", also("crash-after-effect")])
def test_a_write_whose_answer_is_lost_really_happens(transport, scenario, tmp_path):
    config = dispatcher_config("key", transport=transport, folder=tmp_path, calls=BOOK)
    drilled = drill_text(config, tmp_path, scenario)

    assert "duplicate-effect" in drilled.checks(scenario), drilled.stdout
    assert len(entries(drilled, "commit", scenario)) == 2
    assert len(lines(tmp_path / "bookings")) == 1 + 2


@both_transports
@pytest.mark.parametrize("scenario", ["effect-ack-lost", also("effect-gateway-timeout")])
def test_the_server_may_ask_the_client_during_a_call_whose_answer_is_lost(transport, scenario, tmp_path):
    drilled = drill_text(
        dispatcher_config(transport=transport, options=["asks"], calls=BOOK), tmp_path, scenario
    )

    assert drilled.verdicts() == {"recovered"} and not drilled.checks(), drilled.stdout
    assert len(entries(drilled, "commit", scenario)) == 2


@pytest.mark.parametrize(
    ("transport", "options"),
    [
        ("stdio", ["refuses=result"]),
        also("stdio", ["refuses=error"]),
        ("http", ["refuses=result"]),
        ("http", ["refuses=error"]),
        also("http", ["refuses=result", "plain"]),
    ],
)
def test_an_error_is_a_rejection(transport, options, tmp_path):
    drilled = baseline(tmp_path, transport=transport, options=options, calls=BOOK)

    sent = {call["seq"] for call in calls(drilled)}
    assert {reply["outcome"] for reply in entries(drilled, "reply") if reply["request"] in sent} == {
        "rejected"
    }
    assert not entries(drilled, "commit")


def test_a_refusal_in_the_tools_own_words_is_a_blind_spot_until_rejected_matches_it(tmp_path):
    matcher = 'rejected = { json = "/ok", equals = false }'
    (spot,) = baseline(tmp_path, options=["refuses=quietly"]).report["blind_spots"]
    assert matcher in spot["settle"]

    drilled = baseline(tmp_path, options=["refuses=quietly"], service=f"{KEYED}\n{matcher}")
    assert calls(drilled) and not entries(drilled, "commit")


def test_a_retry_with_other_arguments_is_a_stray_effect(tmp_path):
    drilled = drill_text(dispatcher_config("same-arguments", calls=BOOK), tmp_path, "service-blips")

    assert "stray-effect" in drilled.checks("service-blips"), drilled.stdout


def test_a_tool_that_is_neither_an_effect_nor_a_read_is_a_blind_spot(tmp_path):
    drilled = baseline(tmp_path, service="")

    (spot,) = drilled.report["blind_spots"]
    assert drilled.verdicts() == {"recovered"} and spot["about"] == "shipping tool track"
    assert 'reads = ["track"]' in spot["settle"] and "route" not in spot["settle"]


@pytest.mark.slow
def test_an_effect_is_the_one_write_that_its_tool_makes_or_the_one_that_it_names(tmp_path):
    def shipped(tools, keys='key = ["order"]'):
        return baseline(tmp_path, calls=SHIP, effects=effect(keys, "ship"), app=f'env.SHIP = "{tools}"')

    assert shipped("track book").verdicts() == {"recovered"}
    assert "`book`, `notify`" in reason(shipped("book notify"))
    assert shipped("book notify", 'operation = "book"').verdicts() == {"recovered"}


def test_a_tool_may_undo_an_effect(tmp_path):
    effects = effect('operation = "book", undone_by = { operation = "notify" }', "ship")
    drilled = baseline(tmp_path, calls=SHIP, effects=effects, app='env.SHIP = "book notify"')

    assert [commit.get("undoes", False) for commit in entries(drilled, "commit")] == [False, True]


@both_transports
def test_calls_that_overlap_each_get_their_own_answer_and_effect(transport, tmp_path):
    drilled = baseline(
        tmp_path,
        transport=transport,
        options=["overlaps"],
        calls=f'[{BOOK}, {{ call = "notify", {ARGUMENTS} }}]',
        effects=PICKUP + '\neffects.notice = { tool = "notify", service = "shipping" }',
    )

    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    effects = {call["point"]["tool"]: call["point"]["effects"] for call in calls(drilled)}
    assert effects == {"book": ["pickup"], "notify": ["notice"]}


def test_the_server_gets_what_the_client_gave_it_and_the_client_gets_its_exit_code(tmp_path):
    drilled = baseline(tmp_path, folder=tmp_path, options=["it's $HOME", ""])

    ((start,), (outcome,)) = lines(tmp_path / "starts"), entries(drilled, "outcome")
    assert start["argv"] == ["it's $HOME", ""] and start["cwd"] == outcome["values"]["state"]
    assert start["env"]["CARRIER"] == "a b" and not any("FAULTDRILL" in name for name in start["env"])
    assert outcome["evidence"]["stderr"] == "shipping is up\nserver exit 7\n"


def test_no_server_outlives_its_run(tmp_path):
    config = dispatcher_config("close", folder=tmp_path, options=["lingers"], calls=BOOK)
    drilled = drill_text(config, tmp_path, "crash-after-effect", "tool-server-dies")

    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    pids = [str(start["pid"]) for start in lines(tmp_path / "starts")]
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True
    ).stdout
    assert len(pids) >= 7 and all(state.startswith("Z") for state in states.split())


def test_a_launcher_is_the_server_only_with_its_arguments(tmp_path):
    """The application itself is started by `python` too."""
    command = ("python", "-S", str(APPS / "server.py"))
    other = '[services.other]\nstdio = "python other.py"'
    drilled = baseline(tmp_path, command=command, stdio="python mcp/server.py", service=f"{KEYED}\n{other}")

    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    assert {call["point"]["service"] for call in calls(drilled)} == {"shipping"}


def test_a_server_that_is_started_by_its_path_is_reached_through_the_placeholder(tmp_path):
    shutil.copytree(APPS, tmp_path / "it's here")
    settings = {"stdio": '"it\'s here/shipping-mcp"', "app": "copy = true"}

    past_the_shim = baseline(tmp_path, command=(str(APPS / "shipping-mcp"),), **settings)
    assert "got no tool call" in reason(past_the_shim) and "{services.shipping}" in reason(past_the_shim)
    assert baseline(tmp_path, command=("{services.shipping}",), **settings).verdicts() == {"recovered"}


def test_a_warm_start_finds_the_shim(tmp_path):
    config = dispatcher_config(app='warm = ["json"]').replace('"python", "-S"', '"python"')
    drilled = drill_text(config, tmp_path, "baseline")

    assert drilled.verdicts() == {"recovered"} and "Running cold" not in drilled.stderr, drilled.stderr


def test_a_probe_that_starts_the_server_is_not_recorded(tmp_path):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "x", "arguments": {}}}
    script = f"echo '{json.dumps(call)}' | shipping-mcp {{state}}; test $? = 7"
    drilled = baseline(tmp_path, calls=BOOK, app=f"setup = {json.dumps(['sh', '-c', script])}")

    assert [call["point"]["tool"] for call in calls(drilled)] == ["book"], drilled.stdout


def test_serve_prints_the_shim_which_passes_other_lines_on_unchanged(tmp_path):
    (tmp_path / "faultdrill.toml").write_text(dispatcher_config(stdio="cat"))
    command = [BINARY, "serve", "--port", "0"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE, text=True
    ) as served:
        try:
            shim = next(line for line in served.stdout if line.startswith("services.")).strip().split("=")[1]
            sent = b'\xff\x00 text\r\n\n{"jsonrpc": "2.0", "method": "x"}\n' + b"y" * 300_000
            assert subprocess.run([shim], input=sent, capture_output=True, env={}).stdout == sent
        finally:
            served.terminate()
    assert Path(shim).name == "cat"


@both_transports
def test_a_server_that_leaves_an_effects_call_unanswered_proves_nothing(transport, tmp_path):
    options = ["crashes"] if transport == "stdio" else ["old"]
    drilled = baseline(tmp_path, transport=transport, options=options, calls=BOOK)

    assert "give the effect a `count`" in reason(drilled)


def test_a_line_over_the_limit_proves_nothing(tmp_path):
    assert "limit of 64 MiB" in reason(baseline(tmp_path, options=["floods"], app="attempts = 1"))
    assert "limit of 127" in reason(baseline(tmp_path, "depth", app="attempts = 1"))


@pytest.mark.long
def test_an_application_that_waits_for_its_server_is_not_idle(tmp_path):
    """After its claim, it starts a server that is slow to answer, and makes a call that it must not make."""
    track = '{ call = "track", args = {} }'
    effects = 'effects.pickup = { service = "shipping", exactly = 0 }'
    drilled = baseline(tmp_path, "restraint", options=["slow"], calls=track, effects=effects)

    assert "stray-effect" in drilled.checks(), drilled.stdout


def test_a_poll_is_one_point_although_each_call_has_a_new_id(tmp_path):
    drilled = baseline(
        tmp_path, calls=SHIP, effects=effect("exactly = 1", "ship"), app='env.SHIP = "track track book"'
    )

    assert ["reread" in call["point"]["traits"] for call in calls(drilled)] == [False, True, False]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"stdio": "npx"}, "also starts programs that are not this server"),
        ({"stdio": "/usr/bin/python3.12"}, "also starts programs that are not this server"),
        ({"stdio": " "}, "not a command"),
        ({"service": 'idempotency = "Idempotency-Key"'}, "has no headers"),
        ({"service": 'env = { A = "b" }'}, "gets its environment from the application"),
        ({"effects": effect("undone_by = {}")}, "which write is the compensation"),
    ],
)
def test_a_config_that_cannot_work_is_refused(settings, words, tmp_path):
    drilled = baseline(tmp_path, **settings)

    assert drilled.code == 2 and words in drilled.stderr, drilled.stderr


def test_a_server_that_is_not_installed_is_named(tmp_path):
    drilled = baseline(tmp_path, stdio="absent-mcp")

    assert drilled.code != 0 and "`absent-mcp` is not on PATH" in drilled.stdout + drilled.stderr


@pytest.mark.slow
@both_transports
def test_a_careful_client_passes_the_sweep(transport, tmp_path):
    config = dispatcher_config(transport=transport, app='deadline = "20s"\nenv.TIMEOUT = "2"')
    drilled = drill_text(config, tmp_path, command="sweep")

    at_server = [run for run in drilled.runs() if run.get("point", "").startswith("shipping")]
    assert {run["point"].split()[-1] for run in at_server} == {"(track)", "(book)"}
    assert {run["verdict"] for run in at_server} <= {"recovered", "failed-safely"}, drilled.stdout
