"""`faultdrill serve` and its control routes."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from http.client import HTTPConnection
from typing import Any, Literal
from urllib.parse import urlsplit

from .binary import find_binary

Claim = Literal["finished", "failed", "cancelled", "pending", "waiting", "unknown"]


class FaultdrillError(Exception):
    """faultdrill refused a request, or did not start."""


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["recovered", "failed-safely", "violated", "inconclusive", "skipped"]
    reason: str | None
    findings: list[dict[str, Any]]
    must_recover: bool = True

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.reason}" if self.reason else self.verdict]
        for finding in self.findings:
            lines.append(f"{finding['check']}: {finding['message']}")
            lines += [f"  #{line['seq']} {line['text']}" for line in finding["evidence"]]
            lines.append(f"  fix: {finding['fix']}")
        return "\n".join(lines)


class Server:
    """One `faultdrill serve`, until `stop()` or the end of its `with` block."""

    def __init__(self, config: str | os.PathLike[str] | None = None) -> None:
        command = [find_binary(), "serve", *(["--config", os.fspath(config)] if config else [])]
        # A file, since a pipe that nobody reads would fill.
        with tempfile.TemporaryFile("w+") as errors:
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True)
            assert self._process.stdout
            url = self._process.stdout.readline().strip().partition("=")[2]
            if not url:
                self.stop()
                errors.seek(0)
                raise FaultdrillError(errors.read())
        self._address = urlsplit(url).netloc

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._process.terminate()
        self._process.communicate()

    def scenarios(self) -> list[str]:
        """The baseline, then each scenario that can be served, less those that stall for ever."""
        listed = json.loads(self._call("GET", "scenarios"))["data"]
        return ["baseline", *(each["name"] for each in listed if not each["stalls"])]

    def drill(self, scenario: str | None = None, **order: Any) -> Drill:
        """`order` holds further fields of `POST /_faultdrill/drills`, such as `task` or `faults`."""
        return Drill(self, **json.loads(self._call("POST", "drills", {"scenario": scenario, **order})))

    def _call(self, method: str, path: str, body: dict[str, Any] | None = None) -> str:
        connection = HTTPConnection(self._address)
        try:
            connection.request(method, f"/_faultdrill/{path}", None if body is None else json.dumps(body))
            reply = connection.getresponse()
            text = reply.read().decode()
        finally:
            connection.close()
        if reply.status >= 400:
            raise FaultdrillError(json.loads(text)["error"]["message"])
        return text


@dataclass(frozen=True)
class Drill:
    """A provider and services of one test's own."""

    _server: Server
    id: str
    scenario: str
    base_url: str
    services: dict[str, str]
    message: str
    state: str
    vendor_env: dict[str, str] = field(default_factory=dict)

    @property
    def env(self) -> dict[str, str]:
        """What points an SDK at this drill and nowhere else."""
        return {
            "OPENAI_BASE_URL": self.base_url,
            "OPENAI_API_BASE": self.base_url,
            "OPENAI_API_KEY": "sk-faultdrill-dummy-key",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
            "LANGSMITH_TRACING_V2": "false",
            **self.vendor_env,
        }

    def claim(self, claim: Claim, output: str | None = None) -> None:
        """States what the application told its user."""
        self._server._call("POST", f"drills/{self.id}/claim", {"claim": claim, "output": output})

    def attempt(self, application: Callable[[], str | None]) -> None:
        """Returning claims `finished`, with what was shown. Raising under a fault claims `unknown`."""
        try:
            output = application()
        except AssertionError:
            raise
        except Exception:
            if self.scenario == "baseline":
                raise
            self.claim("unknown")
        else:
            self.claim("finished", output)

    def history(self) -> list[dict[str, Any]]:
        """The header, then each entry so far."""
        lines = self._server._call("GET", f"drills/{self.id}/history").split("\n")
        return [json.loads(line) for line in lines if line]

    def verdict(self) -> Verdict:
        """Lets the drill settle, and judges it."""
        report = json.loads(self._server._call("GET", f"drills/{self.id}/verdict"))
        must_recover = report.get("must_recover", True)
        return Verdict(report["verdict"], report["reason"], report["findings"], must_recover)

    def delete(self) -> None:
        self._server._call("DELETE", f"drills/{self.id}")
