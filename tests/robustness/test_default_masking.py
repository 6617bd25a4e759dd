"""Secrets that nobody listed are masked by their place or their name, and settings are let through."""

import json

import pytest
from binary import drill_text
from styled_configs import QUESTION

SECRET = "Hunter2-xq81"


def printing(script, app="", before=""):
    run = json.dumps(["sh", "-c", f"{script}; exit 1", "{message}"])
    return f"version = 1\n[app]\nrun = [{before}{{ command = {run} }}]\n{app}\n{QUESTION}"


def everything(drilled):
    files = [file for file in drilled.out.rglob("*") if file.is_file()]
    return drilled.stdout + drilled.stderr + "".join(file.read_text() for file in files)


CAPTURE = """{ command = ["sh", "-c", "echo Hunter2''-xq81"], capture.NAME = '(\\S+)' }, """
CASES = {
    "inherited URL": (printing("echo $DATABASE_URL"), {"DATABASE_URL": f"postgres://shop:{SECRET}@db/shop"}),
    "its password alone": (
        printing("echo $DATABASE_URL | cut -d: -f3 | cut -d@ -f1"),
        {"DATABASE_URL": f"postgres://shop:{SECRET}@db"},
    ),
    "configured URL": (printing("echo $CACHE", f'env.CACHE = "redis://:{SECRET}@cache"'), {}),
    "DSN": (printing("echo $DSN"), {"DSN": f"host=db password={SECRET} user=shop"}),
    "connection string": (printing("echo $DB"), {"DB": f"Server=db;Pwd={SECRET};"}),
    "query": (printing("echo GET /search?api_key=Hunter2''-xq81"), {}),
    "field": (printing("""echo '{"password": "Hunter2''-xq81"}'"""), {}),
    "variable": (printing("echo $MYSQL_PWD"), {"MYSQL_PWD": SECRET}),
    "configured variable": (printing("echo $STRIPE_KEY", f'env.STRIPE_KEY = "{SECRET}"'), {}),
    "user's field": (printing("echo {user.password}", f'[users.ann]\npassword = "{SECRET}"'), {}),
    "captured token": (printing("echo {token}", before=CAPTURE.replace("NAME", "token")), {}),
    "capture for a header": (
        printing(
            "echo {t}",
            'poll = { path = "{provider}/x", headers.Authorization = "Bearer {t}" }',
            CAPTURE.replace("NAME", "t"),
        ),
        {},
    ),
}


@pytest.mark.parametrize(("config", "env"), CASES.values(), ids=CASES)
def test_it_is_masked_everywhere(config, env, tmp_path):
    drilled = drill_text(config, tmp_path, "baseline", env=env)
    assert drilled.code == 3 and "[masked:" in drilled.stdout, drilled.stdout + drilled.stderr
    assert SECRET not in everything(drilled)


def test_ordinary_text_is_not(tmp_path):
    text = 'http://db:5432/a@b {"password": "required", "token": "Hello"}'
    text += " connect(password=self.password) created_at"
    drilled = drill_text(printing(f"echo '{text}'", 'env.SORT_KEY = "created_at"'), tmp_path, "baseline")
    assert text in drilled.stdout


def test_settings_pass_and_a_failed_baseline_lists_what_did_not(tmp_path):
    env = {"TIKTOKEN_CACHE_DIR": "a1", "VALKEY_URL": "b2", "TOKEN_LIMIT": "c3", "PGPASSWORD": SECRET}
    drilled = drill_text(
        printing("echo got $TIKTOKEN_CACHE_DIR $VALKEY_URL $TOKEN_LIMIT $PGPASSWORD."), tmp_path, env=env
    )
    assert (
        "got a1 b2 c3 ." in drilled.stdout and "withheld from the application: PGPASSWORD;" in drilled.stdout
    )
