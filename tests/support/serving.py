"""Runs `faultdrill serve` for the length of a test."""

import subprocess
from contextlib import contextmanager

from binary import BINARY, environment

MESSAGE, ANSWER = "Where is my order?", "It left the depot today, and reaches you on Monday."
CONFIG = f'version = 1\n\n[tasks.order]\nmessage = "{MESSAGE}"\nmodel = [{{ say = "{ANSWER}" }}]\n'


@contextmanager
def serving(folder, *arguments, config=CONFIG):
    (folder / "faultdrill.toml").write_text(config)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [BINARY, "serve", *map(str, arguments)], cwd=folder, env=environment(), **pipes
    ) as process:
        try:
            name, _, url = process.stdout.readline().strip().partition("=")
            assert name == "OPENAI_BASE_URL", process.stderr.read()
            yield process, url
        finally:
            process.terminate()
