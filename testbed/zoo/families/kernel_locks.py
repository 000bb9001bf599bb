"""The request waits for a lock that the kernel keeps: a file's, or one of the kernel's own."""

import ctypes
import fcntl
import mmap
import os
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from opentelemetry import trace
from stage.actors import process, thread
from stage.files import MIB, PAGE, journal, opened, path, writes_in_flight
from stage.locks import FileLock, hold_file
from stage.memory import MADV_POPULATE_WRITE, resident, untouched
from stage.placement import CPUS, pinned
from stage.scene import Round, incident, staged, traced
from stage.tracing import span
from stage.work import Work, computing, libc, must, sleeping, until


def locked_file(lock: FileLock, work: Work, outside: bool = False) -> Iterator[Work]:
    name = path("SCRATCH", "session.lock")
    with opened(name) as fd, process("holder", hold_file, name, lock, work, outside=outside):
        yield lambda: lock(fd, fcntl.LOCK_EX)


@incident
def file_lock(faulty: bool) -> Iterator[Work]:
    """Another process sleeps while it holds an flock."""
    yield from locked_file(fcntl.flock, sleeping(100 * faulty))


@incident
def record_lock(faulty: bool) -> Iterator[Work]:
    """Another process computes while it holds a POSIX record lock."""
    yield from locked_file(fcntl.lockf, computing(100 * faulty))


@incident
def file_lock_outside(faulty: bool) -> Iterator[Work]:
    """An unwatched process holds an flock."""
    yield from locked_file(fcntl.flock, sleeping(100 * faulty), outside=True)


@incident
def session_lock(faulty: bool) -> Iterator[Work]:
    """Two requests of one user lock the same session file, and the first keeps it while it sleeps."""
    name = path("SCRATCH", "session.lock")

    def other_request() -> Iterator[str]:
        with span("other request") as current:
            for _ in hold_file(name, fcntl.flock, sleeping(120 * faulty)):
                yield trace.format_trace_id(current.get_span_context().trace_id)

    with opened(name) as fd, thread("other-request", other_request) as trace_id:

        def work() -> None:
            trace.get_current_span().set_attribute("zoo.holder_trace_id", trace_id)
            fcntl.flock(fd, fcntl.LOCK_EX)

        yield work


def map_a_page() -> None:
    mmap.mmap(-1, PAGE, mmap.MAP_PRIVATE).close()


@incident
def mmap_lock(faulty: bool) -> Iterator[Work]:
    """A small mmap waits for the address space's lock, while another thread prefaults a large buffer."""

    def prefault(pages: mmap.mmap) -> Iterator[None]:
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(pages)))
        with pinned(max(CPUS)):
            yield
            time.sleep(0.002)  # until the request needs no more memory of its own
            must(libc.madvise(start, ctypes.c_size_t(len(pages) * faulty), MADV_POPULATE_WRITE))

    def work() -> None:
        time.sleep(0.006)
        map_a_page()

    with untouched(320 * MIB) as pages, pinned(), thread("prefaulter", prefault, pages):
        yield work


def monitor(pid: int) -> Iterator[None]:
    with pinned(max(CPUS)):
        yield
        while True:
            Path(f"/proc/{pid}/smaps_rollup").read_bytes()


@staged
def mmap_lock_monitor() -> Iterator[Round]:
    """A monitor keeps reading a large process's memory use from /proc, under its address space's lock."""

    def work() -> None:
        for _ in range(24):
            map_a_page()
            time.sleep(0.0005)

    def scene(faulty: bool) -> Iterator[Work]:
        with process("monitor", monitor, os.getpid(), endless=True) if faulty else nullcontext(), pinned():
            yield work

    with resident(512 * MIB):
        yield traced(scene)


def write_directly(name: str) -> Iterator[None]:
    with opened(name, os.O_WRONLY | os.O_DIRECT) as fd, mmap.mmap(-1, 3 * MIB) as aligned:
        aligned.write(bytes(len(aligned)))
        yield
        os.write(fd, aligned)


@incident
def inode_lock(faulty: bool) -> Iterator[Work]:
    """A buffered append waits for the file's inode, which a long direct write keeps locked."""
    name = journal()
    with opened(name, os.O_WRONLY | os.O_APPEND) as fd:
        with process("bulk-writer", write_directly, name) if faulty else nullcontext():
            until(lambda: not faulty or writes_in_flight("SLOW_DISK"))
            yield lambda: os.write(fd, b"x" * 100)
