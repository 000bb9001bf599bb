"""The request shares a few connections to a database with other requests."""

import asyncio
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from opentelemetry.trace import SpanKind
from stage.actors import thread
from stage.backend import backend, request_for
from stage.scene import Round, incident, staged
from stage.sockets import ANSWER, ask, connect
from stage.tracing import fail, span
from stage.work import Work, compute

Pool = queue.LifoQueue[socket.socket]
Use = Callable[[socket.socket], None]

SIZE = 2


def query(ms: float, connection: socket.socket) -> None:
    ask(connection, request_for(ms))


@contextmanager
def connections() -> Iterator[list[socket.socket]]:
    """Each has been used once, as by a login."""
    with backend("database") as address, ExitStack() as opened:
        made = [opened.enter_context(connect(address)) for _ in range(SIZE)]
        for connection in made:
            query(0, connection)
        yield made


@contextmanager
def borrowed(pool: Pool, timeout: float | None = None) -> Iterator[socket.socket]:
    connection = pool.get(timeout=timeout)
    yield connection
    pool.put(connection)


def look_up(pool: Pool, timeout: float | None = None) -> None:
    try:
        with borrowed(pool, timeout) as connection:
            query(0, connection)
    except queue.Empty:
        fail("no connection came free")


@contextmanager
def pool_with(borrowers: int, use: Use) -> Iterator[Pool]:
    """That many other requests, each on a thread, have taken a connection."""
    pool = Pool()

    def borrow() -> Iterator[None]:
        with span("report"), borrowed(pool) as connection:
            yield
            use(connection)

    with connections() as made, ExitStack() as others:
        for connection in made:
            pool.put(connection)
        for _ in range(borrowers):
            others.enter_context(thread("borrower", borrow))
        yield pool


@incident
def pool_exhausted(faulty: bool) -> Iterator[Work]:
    """A query waits for a connection, since all are out with slow queries. The control has one to spare."""
    with pool_with(SIZE if faulty else SIZE - 1, partial(query, 100)) as pool:
        yield partial(look_up, pool)


@incident
def pool_timeout(faulty: bool) -> Iterator[Work]:
    """The request fails, because no connection comes free within the pool's timeout."""
    with pool_with(SIZE if faulty else SIZE - 1, partial(query, 140)) as pool:
        yield partial(look_up, pool, 0.1)


@incident
def pool_holder_sleeps(faulty: bool) -> Iterator[Work]:
    """The database is quick, but the holders of its connections sleep between two queries."""

    def transact(connection: socket.socket) -> None:
        query(0, connection)
        time.sleep(0.1)
        query(0, connection)

    with pool_with(SIZE if faulty else SIZE - 1, transact) as pool:
        yield partial(look_up, pool)


@incident
def mutex_over_query(faulty: bool) -> Iterator[Work]:
    """Requests take turns for a mutex, and so each gets the same connection while another lies idle."""
    lock = threading.Lock()

    def report() -> Iterator[None]:
        with span("report"), lock, borrowed(pool) as connection:
            yield
            query(100 * faulty, connection)

    def work() -> None:
        with lock:
            look_up(pool)

    with pool_with(0, partial(query, 0)) as pool:
        time.sleep(0.12 * faulty)  # a connection that was used less than the wait's length ago counts as busy
        with thread("holder", report):
            yield work


@staged
def loop_pool_exhausted() -> Iterator[Round]:
    """A coroutine waits for a connection, since all are out with the slow queries of other coroutines."""

    async def request(name: str, pool: asyncio.Queue[socket.socket], ms: float, then: float) -> None:
        loop = asyncio.get_running_loop()
        with span(name):
            connection = await pool.get()
            with span("SELECT", kind=SpanKind.CLIENT):
                await loop.sock_sendall(connection, request_for(ms))
                assert await loop.sock_recv(connection, 4096) == ANSWER
            pool.put_nowait(connection)
            compute(then)

    async def serve(name: str, made: list[socket.socket], borrowers: int) -> None:
        pool: asyncio.Queue[socket.socket] = asyncio.Queue()
        for connection in made:
            connection.setblocking(False)
            pool.put_nowait(connection)
        others = [asyncio.create_task(request("report", pool, 100 + 30 * i, 0)) for i in range(borrowers)]
        await asyncio.sleep(0.01)
        await asyncio.gather(request(name, pool, 4, 8), *others)

    def play(name: str, faulty: bool) -> None:
        with connections() as made:
            asyncio.run(serve(name, made, SIZE if faulty else SIZE - 1))

    yield play
