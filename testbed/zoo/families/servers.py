"""The request waits for a real server."""

import socket
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from stage.actors import process
from stage.backend import backend, request_for
from stage.placement import join
from stage.scene import Round, staged, traced
from stage.servers import Session, nginx, postgres, read_reply, redis, send_command
from stage.sockets import Address, connect, receive
from stage.tracing import fail
from stage.work import Work

# The script rarely reads the clock, so that nearly all its time is spent in the interpreter.
SCRIPT = """
local function now() local t = redis.call('TIME') return t[1] * 1000 + t[2] / 1000 end
local stop = now() + ARGV[1]
while now() < stop do for i = 1, 100000 do end end
return 1
"""


def run_script(address: Address, ms: int) -> Iterator[None]:
    with connect(address) as connection:
        send_command(connection, "EVAL", SCRIPT, "0", str(ms))
        time.sleep(0.01)
        yield
        read_reply(connection)


@staged
def redis_slow_script() -> Iterator[Round]:
    """A GET waits while Redis's one thread runs another client's script."""
    with redis() as address, connect(address) as client:

        def get() -> None:
            send_command(client, "GET", "greeting")
            read_reply(client)

        def scene(faulty: bool) -> Iterator[Work]:
            with process("script-client", run_script, address, 150 * faulty):
                yield get

        get()
        yield traced(scene)


def fetch(connection: socket.socket, ms: float) -> None:
    connection.sendall(request_for(ms))
    assert receive(connection).startswith(b"HTTP/1.1 200")


def keep_fetching(address: Address) -> Iterator[None]:
    with connect(address) as connection:
        fetch(connection, 0)
        yield
        while True:
            fetch(connection, 2)
            time.sleep(0.005)


@staged
def nginx_slow_upstream() -> Iterator[Round]:
    """A call through nginx waits for an upstream that sleeps, while another client's calls pass."""
    with backend("upstream") as upstream, nginx(upstream) as address, connect(address) as client:

        def scene(faulty: bool) -> Iterator[Work]:
            with process("other-client", keep_fetching, address, endless=True):
                yield partial(fetch, client, 100 * faulty)

        fetch(client, 0)
        yield traced(scene)


UPDATE = "UPDATE accounts SET balance = balance + 1"
# This keeps the wait for the lock from ending in a wait for the write-ahead log.
LAZY = "SET synchronous_commit = off"


def dawdle(address: Address, seconds: float) -> Iterator[None]:
    with closing(Session(address)) as session:
        session.execute(f"{LAZY}; BEGIN; {UPDATE}")
        yield
        time.sleep(seconds)
        session.execute("COMMIT")


@staged
def postgres_row_lock() -> Iterator[Round]:
    """An UPDATE waits for a row that a batch job has locked, and the job sleeps inside its transaction."""
    with postgres() as address, closing(Session(address)) as session:

        def scene(faulty: bool) -> Iterator[Work]:
            with process("batch-job", dawdle, address, 0.2 * faulty):
                yield partial(session.execute, UPDATE)

        session.execute(f"CREATE TABLE accounts AS SELECT 0 AS balance; {LAZY}; {UPDATE}")
        yield traced(scene)


@staged
def postgres_lock_timeout() -> Iterator[Round]:
    """An UPDATE fails at its lock_timeout, while a batch job that has locked the row sleeps on."""
    with postgres() as address, closing(Session(address)) as session:

        def update() -> None:
            try:
                session.execute(UPDATE)
            except RuntimeError as error:
                assert "lock timeout" in str(error), error
                fail("lock timeout")

        def scene(faulty: bool) -> Iterator[Work]:
            with process("batch-job", dawdle, address, 0.16 * faulty):
                yield update

        session.execute(f"CREATE TABLE accounts AS SELECT 0 AS balance; {LAZY}; {UPDATE}")
        session.execute("SET lock_timeout = 100")
        yield traced(scene)


@staged
def postgres_wal() -> Iterator[Round]:
    """A COMMIT waits for a megabyte of WAL to reach a throttled disk. The control has none to write."""
    with postgres() as address, closing(Session(address)) as session:

        def scene(faulty: bool) -> Iterator[Work]:
            rows = f"SELECT repeat('x', 1000) FROM generate_series(1, {1200 * faulty})"
            session.execute(f"BEGIN; INSERT INTO events {rows}")
            yield partial(session.execute, "COMMIT")

        session.execute("CREATE TABLE events (body text)")
        join("THROTTLE", session.backend)
        yield traced(scene)
