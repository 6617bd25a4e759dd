"""A server that opens no stream, and works when a webhook says `idle`: on_webhooks.py PORT."""

import queue
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from anthropic import Anthropic
from common import result_of, said

beta = Anthropic().beta
answers = queue.Queue()


def attend(session):
    log = {event.id: event for event in beta.sessions.events.list(session)}
    last = [*log.values()][-1]
    if last.type != "session.status_idle":
        return
    if last.stop_reason.type == "requires_action":
        beta.sessions.events.send(
            session, events=[result_of(log[call]) for call in last.stop_reason.event_ids]
        )
    else:
        answers.put(
            " ".join(event.content[0].text for event in log.values() if event.type == "agent.message")
        )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, answer = self.rfile.read(int(self.headers["content-length"])).decode(), ""
        if self.path == "/hook":
            data = beta.webhooks.unwrap(body, headers=dict(self.headers)).data
            if data.type == "session.status_idled":
                attend(data.session_id)
        else:
            beta.sessions.create(agent="agent_saved", environment_id="env_saved", initial_events=said(body))
            answer = answers.get()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer.encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
