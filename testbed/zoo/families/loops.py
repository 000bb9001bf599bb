"""Requests on asyncio's loop wait for a callback of none of theirs, or for a worker."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from stage.actors import process
from stage.files import syncing
from stage.names import look_up, name_server, resolve_through
from stage.scene import Round, incident, staged
from stage.sockets import HEALTHY, REQUEST, connect, peer, require_own_network
from stage.tracing import span
from stage.work import Work, compute, sleeping

REQUESTS = 3


def interrupted_by(callback: Callable[[bool], Work]) -> Round:
    async def request(name: str, client: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with span(name):
            await loop.sock_sendall(client, REQUEST)
            await loop.sock_recv(client, 4096)

    async def serve(name: str, clients: list[socket.socket], work: Work) -> None:
        asyncio.get_running_loop().call_later(0.015, work)
        await asyncio.gather(*(request(name, client) for client in clients))

    def play(name: str, faulty: bool) -> None:
        with ExitStack() as scene:
            addresses = [scene.enter_context(peer(sleeping(35))) for _ in range(REQUESTS)]
            clients = [scene.enter_context(connect(address)) for address in addresses]
            for client in clients:
                client.setblocking(False)
            asyncio.run(serve(name, clients, callback(faulty)))

    return play


@staged
def loop_asleep() -> Iterator[Round]:
    """A metrics timer sleeps on asyncio's thread, while the answers to three requests lie unread."""
    yield interrupted_by(lambda faulty: sleeping(200 * faulty))


@staged
def loop_in_fsync() -> Iterator[Round]:
    """A timer syncs a file on asyncio's thread, while the answers to three requests lie unread."""
    yield interrupted_by(syncing)


@incident
def loop_awaits_thread(faulty: bool) -> Iterator[Work]:
    """The only request on asyncio's loop awaits a thread that syncs a file."""
    work = syncing(faulty)
    with asyncio.Runner() as runner:
        runner.run(asyncio.to_thread(sleeping(0)))
        yield lambda: runner.run(asyncio.to_thread(work))


@incident
def lookup_in_executor(faulty: bool) -> Iterator[Work]:
    """A coroutine awaits a name, which a thread of the loop's executor asks of a slow name server."""

    def work() -> None:
        runner.run(asyncio.to_thread(look_up))
        compute(20)  # which outweighs a control's hand-offs between the two threads

    require_own_network()
    with process("name-server", name_server, 0, sleeping(100 * faulty)), asyncio.Runner() as runner:
        executor = ThreadPoolExecutor(1, initializer=resolve_through, initargs=(HEALTHY,))
        runner.get_loop().set_default_executor(executor)
        runner.run(asyncio.to_thread(sleeping(0)))
        yield work
