"""Both ends are prompt, and a packet is lost or held back."""

import socket
from collections.abc import Iterator
from functools import partial

from stage.actors import process
from stage.names import look_up, name_server, resolve_through
from stage.scene import incident
from stage.sockets import (
    ANSWER,
    HEALTHY,
    LOSES_ANSWER,
    LOSES_REQUEST,
    LOSES_SYN,
    REQUEST,
    Address,
    ask,
    call,
    connect,
    counted,
    listen,
    lossy_peer,
    peer,
    peer_behind_queue,
    receive,
    require_own_network,
)
from stage.work import Work, in_turn, nothing


@incident
def dropped_syn(faulty: bool) -> Iterator[Work]:
    """A packet filter drops the first SYN, which is sent again a second later."""
    with lossy_peer(LOSES_SYN, faulty) as address:
        yield partial(call, address)


@incident
def lost_request(faulty: bool) -> Iterator[Work]:
    """The segment with the request is lost."""
    with lossy_peer(LOSES_REQUEST, faulty) as address, connect(address) as client:
        yield partial(ask, client)


@incident
def lost_answer(faulty: bool) -> Iterator[Work]:
    """A local server answers at once, but the segment is lost."""
    with lossy_peer(LOSES_ANSWER, faulty) as address, connect(address) as client:
        yield partial(ask, client)


@incident
def slow_connect(faulty: bool) -> Iterator[Work]:
    """The SYN is not lost, but waits in the queue of a slow link."""
    with peer_behind_queue(faulty) as address:
        yield partial(call, address)


def send_in_two(connection: socket.socket, message: bytes) -> None:
    connection.sendall(message[:10])
    connection.sendall(message[10:])


def exchanges(exchange: Work, faulty: bool) -> Iterator[Work]:
    # A new connection acknowledges at once, until it has seen that there are answers.
    in_turn(exchange, exchange)
    with counted("DelayedACKs", faulty):
        yield partial(in_turn, *[exchange] * 4)


@incident
def nagle(faulty: bool) -> Iterator[Work]:
    """A request's second write is held for the first one's ACK, which the server delays."""
    with peer(nothing) as address, connect(address) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, not faulty)
        yield from exchanges(
            lambda: in_turn(lambda: send_in_two(client, REQUEST), lambda: receive(client)), faulty
        )


def answer_in_two(delay: bool) -> Iterator[Address]:
    with listen(HEALTHY) as listener:
        yield listener.getsockname()
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, not delay)
            while receive(connection):
                send_in_two(connection, ANSWER)


@incident
def nagle_in_peer(faulty: bool) -> Iterator[Work]:
    """The rest of a local server's answer is held for an ACK, which the client delays."""
    with process("peer", answer_in_two, faulty) as address, connect(address) as client:
        yield from exchanges(partial(ask, client), faulty)


@incident
def dns_timeout(faulty: bool) -> Iterator[Work]:
    """The first query gets no reply, so the C library's resolver waits out its timer and asks again."""
    require_own_network()
    resolve_through(HEALTHY)
    with process("name-server", name_server, int(faulty)):
        yield look_up
