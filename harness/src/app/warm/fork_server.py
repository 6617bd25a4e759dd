"""Imports libraries once, then forks a process for each command. Runs in the application's Python.

Standard input is a socket to faultdrill. This side writes a JSON line there once it is ready, and
whenever it finds that a forked process could differ from a cold one. Each command arrives as three
descriptors: a socket that carries the command in and its process id and exit status out, then
standard output and standard error. A message with none asks it to import more: those parts of its
libraries that the forks so far have imported for themselves.
"""

from __future__ import annotations

import sys

# A script's folder comes first in the search, and it must not shadow what this file imports.
SEARCHES_SCRIPT_FOLDER = sys.path[:1] == [""]
if SEARCHES_SCRIPT_FOLDER:
    del sys.path[0]
BORN_WITH = set(sys.modules)

import atexit  # noqa: E402
import builtins  # noqa: E402
import ctypes  # noqa: E402
import gc  # noqa: E402
import importlib  # noqa: E402
import importlib.machinery  # noqa: E402
import io  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import resource  # noqa: E402
import runpy  # noqa: E402
import select  # noqa: E402
import signal  # noqa: E402
import socket  # noqa: E402
import tempfile  # noqa: E402
import threading  # noqa: E402
import time  # noqa: E402
import types  # noqa: E402
from contextlib import suppress  # noqa: E402
from typing import Any, NoReturn  # noqa: E402

MARKER = b"FAULTDRILL_PROCESS"
RLIMIT_LOCKS = 10
LIBC = ctypes.CDLL(None)
LIBC.getenv.restype = ctypes.c_void_p

control = socket.socket(fileno=os.dup(0))
# Each variable that a library read while it was imported, with the value that it saw.
seen: dict[str, str | None] = {}
# Forks append the names of the modules that they import.
wanted_modules = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
tempfile.tempdir = None


def tell(**message: object) -> None:
    control.sendall(json.dumps(message).encode() + b"\n")


def count_entries(folder: str) -> int:
    return len(os.listdir(folder)) if os.path.isdir(folder) else 0


def in_use(listed: list[tuple[str, Any]]) -> list[str]:
    """The names whose value a library has kept. HTTP clients keep their proxies in another form."""
    if listed:
        gc.collect()
    # The first value is one that nobody has kept.
    (_, unkept), *counts = [(each[0], sys.getrefcount(each[1])) for each in [("", object()), *listed]]
    return [name for name, count in counts if count > unkept or name.lower().endswith("_proxy")]


def preload(modules: list[str], optional: bool) -> None:
    """Imports `modules`, and tells whether a fork is still as good as a fresh process."""
    environment: Any = type(os.environ)
    look_up, files, before = environment.__getitem__, count_entries("/dev/fd"), dict(os.environ)
    # The variables that were asked for by name, and the values that were read in a pass over all of them.
    asked: list[tuple[str, Any]] = []
    listed: list[tuple[str, Any]] = []

    def watched(self: Any, name: str | bytes) -> Any:
        reader = sys._getframe(2).f_globals.get("__name__")
        # These only make copies, which `become` makes anew. azure-core imports the first.
        if reader == "wsgiref.handlers" or (reader, name) == ("openai", "AZURE_OPENAI_ENDPOINT"):
            return look_up(self, name)
        asked.append((os.fsdecode(name), None))
        value = look_up(self, name)
        asked[-1] = (os.fsdecode(name), value)
        if [each for each, _ in asked[-len(self) :]] == list(os.environ):
            listed.extend(asked[-len(self) :])
            del asked[-len(self) :]
        return value

    for module in modules:
        environment.__getitem__ = watched
        try:
            importlib.import_module(module)
        except BaseException as error:
            if not optional:
                return tell(unsafe=f"`import {module}` fails with {type(error).__name__}: {error}")
        finally:
            environment.__getitem__ = look_up
        if max(threading.active_count(), count_entries("/proc/self/task")) > 1:
            return tell(unsafe=f"importing {module} starts a thread, which a fork would not have")
        if count_entries("/dev/fd") > files:
            return tell(unsafe=f"importing {module} leaves a file or socket open, which all runs would share")
    for name in [each for each, _ in asked] + in_use(listed):
        seen.setdefault(name, before.get(name))
    # Otherwise the garbage collector would write to every page that the forks share.
    gc.freeze()
    tell(read=list(seen))


class Wisher:
    """A finder that finds nothing, and notes which parts of the preloaded libraries are asked for."""

    def __init__(self, preloaded: set[str]) -> None:
        self.preloaded = preloaded

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        # Only real imports count, not a lookup such as the one that `-m` makes.
        importing = sys._getframe(2).f_code.co_name == "_find_and_load_unlocked"
        if importing and name.partition(".")[0] in self.preloaded:
            with suppress(OSError):
                wanted_modules.write(name.encode() + b"\n")


def serve() -> tuple[socket.socket, list[int]]:
    """Forks for each command and reports each exit. Returns only in a forked process."""
    exits, bell = socket.socketpair()
    bell.setblocking(False)
    handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(bell.fileno())
    children: dict[int, socket.socket] = {}
    while True:
        ready = select.select([control, exits], [], [])[0]
        if exits in ready:
            exits.recv(4096)
            while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with suppress(OSError, KeyError), children.pop(ended[0]) as line:
                    line.sendall(b"%d\n" % ended[1])
        if control in ready:
            message, descriptors, *_ = socket.recv_fds(control, 1, 3)
            if not message:
                os._exit(0)
            if not descriptors:
                wanted_modules.seek(0)
                preload(list(dict.fromkeys(wanted_modules.read().decode().split())), optional=True)
                continue
            line, outputs = socket.socket(fileno=descriptors[0]), descriptors[1:]
            if child := os.fork():
                children[child] = line
                for output in outputs:
                    os.close(output)
                continue
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, handler)
            for inherited in [exits, bell, *children.values()]:
                inherited.close()
            return line, outputs


def become(line: socket.socket, outputs: list[int], preset: dict[bytes, bytes]) -> list[str]:
    """Takes on a command's group, output, folder and environment, and returns its arguments."""
    os.setpgid(0, 0)
    with line, line.makefile("rb") as request:
        folder, marker, count, *rest = request.read().split(b"\0")
        # Overwrites the mark that /proc shows, so that this process is recognised as part of its run.
        ctypes.memmove(LIBC.getenv(MARKER), marker, len(marker))
        if sys.platform == "linux":
            with suppress(ValueError, OSError, OverflowError):
                resource.setrlimit(RLIMIT_LOCKS, (int(marker), resource.RLIM_INFINITY))
        line.sendall(b"%d\n" % os.getpid())
    for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    variables = dict(variable.split(b"=", 1) for variable in rest[int(count) :])
    variables.update({**preset, MARKER: marker})
    for name in set(os.environb) - set(variables):
        del os.environb[name]
    os.environb.update({name: value for name, value in variables.items() if os.environb.get(name) != value})
    time.tzset()
    if hasattr(LIBC, "faultdrill_attach_clock"):
        LIBC.faultdrill_attach_clock()
    if handlers := sys.modules.get("wsgiref.handlers"):
        handlers.BaseHandler.os_environ = handlers.read_environ()
    if "openai" in sys.modules:
        vars(sys.modules["openai"])["azure_endpoint"] = os.environ.get("AZURE_OPENAI_ENDPOINT")
    # Python reseeds its own generator in a fork, and NumPy does not.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    return [os.fsdecode(argument) for argument in rest[: int(count)]]


def watch_changes() -> None:
    """An application may set a variable, as from a .env file, for a library to read on import."""
    put = os.putenv

    def watched(name: Any, value: Any) -> None:
        text = os.fsdecode(name)
        if text in seen and seen[text] != os.fsdecode(value):
            cause = f"the application sets {text}, which a library reads when it is imported"
            tell(unsafe=f"{cause}; give it the same value in [app] env")
        put(name, value)

    os.putenv = watched


def search_first(folder: str, preloaded: set[str]) -> None:
    if not SEARCHES_SCRIPT_FOLDER:
        return
    sys.path.insert(0, folder)
    for entry in os.listdir(folder or "."):
        name = entry.removesuffix(".py")
        is_module = name != entry or os.path.exists(os.path.join(folder, entry, "__init__.py"))
        if name in preloaded and name not in BORN_WITH and is_module:
            tell(unsafe=f"the application's own {entry} has the name of a module that is preloaded")


def execute(arguments: list[str], preloaded: set[str]) -> None:
    """Does what `python` does with these arguments."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    if arguments[0] == "-m":
        sys.argv = ["-m", *arguments[2:]]
        search_first(os.getcwd(), preloaded)
        vars(runpy)["_run_module_as_main"](arguments[1])
        return
    sys.argv = arguments
    path = os.path.abspath(arguments[0])
    search_first(os.path.dirname(os.path.realpath(path)), preloaded)
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader)
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def exit_code(arguments: list[str], preloaded: set[str]) -> int:
    """Negative for a signal."""
    try:
        execute(arguments, preloaded)
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return (ending.code or 0) & 0xFF
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def finish(code: int, preloaded: set[str]) -> NoReturn:
    """Exits as Python does, but does not finalise the libraries, which takes longer than a run."""
    with suppress(BaseException):
        vars(threading)["_shutdown"]()
    atexit._run_exitfuncs()
    for name in ["__main__", *(sys.modules.keys() - preloaded)]:
        del sys.modules[name]
    for file in [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]:
        with suppress(Exception):
            file.flush()
    gc.collect()
    for file in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            file.flush()  # type: ignore[union-attr]
    LIBC.fflush(None)
    if code < 0:
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def main() -> None:
    if not hasattr(socket, "recv_fds"):
        return tell(unsafe="it needs Python 3.9 or newer")
    before = dict(os.environb)
    preload(sys.argv[1:], optional=False)
    line, outputs = serve()
    preset = {name: value for name, value in os.environb.items() if before.get(name) != value}
    preloaded = set(sys.modules)
    arguments = become(line, outputs, preset)
    sys.meta_path.insert(0, Wisher(preloaded))
    watch_changes()
    finish(exit_code(arguments, preloaded), preloaded)


# The application gets the name `__main__`, and these globals must outlive that.
server = sys.modules["__main__"]
main()
