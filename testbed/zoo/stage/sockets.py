"""Servers that speak just enough HTTP for any client, and the ways to reach them badly."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stage.actors import process
from stage.work import Work, libc, must, nothing

# A host and port, or the path of a Unix socket.
Address = tuple[str, int] | str

# The rules in fixtures.go give each of these hosts its fault.
HEALTHY = "127.0.0.2"
LOSES_SYN = "127.0.0.3"
LOSES_REQUEST = "127.0.0.4"
LOSES_ANSWER = "127.0.0.5"
FAR = "192.0.2.2"
UNIX = "unix"

REQUEST = b"GET / HTTP/1.1\r\nHost: zoo\r\n\r\n"
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

CLONE_NEWNET = 0x40000000


def require_own_network() -> None:
    if not os.path.samefile("/proc/thread-self/ns/net", os.environ["NEAR_NETWORK"]):
        raise RuntimeError("this incident runs only in the zoo's network namespace")


def listen(host: str, backlog: int = 16) -> socket.socket:
    """For FAR, this moves the calling thread to that host's namespace."""
    if host == UNIX:
        name = os.environ["SCRATCH"] + "/peer.sock"
        with suppress(FileNotFoundError):
            os.unlink(name)
        return socket.create_server(name, family=socket.AF_UNIX, backlog=backlog)
    if host == FAR:
        with open(os.environ["FAR_NETWORK"]) as namespace:
            must(libc.setns(namespace.fileno(), CLONE_NEWNET))
    return socket.create_server((host, 0), backlog=backlog)


def socket_for(address: Address) -> socket.socket:
    return socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET)


def connect(address: Address) -> socket.socket:
    client = socket_for(address)
    client.connect(address)
    return client


def receive(connection: socket.socket) -> bytes:
    """Returns a message, or nothing once the other side has closed."""
    message = b""
    while not message.endswith(b"\r\n\r\n"):
        if not (more := connection.recv(4096)):
            return b""
        message += more
    return message


def ask(connection: socket.socket, request: bytes = REQUEST) -> None:
    connection.sendall(request)
    assert receive(connection) == ANSWER


def call(address: Address) -> None:
    with connect(address) as connection:
        ask(connection)


def answer_all(listener: socket.socket, work: Work) -> None:
    while True:
        with listener.accept()[0] as connection, suppress(ConnectionResetError):
            while receive(connection):
                work()
                connection.sendall(ANSWER)


def answer(host: str, work: Work) -> Iterator[Address]:
    """An endless role: a server that does some work for each request."""
    with listen(host) as listener:
        yield listener.getsockname()
        answer_all(listener, work)


@contextmanager
def peer(work: Work, host: str = HEALTHY, name: str = "peer", outside: bool = False) -> Iterator[Address]:
    with process(name, answer, host, work, outside=outside, endless=True) as address:
        yield address


def counter(name: str) -> int:
    lines = [
        line.split()
        for file in ("snmp", "netstat")
        for line in Path("/proc/net", file).read_text().splitlines()
    ]
    return next(
        int(values[names.index(name)])
        for names, values in zip(lines[::2], lines[1::2], strict=True)
        if name in names
    )


@contextmanager
def counted(name: str, faulty: bool) -> Iterator[None]:
    """Fails unless the kernel's own count confirms the fault."""
    before = counter(name)
    yield
    assert not faulty or counter(name) > before, f"{name} did not rise"


@contextmanager
def lossy_peer(host: str, faulty: bool) -> Iterator[Address]:
    require_own_network()
    with peer(nothing, host if faulty else HEALTHY) as address, counted("RetransSegs", faulty):
        yield address


@contextmanager
def peer_behind_queue(faulty: bool) -> Iterator[Address]:
    """The link to it has a fifth of a second of datagrams to send first."""
    require_own_network()
    with peer(nothing, FAR) as address, socket.socket(type=socket.SOCK_DGRAM) as bulk:
        call(address)  # so that ARP has been done
        resent = counter("TCPSynRetrans")
        for _ in range(16 * faulty):
            bulk.sendto(bytes(1400), address)
        yield address
        assert counter("TCPSynRetrans") == resent
