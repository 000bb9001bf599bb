"""The server is slow to accept, so the time is lost before any span of its own begins."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from opentelemetry import propagate, trace
from stage import tracing
from stage.actors import process
from stage.scene import incident
from stage.sockets import (
    ANSWER,
    HEALTHY,
    UNIX,
    Address,
    answer_all,
    ask,
    call,
    connect,
    counted,
    listen,
    receive,
    socket_for,
)
from stage.work import Work, compute, nothing, sleeping


def accept_late(host: str, first: Work) -> Iterator[Address]:
    with listen(host, backlog=0) as listener:
        yield listener.getsockname()
        with listener.accept()[0] as connection:
            receive(connection)
            connection.sendall(ANSWER)
        first()
        answer_all(listener, nothing)


@contextmanager
def full_queue(host: str, ms: float) -> Iterator[Address]:
    """A server that has been at work pauses for that long, with no room for another connection."""
    with process("listener", accept_late, host, sleeping(ms), endless=True) as address:
        call(address)
        if ms:
            connect(address).close()
        yield address


@incident
def accept_overflow(faulty: bool) -> Iterator[Work]:
    """A full accept queue drops the SYN, which is sent again a second later."""
    with full_queue(HEALTHY, 600 * faulty) as address, counted("ListenOverflows", faulty):
        yield partial(call, address)


@incident
def stalled_connect(faulty: bool) -> Iterator[Work]:
    """A full accept queue drops the SYN, and the client gives up before it would send another."""
    with full_queue(HEALTHY, 5000 * faulty) as address, socket_for(address) as client:
        client.settimeout(0.12)
        with counted("ListenOverflows", faulty):
            yield lambda: client.connect_ex(address)


@incident
def unix_accept_overflow(faulty: bool) -> Iterator[Work]:
    """A connect to a Unix socket blocks until its sleeping listener makes room."""
    with full_queue(UNIX, 120 * faulty) as address:
        yield partial(call, address)


def serve_traced(ms: float) -> Iterator[Address]:
    with tracing.started("listener"), listen(HEALTHY) as listener:
        yield listener.getsockname()
        compute(ms)
        connection, (host, port) = listener.accept()
        with connection:
            headers = dict(line.split(": ") for line in receive(connection).decode().splitlines()[1:-1])
            client = {"network.peer.address": host, "network.peer.port": port}
            with tracing.span("GET", propagate.extract(headers), trace.SpanKind.SERVER, client):
                compute(6)
                connection.sendall(ANSWER)
            receive(connection)  # so that the export comes after the client's span


@incident
def late_accept(faulty: bool) -> Iterator[Work]:
    """The connection is made at once, and lies in the accept queue while the server computes."""
    with process("listener", serve_traced, 150 * faulty) as address, socket_for(address) as client:

        def work() -> None:
            headers = {"Host": "zoo"}
            propagate.inject(headers)
            lines = ["GET / HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
            client.connect(address)
            ask(client, "\r\n".join(lines).encode())

        yield work
