"""The request waits for memory, mostly with no syscall under way."""

import mmap
import os
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from stage.files import MIB, PAGE, flooded, opened, path, settle, start_writeback, table
from stage.memory import untouched
from stage.placement import inside
from stage.scene import incident
from stage.work import Work

# Three times what the cgroup CRAMPED holds.
WORKING_SET = 48 * MIB


@incident
def major_faults(faulty: bool) -> Iterator[Work]:
    """The request reads a mapped file that is not cached, with memory to spare."""
    with table(MIB, cached=not faulty) as fd, mmap.mmap(fd, MIB) as pages, inside("THROTTLE"):
        yield lambda: sum(pages[i] for i in range(0, MIB, PAGE))


@incident
def minor_faults(faulty: bool) -> Iterator[Work]:
    """The request is the first to touch a large allocation."""
    with untouched(192 * MIB) as pages:

        def touch() -> None:
            for i in range(0, len(pages), PAGE):
                pages[i] = 1

        if not faulty:
            touch()
        yield touch


@contextmanager
def counters(size: int) -> Iterator[tuple[int, mmap.mmap]]:
    with opened(path("SLOW_DISK", "counters"), os.O_RDWR | os.O_TRUNC) as fd:
        os.write(fd, bytes(PAGE))
        os.ftruncate(fd, size)
        settle("SLOW_DISK")
        with mmap.mmap(fd, size) as pages:
            yield fd, pages


@incident
def store_under_writeback(faulty: bool) -> Iterator[Work]:
    """One store to a mapped file waits until the disk has written that page."""
    with counters(3 * MIB) as (fd, pages):
        pages.write(b"x" * len(pages))
        if faulty:
            start_writeback(fd)
        yield partial(pages.__setitem__, -1, 1)


@incident
def store_behind_flood(faulty: bool) -> Iterator[Work]:
    """One store to a mapped page of statistics must date its inode, which is in a commit behind a flood."""
    with counters(PAGE) as (fd, pages):
        os.utime(fd)  # which puts the inode in the flood's transaction
        with flooded("SLOW_DISK", faulty):
            yield partial(pages.__setitem__, 0, 1)


@contextmanager
def ahead_of_the_disk() -> Iterator[None]:
    """On a lone CPU, keeps the loop device's worker from finishing each read before the reader can block."""
    policy = os.sched_getscheduler(0)
    if os.cpu_count() == 1:
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, policy, os.sched_param(0))


def thrashing(faulty: bool, fd: int, look_up: Callable[[int], object]) -> Iterator[Work]:
    offsets = random.Random(1).sample(range(0, WORKING_SET, PAGE), 4000)
    with inside("CRAMPED") if faulty else nullcontext(), ahead_of_the_disk():
        for offset in range(0, WORKING_SET, MIB // 8):
            os.pread(fd, MIB // 8, offset)
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)
        yield lambda: [look_up(offset) for offset in offsets]


@incident
def thrashing_map(faulty: bool) -> Iterator[Work]:
    """A mapped index is larger than its cgroup, so each lookup evicts what a later one needs."""
    with table(WORKING_SET, cached=not faulty) as fd, mmap.mmap(fd, WORKING_SET) as pages:
        pages.madvise(mmap.MADV_RANDOM)
        yield from thrashing(faulty, fd, pages.__getitem__)


@incident
def thrashing_reads(faulty: bool) -> Iterator[Work]:
    """The request reads again what it has just read, in a cgroup that cannot keep it cached."""
    with table(WORKING_SET, cached=not faulty) as fd:
        yield from thrashing(faulty, fd, partial(os.pread, fd, 100))
