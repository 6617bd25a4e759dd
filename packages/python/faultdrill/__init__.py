"""Drills for a Python test suite. With pytest, ask for the `drill` fixture."""

from .client import Claim, Drill, FaultdrillError, Server, Verdict

__all__ = ["Claim", "Drill", "FaultdrillError", "Server", "Verdict"]
