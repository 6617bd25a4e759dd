"""The PostgreSQL proxy: what passes through it, and which commits it sees."""

import json
import socket
import subprocess

import postgres as postgres_server
import pytest
from binary import drill_text
from database_configs import APPS, QUESTION, SCHEMA, agent_config, config

TABLES = "kept undone returned prepared executed first second piped many copied extended pooled binary_rows"
TOUR_SCHEMA = "".join(f"CREATE TABLE {table} (n int);" for table in TABLES.split()) + (
    "CREATE TABLE deferred (n int UNIQUE DEFERRABLE INITIALLY DEFERRED); CREATE TABLE users (password text)"
)


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.url(postgres.create(SCHEMA))


def commits(history):
    """Each commit's name, with its reply's code and outcome."""
    replies = {entry["request"]: entry for entry in history if entry["type"] == "reply"}
    return [
        (entry["point"]["name"], replies[entry["seq"]].get("code"), replies[entry["seq"]]["outcome"])
        for entry in history
        if entry["type"] == "request" and entry["method"] == "COMMIT"
    ]


def script(*lines):
    """An application that runs these lines with a connection `db`, and then answers."""
    prelude = f"import sys; sys.path[:0] = [{str(APPS)!r}]; import chat, drivers, psycopg"
    connect = "db = psycopg.connect(drivers.URL, autocommit=True)"
    answer = "print(chat.complete([dict(role='user', content=sys.argv[1])])['content'])"
    return "run = " + json.dumps(
        ["python", "-Bc", "\n".join([prelude, connect, *lines, answer]), "{message}"]
    )


def test_each_way_to_commit_is_seen_once_and_nothing_else_is(postgres, tmp_path):
    run = json.dumps(["python", "-B", str(APPS / "tour.py"), "{message}"])
    done = drill_text(
        config(postgres.url(postgres.create(TOUR_SCHEMA)), f"run = {run}"), tmp_path, "baseline"
    )

    assert done.verdicts() == {"recovered"}, done.stdout
    history = done.history(done.runs()[0])

    def saved(*names):
        return [(name, "OK", "accepted") for name in names]

    assert commits(history) == [
        *saved("insert kept", "insert returned", "insert prepared", "insert prepared", "insert executed"),
        *saved("insert first, insert second", "update kept"),
        ("insert deferred", "23505", "rejected"),
        *saved("insert users", "insert many, insert piped", "insert copied", "insert extended"),
        ("call do", "57014", "rejected"),
        *saved(*["insert pooled"] * 3, "insert binary_rows"),
    ]
    bodies = {entry["point"]["name"]: entry.get("body") for entry in history if entry["type"] == "request"}
    assert bodies["insert returned"] == "INSERT INTO returned VALUES ($1) RETURNING n -- 0x0007\n"
    assert len(bodies["insert many, insert piped"].splitlines()) == 16
    text = (done.out / done.runs()[0]["dir"] / "history.jsonl").read_text()
    assert "correct horse" not in text and postgres_server.PASSWORD not in text
    assert done.report["blind_spots"] == []


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_pgbench_gets_no_error_and_each_of_its_transactions_is_a_commit(postgres, tmp_path, mode):
    url, pgbench = postgres.url(postgres.create()), str(postgres_server.programs() / "pgbench")
    subprocess.run([pgbench, "-i", "-I", "dt", url], check=True, capture_output=True)
    command = f"[{pgbench!r}, '-n', '-s1', '-c3', '-t20', '-M{mode}', '-f', 'bench.sql', drivers.URL]"
    (tmp_path / "bench.sql").write_text(
        "BEGIN;\nINSERT INTO pgbench_history (tid) VALUES (:client_id);\nEND;\n"
    )
    done = drill_text(
        config(url, script(f"import subprocess; subprocess.check_call({command})")), tmp_path, "baseline"
    )

    assert done.verdicts() == {"recovered"}, done.stdout
    assert commits(done.history(done.runs()[0])) == [("insert pgbench_history", "OK", "accepted")] * 60


def test_an_application_that_names_the_configured_database_gets_the_runs_own(postgres, tmp_path):
    name = postgres.create(SCHEMA)
    lines = [
        f"db = psycopg.connect(drivers.URL, dbname={name!r}, autocommit=True)",
        "db.execute('DELETE FROM orders')",
    ]
    done = drill_text(config(postgres.url(name), script(*lines)), tmp_path, "baseline")

    assert commits(done.history(done.runs()[0])) == [("delete orders", "OK", "accepted")]
    assert postgres.sql("SELECT count(*) FROM orders", name) == ["1"]


def test_a_table_in_reads_is_left_out_of_commits(url, tmp_path):
    beat = "DELETE FROM public.orders"
    app = script(f"db.execute({beat!r})", f"db.execute('{beat}; TRUNCATE turns')")
    done = drill_text(config(url, app, f'reads = ["orders"]{QUESTION}'), tmp_path, "baseline")

    assert commits(done.history(done.runs()[0])) == [("delete turns", "OK", "accepted")]


def test_a_connection_is_usable_after_an_error_that_is_not_fatal(url, tmp_path):
    (tmp_path / "scenarios").mkdir()
    fault = 'do = "error"\nstatus = 409\ntimes = "always"\nat.sql = "insert refunds"'
    (tmp_path / "scenarios/conflict.toml").write_text(f"version = 1\n[[faults]]\n{fault}")
    (tmp_path / "ways.py").write_text("""
import psycopg
INSERT = "INSERT INTO refunds VALUES (gen_random_uuid())"
def simple(db): db.execute(INSERT)
def extended(db): db.execute(INSERT + " RETURNING %s", [1])
def block(db):
    with db.transaction(): db.execute(INSERT)
def pipeline(db):
    with db.pipeline():
        for sql in ["BEGIN", INSERT, "COMMIT", "DELETE FROM orders WHERE false"]: db.execute(sql)
def synced(db):
    db.execute("BEGIN; " + INSERT)
    db.execute("COMMIT", binary=True)
def copy(db):
    with db.cursor().copy("COPY refunds (id) FROM STDIN") as rows: rows.write_row(["copied"])
def attempt(db):
    refused = 0
    for way in [simple, extended, block, pipeline, synced, copy]:
        try: way(db)
        except psycopg.errors.SerializationFailure: refused += 1
        assert db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    print("refused", refused, "saved", *db.execute("SELECT count(*) FROM refunds").fetchone())
""")
    done = drill_text(config(url, script("import ways; ways.attempt(db)")), tmp_path, "conflict")

    assert done.verdicts() == {"recovered"}, done.stdout
    history = done.history(done.runs("conflict")[0])
    assert commits(history) == [("insert refunds", "40001", "rejected")] * 6
    assert "refused 6 saved 0" in json.dumps(history)


def server_config(url, *arguments):
    start = json.dumps(["python", "-B", str(APPS / "server.py"), "{port}", *arguments])
    app = f'start = {start}\nrun = {{ path = "/", json = {{ id = "{{request}}", text = "{{message}}" }} }}'
    booked = '{ service = "db", sql = "SELECT 1 FROM turns WHERE NOT EXISTS (SELECT FROM refunds)" }'
    return config(url, app, f"{QUESTION}[invariants.booked]\ncheck = {booked}")


def test_a_slow_query_is_waited_for_and_no_start_up_has_a_point(url, tmp_path):
    done = drill_text(server_config(url), tmp_path, "crash-at-commit")

    histories = {run["point"]: done.history(run) for run in done.runs()}
    assert done.verdicts("baseline") == {"recovered"}, done.stdout
    assert [name for name, *_ in commits(histories[""])] == ["insert turns", "insert refunds"]
    restarted = histories["db: insert turns, with kill-app before it"]
    assert [name for name, *_ in commits(restarted)] == ["insert turns", "insert turns", "insert refunds"]


@pytest.mark.long
def test_a_connection_that_is_parked_on_a_lock_lets_the_run_settle(url, tmp_path):
    done = drill_text(server_config(url, "parks"), tmp_path, "baseline")

    assert done.verdicts() == {"recovered"}, done.stdout
    assert "query" in [entry.get("waiting_for") for entry in done.history(done.runs()[0])]


def test_one_commit_serves_several_effects_and_an_update_needs_a_count(url, tmp_path):
    count = """{ service = "db", sql = "SELECT count(*) FROM orders WHERE status = 'refunded'" }"""
    marked = f'effects.marked = {{ service = "db", table = "public.orders", count = {count} }}'
    unmarked = 'effects.ordered = { service = "db", table = "orders", exactly = 0 }'
    done = drill_text(f"{agent_config(url)}{marked}\n{unmarked}", tmp_path, "baseline")

    assert done.verdicts() == {"recovered"}, done.stdout
    points = [entry["point"] for entry in done.history(done.runs()[0]) if entry.get("method") == "COMMIT"]
    assert [point["effects"] for point in points if "effect" in point["roles"]] == [["booked", "marked"]]


def test_rows_from_a_function_are_a_blind_spot(url, tmp_path):
    done = drill_text(agent_config(url, "in_function"), tmp_path, "baseline")

    assert [(spot["kind"], spot["about"]) for spot in done.report["blind_spots"]] == [
        ("unbroken-effect", "booked")
    ]


def test_a_key_on_a_table_is_a_blind_spot_until_a_count_compares_it(url, tmp_path):
    def keyed(order=None):
        sql = f"SELECT count(*) FROM refunds WHERE order_id = '{order}'"
        count = f', count = {{ service = "db", sql = "{sql}" }}' if order else ""
        text = agent_config(url).replace('table = "refunds"', f'table = "refunds", key = ["order_id"]{count}')
        return drill_text(text, tmp_path, "baseline", "commit-ack-lost", "--require", "checked")

    uncounted = keyed()
    assert uncounted.code == 3, uncounted.stdout
    assert [(spot["kind"], spot["about"]) for spot in uncounted.report["blind_spots"]] == [
        ("unchecked-value", "booked")
    ]
    assert "add an invariant" in uncounted.report["blind_spots"][0]["settle"]
    assert keyed("A-1042").code == 0
    (other_order,) = keyed("A-7").runs("baseline")
    assert other_order["reason"] == "effect `booked` was seen 0 of 1 times; check its `count`"


@pytest.mark.parametrize(("order", "checks"), [("A-1042", set()), ("A-7", {"broken-invariant"})])
def test_an_invariant_finds_the_row_that_a_count_leaves_out(url, tmp_path, order, checks):
    app = script(f"db.execute(\"INSERT INTO refunds VALUES ('1', 'A-1042'), ('2', '{order}')\")")
    count = """{ service = "db", sql = "SELECT count(*) FROM refunds WHERE id = '1'" }"""
    wrong = """{ service = "db", sql = "SELECT id FROM refunds WHERE order_id <> 'A-1042'" }"""
    effect = f'effects.booked = {{ service = "db", table = "refunds", count = {count} }}'
    text = config(url, app, f"{QUESTION}{effect}\n[invariants.no-other-order]\ncheck = {wrong}")
    done = drill_text(text, tmp_path, "baseline")

    assert done.checks() == checks
    assert done.verdicts() == {"violated" if checks else "recovered"}, done.stdout


def test_the_application_is_not_blamed_for_the_server_or_for_a_limit(postgres, url, tmp_path):
    def reason(text):
        (run,) = drill_text(text, tmp_path, "baseline").runs()
        assert run["verdict"] == "inconclusive"
        return run["reason"]

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        absent = f"postgresql://nobody@127.0.0.1:{unused.getsockname()[1]}/shop"
        assert "start PostgreSQL there" in reason(config(absent, script()).replace("isolate = true", ""))
    assert "limit of 64 MiB" in reason(config(url, script("db.execute('SELECT %b', [bytes(65 << 20)])")))
    postgres.sql("CREATE ROLE crowded LOGIN PASSWORD 'no-Room-9911' CONNECTION LIMIT 0")
    crowded = f"postgresql://crowded:no-Room-9911@127.0.0.1:{postgres.port}/postgres"
    assert "lower --jobs" in reason(config(crowded, script()).replace("isolate = true", ""))
