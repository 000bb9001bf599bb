"""The request waits for a disk."""

import mmap
import os
from collections.abc import Iterator
from functools import partial

from stage.files import (
    MIB,
    PAGE,
    flooded,
    journal,
    opened,
    path,
    syncing,
    table,
    unsynced_page,
)
from stage.placement import inside
from stage.scene import incident
from stage.work import Work, computing, in_turn


@incident
def cold_read(faulty: bool) -> Iterator[Work]:
    """A read misses the page cache, on a throttled disk."""
    with table(MIB, cached=not faulty) as fd, inside("THROTTLE"):
        yield lambda: os.pread(fd, MIB, 0)


@incident
def direct_reads(faulty: bool) -> Iterator[Work]:
    """Thousands of reads bypass the cache. None is slow."""
    size = 64 * PAGE if faulty else PAGE  # a fast disk reads one page sooner than Python asks for it
    with (
        table(MIB, cached=True),
        opened(path("DISK", "table.dat"), os.O_DIRECT if faulty else 0) as fd,
        mmap.mmap(-1, size) as aligned,
    ):
        yield lambda: [os.preadv(fd, [aligned], i * size % MIB) for i in range(4000)]


@incident
def slow_fsync(faulty: bool) -> Iterator[Work]:
    """The request syncs what it wrote, on a throttled disk."""
    with opened(path("DISK", "journal.log"), os.O_WRONLY | os.O_TRUNC) as fd:

        def append() -> None:
            os.write(fd, b"x" * MIB)
            if faulty:
                os.fsync(fd)

        with inside("THROTTLE"):
            yield append


@incident
def sync_write(faulty: bool) -> Iterator[Work]:
    """A plain write is a sync, because of how the file was opened."""
    with opened(path("DISK", "wal.log"), os.O_WRONLY | (os.O_DSYNC if faulty else 0)) as fd:
        with inside("THROTTLE"):
            yield lambda: os.write(fd, b"x" * MIB)


def small_commit(faulty: bool, outside: bool) -> Iterator[Work]:
    with unsynced_page() as sync, flooded("SLOW_DISK", faulty, outside):
        yield partial(in_turn, sync, computing(25))  # which outweighs a healthy commit


@incident
def fsync_behind_flood(faulty: bool) -> Iterator[Work]:
    """A sync of one page queues behind a backup's megabytes, which the kernel's flusher submitted."""
    yield from small_commit(faulty, outside=False)


@incident
def fsync_behind_flood_outside(faulty: bool) -> Iterator[Work]:
    """A sync of one page queues behind the writes of an unwatched process."""
    yield from small_commit(faulty, outside=True)


@incident
def fsync_beside_flood(faulty: bool) -> Iterator[Work]:
    """A sync is slow through its own size, while an innocent process floods another disk."""
    work = syncing(faulty)
    with flooded("OTHER_SLOW_DISK", True):
        yield work


@incident
def append_behind_commit(faulty: bool) -> Iterator[Work]:
    """A buffered append must update its inode, whose block is in a journal commit behind a flood."""
    with opened(journal(), os.O_WRONLY | os.O_APPEND) as fd:
        os.write(fd, b"x")  # which puts the inode in the flood's transaction
        with flooded("SLOW_DISK", faulty):
            yield lambda: os.write(fd, b"x" * 100)
