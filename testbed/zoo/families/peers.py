"""The network is sound, and the process at the other end is slow."""

import asyncio
import os
import select
import socket
import subprocess
from collections.abc import Iterator
from functools import partial

from stage.actors import process
from stage.backend import backend, request_for
from stage.files import MIB, syncing
from stage.placement import join
from stage.ring import receiver
from stage.scene import incident
from stage.sockets import (
    ANSWER,
    FAR,
    HEALTHY,
    REQUEST,
    UNIX,
    Address,
    answer,
    ask,
    call,
    connect,
    counted,
    listen,
    peer,
    receive,
)
from stage.work import Work, compute, computing, sleeping


def asking(address: Address, timeout: float | None = None) -> Iterator[Work]:
    """With a timeout, Python waits in poll."""
    with connect(address) as client:
        client.settimeout(timeout)
        yield partial(ask, client)


@incident
def slow_peer(faulty: bool) -> Iterator[Work]:
    """A local server sleeps for as long as a retransmission would take."""
    with peer(sleeping(200 * faulty)) as address:
        yield from asking(address, timeout=5)


@incident
def busy_peer(faulty: bool) -> Iterator[Work]:
    """A local server computes its answer."""
    with peer(computing(100 * faulty)) as address:
        yield from asking(address)


@incident
def slow_unix_peer(faulty: bool) -> Iterator[Work]:
    """A server on a Unix socket sleeps."""
    with peer(sleeping(100 * faulty), UNIX) as address:
        yield from asking(address)


@incident
def peer_outside(faulty: bool) -> Iterator[Work]:
    """A local server that nobody watches is slow."""
    with peer(sleeping(100 * faulty), outside=True) as address:
        yield from asking(address)


@incident
def peer_in_another_network(faulty: bool) -> Iterator[Work]:
    """A server computes in another network namespace, as a container's does."""
    with peer(computing(100 * faulty), FAR) as address:
        yield from asking(address)


@incident
def n_plus_one(faulty: bool) -> Iterator[Work]:
    """The request makes a quick query for each of 60 rows. The control fetches them all in one."""

    def work() -> None:
        for _ in range(60 if faulty else 1):
            ask(client, request_for(1))

    with backend("database") as address, connect(address) as client:
        yield work


def answer_under_quota(work: Work) -> Iterator[Address]:
    """Not for a control: the last server's exit may have left the quota in debt."""
    join("QUOTA")
    yield from answer(HEALTHY, work)


@incident
def throttled_peer(faulty: bool) -> Iterator[Work]:
    """A local server runs out of its CPU quota."""
    throttled = process("peer", answer_under_quota, computing(65), endless=True)
    with throttled if faulty else peer(computing(0)) as address:
        yield from asking(address)


@incident
def peer_of_peer(faulty: bool) -> Iterator[Work]:
    """A gateway waits for a back end, which syncs a file."""
    with peer(syncing(faulty), name="backend") as back, peer(partial(call, back), name="gateway") as front:
        yield from asking(front)


@incident
def call_beside_ticker(faulty: bool) -> Iterator[Work]:
    """An asyncio call waits for a slow server, while a timer keeps waking the loop."""

    async def tick() -> None:
        while True:
            await asyncio.sleep(0.01)

    async def request(client: socket.socket) -> None:
        ticker, loop = asyncio.create_task(tick()), asyncio.get_running_loop()
        await loop.sock_sendall(client, REQUEST)
        await loop.sock_recv(client, 4096)
        ticker.cancel()

    with peer(sleeping(105 * faulty)) as address, connect(address) as client, asyncio.Runner() as runner:
        client.setblocking(False)
        runner.get_loop()
        yield lambda: runner.run(request(client))


@incident
def call_among_others(faulty: bool) -> Iterator[Work]:
    """The caller polls its socket and an eventfd, with short timeouts, while a local server computes."""

    def work() -> None:
        client.sendall(REQUEST)
        while not select.select([client.fileno(), wake_up], [], [], 0.03)[0]:
            pass
        assert receive(client) == ANSWER

    wake_up = os.eventfd(0)
    with peer(computing(100 * faulty)) as address, connect(address) as client:
        yield work
    os.close(wake_up)


@incident
def call_by_curl(faulty: bool) -> Iterator[Work]:
    """A child, curl, waits for a local server that sleeps."""

    def work() -> None:
        subprocess.run(
            ["curl", "--silent", "--noproxy", "*", f"http://{address[0]}:{address[1]}/"], check=True
        )
        compute(30)  # which outweighs the start of curl

    with peer(sleeping(200 * faulty)) as address:
        yield work


@incident
def call_by_io_uring(faulty: bool) -> Iterator[Work]:
    """The caller waits in io_uring, which the kernel counts as I/O, while a local server computes."""

    def work() -> None:
        client.sendall(REQUEST)
        assert by_ring() == ANSWER

    with (
        peer(computing(100 * faulty)) as address,
        connect(address) as client,
        receiver(client.fileno()) as by_ring,
    ):
        yield work


def read_late(host: str, first: Work) -> Iterator[Address]:
    with listen(host) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, MIB // 8)
        yield listener.getsockname()
        with listener.accept()[0] as connection:
            connection.sendall(b"!")
            first()
            while connection.recv(MIB):
                pass


def upload(faulty: bool, host: str, first: Work, timeout: float | None = None) -> Iterator[Work]:
    payload = b"x" * (MIB if faulty else 100)
    with process("reader", read_late, host, first) as address, connect(address) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MIB // 8)
        client.settimeout(timeout)
        client.recv(1)
        yield lambda: client.sendall(payload)


@incident
def full_socket(faulty: bool) -> Iterator[Work]:
    """A send blocks on a Unix socket whose reader is asleep."""
    yield from upload(faulty, UNIX, sleeping(100 * faulty))


@incident
def full_socket_polled(faulty: bool) -> Iterator[Work]:
    """The sender polls for room in a Unix socket whose reader is asleep."""
    yield from upload(faulty, UNIX, sleeping(100 * faulty), timeout=5)


@incident
def zero_window(faulty: bool) -> Iterator[Work]:
    """A TCP receiver closes its window, because its reader is computing."""
    with counted("TCPToZeroWindowAdv", faulty):
        yield from upload(faulty, HEALTHY, computing(120 * faulty))
