"""A PostgreSQL server for the tests, on loopback in a temporary folder.

Run as a program, it installs Debian's where it may, and says so if the tests will be skipped.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from debian import install

USER, PASSWORD = "drill", "scram-Secret-4417"
ADVICE = "the tests that use the `postgres` fixture need PostgreSQL: install it, or put its `initdb` on PATH"


def programs():
    """The folder of `initdb`, `postgres`, `psql` and `pgbench`. Debian keeps it off PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


@dataclass
class Postgres:
    port: int

    def url(self, database="postgres"):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, text, database="postgres"):
        """The rows, as lines with `|` between their values."""
        command = [programs() / "psql", "-qXAt", "-v", "ON_ERROR_STOP=1", self.url(database)]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def create(self, schema=""):
        """Makes a database, and returns its name."""
        name = f"test_{uuid.uuid4().hex}"
        self.sql(f"CREATE DATABASE {name}")
        self.sql(schema, name)
        return name

    def databases(self):
        return set(self.sql("SELECT datname FROM pg_database"))


@contextmanager
def server():
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder, socket.socket() as spare:
        data, password = Path(folder, "data"), Path(folder, "password")
        password.write_text(PASSWORD)
        if owner:
            shutil.chown(folder, owner["user"])
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]

        def run(program, *arguments):
            subprocess.run(
                [programs() / program, "-D", data, *arguments], check=True, stdout=subprocess.DEVNULL, **owner
            )

        run(
            "initdb",
            "-U",
            USER,
            "--pwfile",
            password,
            "--auth=scram-sha-256",
            "-E",
            "UTF8",
            "--locale=C",
            "-N",
        )
        spare.close()
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c max_connections=300"
        run("pg_ctl", "--log", Path(folder, "log"), "--options", options, "start")
        try:
            yield Postgres(port)
        finally:
            run("pg_ctl", "--mode", "immediate", "stop")


if __name__ == "__main__" and not programs() and not install("postgresql"):
    print(f"Skipped: {ADVICE}.", file=sys.stderr)
