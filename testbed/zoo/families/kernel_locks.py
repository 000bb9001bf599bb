"""The request waits for a lock that the kernel keeps: a file's, or one of the kernel's own."""

import ctypes
import fcntl
import mmap
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext, suppress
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


def orders(journal_mode: str) -> closing[sqlite3.Connection]:
    connection = sqlite3.connect(path("SCRATCH", f"{journal_mode}-orders.db"), isolation_level=None)
    connection.executescript(f"PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = OFF")
    connection.execute("CREATE TABLE IF NOT EXISTS orders (total)")
    return closing(connection)


def in_transaction(journal_mode: str, begin: str, work: Work) -> Iterator[None]:
    """A role."""
    with orders(journal_mode) as connection:
        connection.execute(begin)
        yield
        work()
        connection.commit()


@incident
def sqlite_writer(faulty: bool) -> Iterator[Work]:
    """SQLite's busy handler naps, while a migration computes inside its write transaction."""
    begin = "BEGIN IMMEDIATE" if faulty else "BEGIN"
    with (
        process("migration", in_transaction, "delete", begin, computing(120 * faulty)),
        orders("delete") as connection,
    ):
        yield lambda: connection.execute("INSERT INTO orders VALUES (42)")


@incident
def polled_flock(faulty: bool) -> Iterator[Work]:
    """The request opens a file, tries its flock and closes it, every 10 ms. The holder sleeps."""
    name = path("SCRATCH", "session.lock")

    def poll() -> None:
        while True:
            with opened(name) as fd, suppress(BlockingIOError):
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.01)

    with process("holder", hold_file, name, fcntl.flock, sleeping(120)) if faulty else nullcontext():
        yield poll


@incident
def sleep_after_sqlite(faulty: bool) -> Iterator[Work]:
    """The request sleeps after it closes a database. Closing fails to lock it, since it is open elsewhere."""

    def work() -> None:
        connection.close()
        if faulty:
            time.sleep(0.08)

    with process("reader", in_transaction, "wal", "BEGIN", sleeping(120)), orders("wal") as connection:
        yield work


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
