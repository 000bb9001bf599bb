"""The other threads and processes of an incident.

Each plays a role: a generator that gets ready, yields once to let the incident go on, and then
does its harm. Each has a name of its own, by which a verdict can be checked.

The processes are forked by a spawner, and not by the victim, so that they share no descriptor,
page or cgroup with it. One spawner is a descendant of the victim's. The test starts another beside
`underspan run`, for the culprits that nobody watches.
"""

import os
import select
import signal
import socket
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection
from typing import NoReturn, TypeVar, TypeVarTuple

from stage.work import libc, must

Arguments = TypeVarTuple("Arguments")
Ready = TypeVar("Ready")

PR_SET_PDEATHSIG = 1
PR_SET_NAME = 15


def call_me(name: str) -> None:
    must(libc.prctl(PR_SET_NAME, name.encode()))


def end_with_parent(how: signal.Signals = signal.SIGKILL) -> None:
    must(libc.prctl(PR_SET_PDEATHSIG, int(how)))


@contextmanager
def thread(name: str, role: Callable[[*Arguments], Iterator[Ready]], *args: *Arguments) -> Iterator[Ready]:
    """Yields what the role yields, and then waits for it to finish."""
    ready: Future[Ready] = Future()
    done: Future[None] = Future()

    def play() -> None:
        call_me(name)
        try:
            for value in role(*args):
                ready.set_result(value)
            done.set_result(None)
        except Exception as error:
            (done if ready.done() else ready).set_exception(error)

    threading.Thread(target=play, daemon=True).start()
    yield ready.result()
    done.result()


@contextmanager
def process(
    name: str,
    role: Callable[[*Arguments], Iterator[Ready]],
    *args: *Arguments,
    outside: bool = False,
    endless: bool = False,
) -> Iterator[Ready]:
    """Yields what the role yields, and then waits for it to finish, unless it is endless."""
    with Client(os.environ["OUTSIDE" if outside else "INSIDE"]) as line:
        line.send((name, role, args))
        actor = os.pidfd_open(line.recv())
        try:
            yield line.recv()
            if not endless or line.poll():
                line.recv()  # fails if the actor did
        finally:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(actor, signal.SIGKILL)
            select.select([actor], [], [])
            os.close(actor)


def act(line: Connection) -> NoReturn:
    try:
        end_with_parent()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        name, role, args = line.recv()
        call_me(name)
        line.send(os.getpid())
        for value in role(*args):
            line.send(value)
        line.send(None)
        line.poll(None)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def serve(listener: socket.socket) -> NoReturn:
    call_me("spawner")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with Connection(listener.accept()[0].detach()) as line:
            if os.fork() == 0:
                listener.close()
                act(line)


def serve_outside() -> NoReturn:
    listener = socket.create_server(os.environ["OUTSIDE"], family=socket.AF_UNIX)
    print("ready", flush=True)
    serve(listener)


@contextmanager
def spawner() -> Iterator[None]:
    """Starts the watched one. No thread may have been started yet."""
    # Whoever can reach the socket can run code, so its directory is private.
    with tempfile.TemporaryDirectory() as private:
        os.environ["INSIDE"] = private + "/spawner"
        with socket.create_server(os.environ["INSIDE"], family=socket.AF_UNIX) as listener:
            if (pid := os.fork()) == 0:
                end_with_parent()
                serve(listener)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
