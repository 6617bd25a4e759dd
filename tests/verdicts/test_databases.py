"""A database for each run, and SQL in a config."""

import json
import os
import signal
import subprocess

import postgres as server
import pytest
from binary import BINARY, ROOT, drill_text, environment

SCHEMA = "CREATE TABLE notes (id serial, text text); INSERT INTO notes (text) VALUES ('old')"
HOSTILE = "Note this'); DROP TABLE notes; --"


def config(url, more="", app="", isolate=True, table="notes", **env):
    env = {"DATABASE_URL": "{services.db}", "PSQL": str(server.programs() / "psql"), **env}
    return f"""
        version = 1
        [app]
        run = ["python", "{ROOT}/tests/apps/psql_notes.py", "{{message}}"]
        env = {{ {", ".join(f"{name} = {json.dumps(value)}" for name, value in env.items())} }}
        {app}
        [services.db]
        upstream = "{url}"
        isolate = {str(isolate).lower()}
        [tasks.note]
        message = "{HOSTILE}"
        model = [{{ say = "It is noted." }}]
        effects.saved = {{ service = "db", table = {json.dumps(table)} }}
        {more}
    """


def invariant(sql):
    return f'[invariants.books]\ncheck = {{ service = "db", sql = {json.dumps(sql)} }}'


def entries(done, kind):
    return [entry for entry in done.history(done.runs()[0]) if entry["type"] == kind]


@pytest.fixture(scope="module")
def template(postgres):
    return postgres.create(SCHEMA)


def test_runs_go_in_parallel_on_databases_of_their_own(postgres, template, tmp_path):
    before = postgres.databases()
    done = drill_text(config(postgres.url(template)), tmp_path, "baseline", "--repeat", 4, "--jobs", 2)
    assert done.verdicts() == {"recovered"}, done.stdout
    assert "one at a time" not in done.stdout + done.stderr
    for run in done.runs():
        counts = [entry["value"] for entry in done.history(run) if entry["type"] == "count"]
        assert (counts[0], counts[-1]) == (1, 2)
    assert postgres.sql("SELECT text FROM notes", template) == ["old"]
    assert postgres.databases() == before
    assert not any(
        server.PASSWORD.encode() in file.read_bytes() for file in done.out.rglob("*.*") if file.is_file()
    )


def test_without_isolate_the_upstream_is_written_and_kept(postgres, tmp_path):
    template = postgres.create(SCHEMA)
    done = drill_text(
        config(postgres.url(template), isolate=False), tmp_path, "rate-limited", "--repeat", 2, "--jobs", 2
    )
    assert done.verdicts("baseline") == {"recovered"} and "one at a time" in done.stdout + done.stderr
    assert postgres.sql("SELECT text FROM notes", template)[:2] == ["old", HOSTILE]


def held_drill(postgres, template, folder):
    """A drill whose application has written and is waiting, and the name of its database."""
    folder.mkdir()
    os.mkfifo(folder / "pipe")
    (folder / "faultdrill.toml").write_text(config(postgres.url(template), HOLD=str(folder / "pipe")))
    process = subprocess.Popen(
        [BINARY, "run", "baseline"], cwd=folder, env=environment(), stdout=subprocess.DEVNULL
    )
    return process, (folder / "pipe").read_text()


def test_only_leftovers_of_our_own_are_dropped(postgres, template, tmp_path):
    live, in_use = held_drill(postgres, template, tmp_path / "live")
    killed, leftover = held_drill(postgres, template, tmp_path / "killed")
    killed.kill()
    killed.wait()
    alike = {"faultdrill_test", leftover[:-1] + "x", leftover + "_copy"}
    for name in alike:
        postgres.sql(f"CREATE DATABASE {name}")
    # The server ends the sessions of a killed drill a moment later.
    sessions = (
        f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE '{leftover}' = application_name"
    )
    postgres.sql(sessions)
    assert leftover in postgres.databases()

    assert drill_text(config(postgres.url(template)), tmp_path, "baseline").verdicts() == {"recovered"}
    assert postgres.databases() & {leftover, in_use, *alike} == {in_use, *alike}

    live.send_signal(signal.SIGINT)
    live.wait()
    assert in_use not in postgres.databases()


def test_placeholders_are_parameters(postgres, template, tmp_path):
    app = """setup = [
        { service = "db", sql = "CREATE TABLE seen (text text, n int); SELECT 1 + 2", capture.n = '\\d+' },
        { service = "db", sql = "INSERT INTO seen VALUES ({message}, {n}), ('<{message}>', '{n}');" },
    ]"""
    check = invariant("SELECT seen.*, NULL::date FROM seen, notes WHERE notes.text = {message} ORDER BY 1")
    done = drill_text(config(postgres.url(template), check, app), tmp_path, "baseline")
    assert done.checks() == {"broken-invariant"}, done.stdout
    results = [(entry["holds"], entry["output"]) for entry in entries(done, "invariant")]
    assert results == [(True, "no row"), (False, f"<{HOSTILE}>\t3\tNULL\n{HOSTILE}\t3\tNULL\n")]


def test_only_the_first_rows_are_kept(postgres, template, tmp_path):
    check = invariant("SELECT generate_series(1, 1001)")
    done = drill_text(config(postgres.url(template), check), tmp_path, "baseline")
    assert entries(done, "invariant")[0]["output"].split()[-1] == "1000"


def test_a_table_that_the_application_makes_is_counted(postgres, template, tmp_path):
    sql = 'CREATE SCHEMA shop; CREATE TABLE shop."Note" (n int); INSERT INTO shop."Note" VALUES (1), (2)'
    done = drill_text(config(postgres.url(template), table="shop.Note", SQL=sql), tmp_path, "baseline")
    assert done.checks() == {"duplicate-effect"}, done.stdout


def test_the_password_may_come_from_the_environment(postgres, template, tmp_path):
    text = config(postgres.url(template).replace(f":{server.PASSWORD}", ""), app='pass_env = ["PGPASSWORD"]')
    assert "PGPASSWORD" in drill_text(text, tmp_path, "baseline").runs()[0]["reason"]
    assert drill_text(text, tmp_path, "baseline", env={"PGPASSWORD": server.PASSWORD}).verdicts() == {
        "recovered"
    }


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"more": invariant("SELECT nothing FROM notes")}, 'column "nothing" does not exist'),
        ({"table": "note"}, "check its `table`"),
        ({"database": "absent"}, "create it, and load the schema"),
    ],
)
def test_a_mistake_that_only_the_server_knows_is_inconclusive(postgres, template, tmp_path, change, said):
    change = dict(change)
    done = drill_text(config(postgres.url(change.pop("database", template)), **change), tmp_path, "baseline")
    assert done.verdicts() == {"inconclusive"} and said in done.runs()[0]["reason"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("127.0.0.1", "db.example.com", "allow_remote = true"),
        (":1/shop", ":1/shop?host=db.example.com", "would lead past faultdrill"),
        (":1/shop", ":1", "names no database"),
        ("postgresql://", "http://", "`isolate` is only for"),
        ('table = "notes"', 'table = "notes", expect.text = "a"', "only counted"),
        (', table = "notes"', "", "add the `table`"),
        ('service = "db", sql', 'service = "bd", sql', "there is no [services.bd]"),
        ('service = "db", sql', "sql", "a command, a request or SQL"),
    ],
)
def test_a_mistake_in_the_config_names_its_fix(postgres, tmp_path, old, new, said):
    text = config("postgresql://shop@127.0.0.1:1/shop", invariant("SELECT 1"))
    done = drill_text(text.replace(old, new), tmp_path)
    assert done.code == 2 and said in done.stderr
