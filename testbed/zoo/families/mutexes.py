"""The request waits for another thread of its process."""

import fcntl
import os
import queue
import select
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial

from stage.actors import call_me, process, thread
from stage.files import flooded, opened, path, syncing, unsynced_page
from stage.locks import behind, hold, hold_file, take
from stage.placement import pinned, spin
from stage.scene import Round, incident, staged, traced
from stage.sockets import ask, connect, peer
from stage.tracing import span
from stage.work import Work, compute, in_turn, nothing, sleeping


@incident
def mutex(faulty: bool) -> Iterator[Work]:
    """The holder of a lock sleeps."""
    yield from behind("holder", sleeping(100 * faulty))


@incident
def gil(faulty: bool) -> Iterator[Work]:
    """Each short call lets go of the GIL, and a busy thread keeps it for the whole switch interval."""
    done = threading.Event()

    def keep_busy() -> Iterator[None]:
        yield
        while faulty and not done.is_set():
            pass

    with thread("spinner", keep_busy):
        yield lambda: [select.select([], [], [], 0.0003) for _ in range(20)]
        done.set()


@incident
def mutex_over_fsync(faulty: bool) -> Iterator[Work]:
    """The holder of a lock syncs a file."""
    yield from behind("holder", syncing(faulty))


@incident
def mutex_behind_flood(faulty: bool) -> Iterator[Work]:
    """The holder of a lock syncs one line of its log, behind another process's writes."""
    with unsynced_page() as sync, flooded("SLOW_DISK", faulty):
        yield from behind("holder", sync if faulty else nothing)


@incident
def mutex_holder_preempted(faulty: bool) -> Iterator[Work]:
    """The holder of a lock has little to do, but a low priority on a busy CPU."""

    def humbly() -> None:
        with pinned():
            os.nice(8)
            compute(25)

    with ExitStack() as spinners:
        if faulty:
            spinners.enter_context(process("spinner", spin, endless=True))
        yield from behind("holder", humbly if faulty else nothing)


@incident
def nested_mutexes(faulty: bool) -> Iterator[Work]:
    """The holder of one lock waits for a second, whose holder sleeps."""
    second = threading.Lock()
    with thread("inner", hold, second, sleeping(120 * faulty)):
        yield from behind("outer", partial(take, second) if faulty else nothing)


@incident
def mutex_over_file_lock(faulty: bool) -> Iterator[Work]:
    """The holder of a lock waits for a file lock, which a log rotator keeps while it syncs."""
    name = path("SCRATCH", "session.lock")
    with opened(name) as fd, process("rotator", hold_file, name, fcntl.flock, syncing(faulty)):
        yield from behind("holder", partial(fcntl.flock, fd, fcntl.LOCK_EX) if faulty else nothing)


@incident
def convoy(faulty: bool) -> Iterator[Work]:
    """Six workers are ahead in the queue for a lock. None keeps it for long."""
    lock = threading.Lock()

    def queue_up() -> Iterator[None]:
        yield
        with lock:
            time.sleep(0.025)

    with ExitStack() as workers:
        with lock:
            for i in range(6 * faulty):
                workers.enter_context(thread(f"worker-{i}", queue_up))
            time.sleep(0.005)
        time.sleep(0.005)  # or the request would jump the queue
        yield partial(take, lock)


@incident
def connection_pool(faulty: bool) -> Iterator[Work]:
    """Both of a pool's connections are out, with requests that wait for a slow database."""
    pool: queue.Queue[socket.socket] = queue.Queue()

    def borrow() -> Iterator[None]:
        connection = pool.get()
        yield
        ask(connection)
        pool.put(connection)

    with ExitStack() as scene:
        for _ in range(2):
            address = scene.enter_context(peer(sleeping(150), name="database"))
            pool.put(scene.enter_context(connect(address)))
        for _ in range(2 * faulty):
            scene.enter_context(thread("borrower", borrow))
        yield pool.get


@staged
def lock_over_baseline() -> Iterator[Round]:
    """An operation that always computes for 60 ms also waits for a lock, for about half as long."""

    def scene(faulty: bool) -> Iterator[Work]:
        for wait_for_lock in behind("holder", sleeping(33 * faulty)):
            yield partial(in_turn, wait_for_lock, partial(compute, 52))

    for _ in range(40):
        with span("lock_over_baseline", attributes={"zoo.rehearsal": True}):
            compute(60)
    yield traced(scene)


@incident
def fan_out(faulty: bool) -> Iterator[Work]:
    """The request only waits for two child spans on other threads. One naps; the last to end syncs."""

    def child(name: str, work: Work) -> None:
        with span(name):
            work()

    nap, sync = sleeping(40 * faulty), syncing(faulty)
    with (
        ThreadPoolExecutor(1, initializer=call_me, initargs=("cache",)) as cache,
        ThreadPoolExecutor(1, initializer=call_me, initargs=("store",)) as store,
    ):

        def work() -> None:
            wait(
                [
                    cache.submit(copy_context().run, child, "look up", nap),
                    store.submit(copy_context().run, child, "save", sync),
                ]
            )

        wait([cache.submit(nothing), store.submit(nothing)])  # which starts the threads
        yield work
