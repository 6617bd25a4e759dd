"""A server that migrates as it starts, may park a connection on a lock, and books in the background."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import drivers
import psycopg
from chat import complete


def execute(*statements):
    with psycopg.connect(drivers.URL, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
        execute("INSERT INTO turns VALUES ('turn', '[]') ON CONFLICT DO NOTHING")
        answer = complete([{"role": "user", "content": message}])["content"]
        late = ["SELECT pg_sleep(0.7)", "INSERT INTO refunds VALUES ('late') ON CONFLICT DO NOTHING"]
        threading.Thread(target=execute, args=late).start()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer.encode())


execute("CREATE TABLE IF NOT EXISTS versions (n int)", "INSERT INTO versions VALUES (1)")
if "parks" in sys.argv:
    leader = psycopg.connect(drivers.URL, autocommit=True)
    leader.execute("SELECT pg_advisory_lock(1)")
    threading.Thread(target=execute, args=["SELECT pg_advisory_lock(1)"], daemon=True).start()
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
