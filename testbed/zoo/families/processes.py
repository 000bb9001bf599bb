"""The request waits for a timer, a pipe or a child, or is stopped."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from stage.actors import process
from stage.files import MIB, drain, fifo, fill, journal, opened
from stage.locks import behind
from stage.placement import inside
from stage.scene import incident
from stage.work import Work, compute, nothing, sleeping


@incident
def nap(faulty: bool) -> Iterator[Work]:
    """The request sleeps."""
    yield sleeping(60 if faulty else 1)


@incident
def timed_wait(faulty: bool) -> Iterator[Work]:
    """The request waits on a condition that nobody signals, until its timeout."""
    yield lambda: threading.Event().wait(0.06 if faulty else 0.001)


@incident
def short_waits(faulty: bool) -> Iterator[Work]:
    """Timed waits are each as long as a wait for the GIL, but nobody holds it."""
    yield lambda: [threading.Event().wait(0.005) for _ in range(12 * faulty)]


@incident
def full_pipe(faulty: bool) -> Iterator[Work]:
    """The request logs more than a pipe holds, and the reader is asleep."""
    with fifo() as (name, fd), process("log-driver", drain, name, sleeping(100), endless=True):
        yield lambda: os.write(fd, b"x" * (MIB // 4 if faulty else 100))


def produce(name: str, ms: float) -> Iterator[None]:
    with opened(name, os.O_WRONLY) as fd:
        yield
        compute(ms)
        os.write(fd, b"x")


@incident
def empty_pipe(faulty: bool) -> Iterator[Work]:
    """The request reads a pipe whose writer is still computing."""
    with fifo() as (name, fd), process("producer", produce, name, 100 * faulty):
        yield lambda: os.read(fd, 1)


@incident
def blocked_logger(faulty: bool) -> Iterator[Work]:
    """The request waits for the logger's lock, held by a thread whose output nobody is draining."""
    with fifo() as (name, fd):
        fill(fd)
        with process("log-driver", drain, name, sleeping(150), endless=True):
            yield from behind("logger", partial(os.write, fd, b"x" * 8192) if faulty else nothing)


def child(*command: str) -> Work:
    def work() -> None:
        subprocess.run(command, check=True)
        compute(15)  # which outweighs a healthy child

    return work


@incident
def slow_child(faulty: bool) -> Iterator[Work]:
    """The request waits for a child that sleeps."""
    yield child("sleep", str(0.12 * faulty))


@incident
def slow_grandchild(faulty: bool) -> Iterator[Work]:
    """The request waits for a shell, which waits for a child that sleeps."""
    yield child("sh", "-c", f"sleep {0.12 * faulty}; true")


@incident
def syncing_child(faulty: bool) -> Iterator[Work]:
    """The request waits for a child that syncs a file."""
    size = "bs=3M conv=fsync" if faulty else "bs=1"
    yield child("dd", "if=/dev/zero", f"of={journal()}", "count=1", "status=none", *size.split())


def interrupt(cue: str, pause: Work, resume: Work) -> Iterator[None]:
    with opened(cue, os.O_RDONLY) as fd:
        yield
        os.read(fd, 1)
    pause()
    time.sleep(0.15)
    resume()


def interrupted(faulty: bool, pause: Work, resume: Work) -> Iterator[Work]:
    with (
        fifo() as (cue, fd),
        process("supervisor", interrupt, cue, pause, resume) if faulty else nullcontext(),
    ):

        def work() -> None:
            os.write(fd, b"x")
            compute(30)

        yield work


@incident
def stopped(faulty: bool) -> Iterator[Work]:
    """A supervisor stops the process with a signal, and lets it go on later."""
    send = partial(os.kill, os.getpid())
    yield from interrupted(faulty, partial(send, signal.SIGSTOP), partial(send, signal.SIGCONT))


@incident
def frozen(faulty: bool) -> Iterator[Work]:
    """A supervisor freezes the process's cgroup, as pausing a container does."""
    switch, on, off = Path(os.environ["FREEZER"], "freezer.state"), "FROZEN", "THAWED"
    if not switch.exists():
        switch, on, off = switch.with_name("cgroup.freeze"), "1", "0"
    with inside("FREEZER"):
        yield from interrupted(faulty, partial(switch.write_text, on), partial(switch.write_text, off))
