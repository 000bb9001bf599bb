"""Files, on the disks that the environment names.

DISK is slow only for the members of the cgroup THROTTLE. SLOW_DISK and OTHER_SLOW_DISK move
16 MiB a second, in one queue for everybody.
"""

import ctypes
import mmap
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from stage.actors import process
from stage.work import Work, libc, must, nothing, until

PAGE = mmap.PAGESIZE
MIB = 1 << 20
SYNC_FILE_RANGE_WRITE = 2


def path(disk: str, name: str) -> str:
    return os.path.join(os.environ[disk], name)


@contextmanager
def opened(name: str, flags: int = os.O_RDWR) -> Iterator[int]:
    fd = os.open(name, flags | os.O_CREAT, 0o600)
    yield fd
    os.close(fd)


@contextmanager
def table(size: int, cached: bool) -> Iterator[int]:
    with opened(path("DISK", "table.dat")) as fd:
        if os.fstat(fd).st_size < size:
            os.write(fd, b"x" * size)
            os.fsync(fd)
        if cached:
            os.pread(fd, size, 0)
        else:
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        yield fd


def settle(disk: str) -> None:
    fd = os.open(os.environ[disk], os.O_RDONLY)
    must(libc.syncfs(fd))
    os.close(fd)


def journal() -> str:
    """Returns an empty file on the slow disk, which has nothing left to write."""
    name = path("SLOW_DISK", "journal.log")
    Path(name).write_bytes(b"")
    settle("SLOW_DISK")
    return name


def commit(name: str, size: int) -> None:
    with opened(name, os.O_WRONLY | os.O_APPEND) as fd:
        os.write(fd, b"x" * size)
        os.fdatasync(fd)


def syncing(faulty: bool) -> Work:
    return partial(commit, journal(), 3 * MIB) if faulty else nothing


@contextmanager
def unsynced_page() -> Iterator[Work]:
    """Yields its sync. It is written beforehand, because in a flood the write itself may stall."""
    with opened(journal()) as fd:
        os.write(fd, b"x" * PAGE)
        yield partial(os.fdatasync, fd)


def start_writeback(fd: int) -> None:
    must(libc.sync_file_range(fd, ctypes.c_int64(0), ctypes.c_int64(0), SYNC_FILE_RANGE_WRITE))


def writes_in_flight(disk: str) -> int:
    device = os.stat(os.environ[disk]).st_dev
    return int(Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/inflight").read_text().split()[1])


def flood(disk: str) -> Iterator[None]:
    """A role. It only dirties the pages: syncfs has the kernel's flusher submit them."""
    with opened(path(disk, "backup.tar")) as fd:
        os.write(fd, b"x" * (5 * MIB))
        yield
        must(libc.syncfs(fd))


@contextmanager
def flooded(disk: str, faulty: bool, outside: bool = False) -> Iterator[None]:
    with process("flooder", flood, disk, outside=outside) if faulty else nullcontext():
        if faulty:
            until(lambda: writes_in_flight(disk) > 1)
            time.sleep(0.04)  # by when the journal's commit has joined the queue
        yield


@contextmanager
def fifo() -> Iterator[tuple[str, int]]:
    """Yields its name, and a descriptor for both of its ends."""
    name = path("SCRATCH", "log.fifo")
    with suppress(FileNotFoundError):
        os.unlink(name)
    os.mkfifo(name)
    with opened(name) as fd:
        yield name, fd


def fill(pipe: int) -> None:
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        while True:
            os.write(pipe, b"x" * PAGE)
    os.set_blocking(pipe, True)


def drain(name: str, first: Work) -> Iterator[None]:
    """A role: the reader of a FIFO, which has something else to do first."""
    with opened(name, os.O_RDONLY) as fd:
        yield
        first()
        while os.read(fd, MIB):
            pass
