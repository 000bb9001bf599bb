"""Where a process runs: the cgroups that the environment names, and the CPUs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CPUS = os.sched_getaffinity(0)


def join(cgroup: str, pid: int = 0) -> None:
    Path(os.environ[cgroup], "cgroup.procs").write_text(str(pid))


@contextmanager
def inside(cgroup: str) -> Iterator[None]:
    join(cgroup)
    try:
        yield
    finally:
        join(cgroup + "_HOME")


@contextmanager
def pinned(cpu: int = min(CPUS)) -> Iterator[None]:
    """Keeps the calling thread on one CPU."""
    os.sched_setaffinity(0, {cpu})
    yield
    os.sched_setaffinity(0, CPUS)


def spin() -> Iterator[None]:
    """A role, on the CPU that a pinned thread has."""
    with pinned():
        yield
        while True:
            pass
