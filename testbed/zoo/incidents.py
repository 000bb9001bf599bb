"""The incidents of a plain threaded program, traced with the stock SDK.

`incidents.py NAME...` runs each named incident a few times in a span called NAME, and
its healthy twin in a span called "NAME control". The faults that need root are made
by the test, and named in the environment.
"""

import asyncio
import fcntl
import mmap
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

ROUNDS = int(os.environ.get("ROUNDS", "3"))
PAGE = mmap.PAGESIZE
MIB = 1 << 20
DISK = os.environ.get("DISK", "")

Work = Callable[[], object]
# An incident sets the scene, with its fault or without, and yields the span's work.
Incident = Callable[[bool], AbstractContextManager[Work]]
INCIDENTS: dict[str, Incident] = {}


def incident(scene: Callable[[bool], Iterator[Work]]) -> None:
    INCIDENTS[scene.__name__] = contextmanager(scene)


def compute(ms: float) -> None:
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(range(20_000))


@contextmanager
def inside(cgroup: str) -> Iterator[None]:
    """Joins the cgroup that an environment variable names."""

    def join(variable: str) -> None:
        with open(os.environ[variable] + "/cgroup.procs", "w") as members:
            members.write("0")

    join(cgroup)
    yield
    join(cgroup + "_HOME")


@contextmanager
def later(seconds: float, action: Work) -> Iterator[None]:
    timer = threading.Timer(seconds, action)
    timer.start()
    yield
    timer.join()


def data_file(cached: bool) -> int:
    fd = os.open(DISK + "/table.dat", os.O_RDWR | os.O_CREAT)
    os.write(fd, b"x" * MIB)
    os.fsync(fd)
    if not cached:
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    return fd


@incident
def hot_loop(faulty: bool) -> Iterator[Work]:
    yield lambda: compute(60) if faulty else time.sleep(0.02)


@incident
def stat_storm(faulty: bool) -> Iterator[Work]:
    yield lambda: [os.stat(__file__).st_size for _ in range(20_000 if faulty else 20)]


@incident
def slow_syscall(faulty: bool) -> Iterator[Work]:
    yield lambda: [len(os.urandom(MIB // 16)) for _ in range(400 if faulty else 1)]


@incident
def neighbour(faulty: bool) -> Iterator[Work]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    spin = "printf spinner >/proc/$$/comm; echo; while :; do :; done"
    spinners = [subprocess.Popen(["sh", "-c", spin], stdout=subprocess.PIPE) for _ in range(3 * faulty)]
    for spinner in spinners:
        assert spinner.stdout
        spinner.stdout.readline()
    yield lambda: compute(30)
    for spinner in spinners:
        spinner.kill()
        spinner.communicate()
    os.sched_setaffinity(0, allowed)


@incident
def quota(faulty: bool) -> Iterator[Work]:
    with inside("QUOTA") if faulty else nullcontext():
        yield lambda: compute(50)


@incident
def cold_read(faulty: bool) -> Iterator[Work]:
    fd = data_file(cached=not faulty)
    with inside("THROTTLE"):
        yield lambda: os.pread(fd, MIB, 0)
    os.close(fd)


@incident
def direct_reads(faulty: bool) -> Iterator[Work]:
    os.close(data_file(cached=True))
    fd = os.open(DISK + "/table.dat", os.O_RDONLY | (os.O_DIRECT if faulty else 0))
    with mmap.mmap(-1, PAGE) as aligned:
        yield lambda: [os.preadv(fd, [aligned], i % 256 * PAGE) for i in range(4000)]
    os.close(fd)


@incident
def slow_fsync(faulty: bool) -> Iterator[Work]:
    fd = os.open(DISK + "/journal.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)

    def append() -> None:
        os.write(fd, b"x" * MIB)
        if faulty:
            os.fsync(fd)

    with inside("THROTTLE"):
        yield append
    os.close(fd)


@incident
def sync_write(faulty: bool) -> Iterator[Work]:
    fd = os.open(DISK + "/wal.log", os.O_WRONLY | os.O_CREAT | (os.O_DSYNC if faulty else 0))
    with inside("THROTTLE"):
        yield lambda: os.write(fd, b"x" * MIB)
    os.close(fd)


@incident
def major_faults(faulty: bool) -> Iterator[Work]:
    fd = data_file(cached=not faulty)
    with mmap.mmap(fd, MIB) as pages, inside("THROTTLE"):
        yield lambda: sum(pages[i] for i in range(0, MIB, PAGE))
    os.close(fd)


@incident
def minor_faults(faulty: bool) -> Iterator[Work]:
    with mmap.mmap(-1, 192 * MIB, mmap.MAP_PRIVATE) as pages:
        pages.madvise(mmap.MADV_NOHUGEPAGE)

        def touch() -> None:
            for i in range(0, len(pages), PAGE):
                pages[i] = 1

        if not faulty:
            touch()
        yield touch


@incident
def nap(faulty: bool) -> Iterator[Work]:
    yield lambda: time.sleep(0.05 if faulty else 0.001)


@incident
def timed_wait(faulty: bool) -> Iterator[Work]:
    yield lambda: threading.Event().wait(0.05 if faulty else 0.001)


@incident
def mutex(faulty: bool) -> Iterator[Work]:
    lock = threading.Lock()
    lock.acquire()
    with later(0.06 * faulty, lock.release):
        yield lock.acquire


@incident
def gil(faulty: bool) -> Iterator[Work]:
    done = threading.Event()

    def spin() -> None:
        while faulty and not done.is_set():
            pass

    with later(0, spin):
        yield lambda: [select.select([], [], [], 0.0003) for _ in range(20)]
        done.set()


@incident
def file_lock(faulty: bool) -> Iterator[Work]:
    path = os.environ["SCRATCH"] + "/session.lock"
    hold = ["flock", path, "-c", f"echo; sleep {0.08 * faulty}"]
    with subprocess.Popen(hold, stdout=subprocess.PIPE) as holder, open(path, "a") as file:
        assert holder.stdout
        holder.stdout.readline()
        if not faulty:
            holder.wait()
        yield lambda: fcntl.flock(file, fcntl.LOCK_EX)


@incident
def full_pipe(faulty: bool) -> Iterator[Work]:
    with subprocess.Popen(["sh", "-c", "sleep 0.08; exec wc -c >/dev/null"], stdin=subprocess.PIPE) as reader:
        assert reader.stdin
        fd = reader.stdin.fileno()
        yield lambda: os.write(fd, b"x" * (MIB // 4 if faulty else 100))


@contextmanager
def connection(family: socket.AddressFamily) -> Iterator[tuple[socket.socket, socket.socket]]:
    address = ("127.0.0.1", 0) if family == socket.AF_INET else os.environ["SCRATCH"] + "/peer.sock"
    with socket.create_server(address, family=family) as listener, socket.socket(family) as client:
        client.connect(listener.getsockname())
        with listener.accept()[0] as server:
            yield client, server
    if isinstance(address, str):
        os.unlink(address)


@incident
def slow_peer(faulty: bool) -> Iterator[Work]:
    with connection(socket.AF_INET) as (client, server), later(0.06 * faulty, lambda: server.send(b"x")):
        client.settimeout(5)  # which makes it wait in poll
        yield lambda: client.recv(1)


@incident
def slow_unix_peer(faulty: bool) -> Iterator[Work]:
    with connection(socket.AF_UNIX) as (client, server), later(0.06 * faulty, lambda: server.send(b"x")):
        yield lambda: client.recv(1)


@incident
def full_socket(faulty: bool) -> Iterator[Work]:
    payload = b"x" * (MIB if faulty else 100)
    with connection(socket.AF_UNIX) as (client, server):
        with later(0.06, lambda: server.recv(len(payload), socket.MSG_WAITALL)):
            yield lambda: client.sendall(payload)


@incident
def full_socket_polled(faulty: bool) -> Iterator[Work]:
    payload = b"x" * (MIB if faulty else 100)
    with connection(socket.AF_UNIX) as (client, server):
        client.settimeout(5)
        with later(0.06, lambda: server.recv(len(payload), socket.MSG_WAITALL)):
            yield lambda: client.sendall(payload)


@incident
def stalled_connect(faulty: bool) -> Iterator[Work]:
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener, socket.socket() as first:
        if faulty:
            first.connect(listener.getsockname())  # which fills the queue
        with socket.socket() as client:
            client.settimeout(0.08)
            yield lambda: client.connect_ex(listener.getsockname())


@incident
def short_waits(faulty: bool) -> Iterator[Work]:
    """They are as long as a wait for the GIL, but nobody holds it."""
    yield lambda: [threading.Event().wait(0.005) for _ in range(10 * faulty)]


@incident
def call_beside_ticker(faulty: bool) -> Iterator[Work]:
    async def tick() -> None:
        while True:
            await asyncio.sleep(0.01)

    async def call(client: socket.socket) -> None:
        ticker, loop = asyncio.create_task(tick()), asyncio.get_running_loop()
        await loop.sock_sendall(client, b"?")
        await loop.sock_recv(client, 1)
        ticker.cancel()

    with connection(socket.AF_INET) as (client, server), later(0.085 * faulty, lambda: server.send(b"x")):
        client.setblocking(False)
        with asyncio.Runner() as runner:
            runner.get_loop()
            yield lambda: runner.run(call(client))


@incident
def slow_child(faulty: bool) -> Iterator[Work]:
    yield lambda: subprocess.run(["sleep", str(0.06 * faulty)], check=True)


@incident
def stopped(faulty: bool) -> Iterator[Work]:
    pause = f"read _; kill -{signal.SIGSTOP * faulty} $PPID; sleep 0.1; kill -CONT $PPID"
    with subprocess.Popen(["sh", "-c", pause], stdin=subprocess.PIPE) as stopper:
        assert stopper.stdin
        fd = stopper.stdin.fileno()

        def work() -> None:
            os.write(fd, b"\n")
            compute(20)

        yield work


def main(names: list[str]) -> None:
    resource: dict[str, str | int] = {"service.name": "zoo"}
    if not os.environ.get("NO_PID"):
        resource["process.pid"] = os.getpid()
    provider = TracerProvider(resource=Resource.create(resource))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer: trace.Tracer = provider.get_tracer("zoo")
    for name in names:
        for faulty in [True, False] * ROUNDS:
            with (
                INCIDENTS[name](faulty) as work,
                tracer.start_as_current_span(name if faulty else name + " control"),
            ):
                work()
                compute(8)  # so that a control is long enough to be judged
    provider.shutdown()


if __name__ == "__main__":
    main(sys.argv[1:])
