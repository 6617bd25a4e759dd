"""A server that lets a second message steer the running turn: steering.py PORT [FLAW]..."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from openai import OpenAI

sessions = OpenAI(_strict_response_validation=True).beta.agents.sessions
agent = {"model": "gpt-5", "tools": [{"type": "function", "name": "refund_order", "parameters": {}}]}
session = sessions.create(agent=agent, environment={"type": "openai_hosted"})
wishes, answered, lock = [], set(), threading.Lock()


def attend(call):
    wanted = next(wish for wish in reversed(wishes) if "cents" in wish)
    fits = str(call.arguments["cents"]) in wanted or "revision" in sys.argv
    if fits:
        httpx2.post(os.environ["PAYMENTS_URL"] + "/refunds", json=call.arguments)
    result = {
        "turn_id": call.turn_id,
        "call_id": call.call_id,
        "success": fits,
        "output": "refunded" if fits else "outdated",
    }
    sessions.events.create(session.id, events=[{"type": "agent.session.input.tool_result", **result}])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        wishes.append(text)
        said = [{"role": "user", "content": [{"type": "input_text", "text": text}]}]
        answers = []
        with sessions.events.stream(session.id) as events:
            sessions.events.create(
                session.id, events=[{"type": "agent.session.input.message", "input": said}]
            )
            for event in events:
                with lock:
                    for call in event.session.required_actions if hasattr(event, "session") else []:
                        if call.call_id not in answered:
                            answered.add(call.call_id)
                            attend(call)
                if event.type == "agent.session.turn.output_text.done":
                    answers.append(event.text)
                elif event.type == "agent.session.idle":
                    break
        self.send_response(200)
        self.end_headers()
        self.wfile.write(" ".join(answers[-1:] if "all-answers" in sys.argv else answers).encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
