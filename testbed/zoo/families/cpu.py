"""The request computes, or is kept from a CPU."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext

from stage.actors import process
from stage.files import MIB
from stage.memory import resident
from stage.placement import inside, join, pinned, spin
from stage.scene import Round, incident, staged, traced
from stage.work import Work, compute, computing, sleeping


@incident
def hot_loop(faulty: bool) -> Iterator[Work]:
    """The request's own code computes."""
    yield computing(80) if faulty else sleeping(30)


@incident
def stat_storm(faulty: bool) -> Iterator[Work]:
    """Thousands of cheap syscalls."""
    yield lambda: [os.stat(__file__).st_size for _ in range(20_000 if faulty else 20)]


@incident
def slow_syscall(faulty: bool) -> Iterator[Work]:
    """A few hundred syscalls that each compute in the kernel."""
    yield lambda: [len(os.urandom(MIB // 16)) for _ in range(400 if faulty else 1)]


@staged
def slow_fork() -> Iterator[Round]:
    """A process that has grown large forks, and copies its page tables each time. The control spawns."""

    def fork() -> int:
        if (pid := os.fork()) == 0:
            time.sleep(10)  # its exit would compete for the CPU
            os._exit(0)
        return pid

    def spawn() -> int:
        return os.posix_spawnp("sleep", ["sleep", "10"], {})

    def scene(faulty: bool) -> Iterator[Work]:
        children: list[int] = []
        yield lambda: children.extend([fork() for _ in range(12)] if faulty else [spawn()])
        for child in children:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)

    with resident(512 * MIB):
        yield traced(scene)


@incident
def neighbour(faulty: bool) -> Iterator[Work]:
    """Three processes spin on the request's CPU."""
    with ExitStack() as spinners:
        for _ in range(3 * faulty):
            spinners.enter_context(process("spinner", spin, endless=True))
        with pinned():
            yield computing(30)


def hog() -> Iterator[None]:
    join("FAVOURED")
    with pinned():
        yield
        while True:
            os.urandom(MIB)


@incident
def neighbour_outside(faulty: bool) -> Iterator[Work]:
    """An unwatched agent, in a cgroup with a larger share, keeps the request's CPU busy in the kernel."""
    with process("hog", hog, outside=True, endless=True) if faulty else nullcontext(), pinned():
        yield computing(30)


@incident
def quota(faulty: bool) -> Iterator[Work]:
    """The request needs more CPU than its cgroup gets in a period, while the CPUs are idle."""
    with inside("QUOTA") if faulty else nullcontext():
        yield computing(50)


def spend() -> Iterator[None]:
    """Is ready when a period begins, and spends all of that one."""

    def until_throttled() -> None:
        last = time.monotonic()
        while (now := time.monotonic()) - last < 0.1:
            last = now
            compute(0.2)

    join("SHARED_QUOTA")
    until_throttled()
    yield
    until_throttled()


def shared_quota(faulty: bool, outside: bool) -> Iterator[Work]:
    if not faulty:
        yield sleeping(60)
        return
    with inside("SHARED_QUOTA"), process("spender", spend, outside=outside):
        yield sleeping(60)


@incident
def quota_spent_by_sibling(faulty: bool) -> Iterator[Work]:
    """The request wakes from a short sleep to find that another process has spent their cgroup's quota."""
    yield from shared_quota(faulty, outside=False)


@incident
def quota_spent_outside(faulty: bool) -> Iterator[Work]:
    """An unwatched process in the request's cgroup spends the quota."""
    yield from shared_quota(faulty, outside=True)
