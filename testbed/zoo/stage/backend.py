"""A server for many connections at once. Each request says how long its answer takes."""

import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

from stage.actors import process
from stage.sockets import ANSWER, HEALTHY, Address, listen, receive
from stage.work import sleeping


def request_for(ms: float) -> bytes:
    return f"GET /{ms} HTTP/1.1\r\nHost: zoo\r\n\r\n".encode()


def asked_ms(request: bytes) -> float:
    return float(request.split()[1][1:])


def serve(connection: socket.socket) -> None:
    with connection, suppress(ConnectionError):
        while request := receive(connection):
            sleeping(asked_ms(request))()
            connection.sendall(ANSWER)


def serve_each() -> Iterator[Address]:
    """An endless role, with a thread for each connection."""
    with listen(HEALTHY) as listener:
        yield listener.getsockname()
        while True:
            threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()


def backend(name: str) -> AbstractContextManager[Address]:
    return process(name, serve_each, endless=True)
