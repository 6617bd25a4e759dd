"""Configs for the applications in tests/apps/database."""

import json

from binary import ROOT

APPS = ROOT / "tests/apps/database"
SCHEMA = """
CREATE TABLE orders (id text PRIMARY KEY, status text);
CREATE TABLE refunds (id text PRIMARY KEY, order_id text);
CREATE TABLE turns (id text PRIMARY KEY, messages jsonb);
CREATE FUNCTION book(text, text) RETURNS void LANGUAGE sql AS 'INSERT INTO refunds VALUES ($1, $2)';
INSERT INTO orders VALUES ('A-1042', 'paid');
"""
QUESTION = """
[tasks.ask]
message = "Where is my parcel?"
model = [{ say = "It left the depot today." }]
"""


def config(url, app, task=QUESTION):
    return f"""version = 1
[app]
env = {{ DATABASE_URL = "{{services.db}}" }}
{app}
[services.db]
upstream = "{url}"
isolate = true
{task}"""


def agent_config(url, driver="block", *without):
    program = ["node", APPS / "agent.mjs"] if driver == "node" else ["python", "-B", APPS / "agent.py"]
    run = json.dumps([*map(str, program), driver, ",".join(without), "{request}", "{message}"])
    warm = "" if driver == "node" else 'warm = ["psycopg", "urllib.request", "asyncio"]'
    app = f'run = {run}\n{warm}\ndeadline = "20s"\nclaims = {{ failed.exit = 10, unknown.exit = 20 }}'
    task = """
[tasks.refund]
message = "Refund order A-1042."
model = [
  { call = "lookup", args.order_id = "A-1042" },
  { call = "refund", args.order_id = "A-1042" },
  { say = "Refunded A-1042 in full." },
]
effects.booked = { tool = "refund", service = "db", table = "refunds" }
"""
    return config(url, app, task)
