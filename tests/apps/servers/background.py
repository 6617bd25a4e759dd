"""A server that starts a background response and waits for its webhook: background.py PORT"""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai import OpenAI

client = OpenAI(_strict_response_validation=True)
job = {"text": "pending", "refusals": 1}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(job["text"].encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/job":
            job["id"] = client.responses.create(model="gpt-5.1", input=body.decode(), background=True).id
        elif job["refusals"]:
            job["refusals"] -= 1
            return self.do_GET(503)
        elif (event := client.webhooks.unwrap(body, dict(self.headers))).data.id == job["id"]:
            job["text"] = f"{event.type}: {client.responses.retrieve(job['id']).output_text}"
        self.do_GET()


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
