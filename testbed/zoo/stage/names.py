"""A name server, and the C library's resolver."""

import ctypes
import socket
import struct
from collections.abc import Iterator

from stage.sockets import HEALTHY, require_own_network
from stage.work import Work, libc, must, nothing


class Resolver(ctypes.Structure):
    """The start of glibc's struct __res_state."""

    _fields_ = (
        ("seconds", ctypes.c_int),
        ("attempts", ctypes.c_int),
        ("options", ctypes.c_ulong),
        ("servers", ctypes.c_int),
        ("first_server", ctypes.c_ubyte * 16),
    )


def resolve_through(host: str) -> None:
    """Points this thread's resolver at one server, whatever resolv.conf says."""
    initialized, recurse = 0x1, 0x40
    must(libc["__res_init"]())
    state = libc["__res_state"]
    state.restype = ctypes.POINTER(Resolver)
    resolver = state().contents
    resolver.seconds, resolver.attempts, resolver.options, resolver.servers = 1, 2, initialized | recurse, 1
    resolver.first_server[:] = (
        struct.pack("=H", socket.AF_INET) + struct.pack("!H", 53) + socket.inet_aton(host) + bytes(8)
    )


def name_server(ignored: int, work: Work = nothing) -> Iterator[None]:
    """A role: it ignores some queries, and answers the next after some work."""
    require_own_network()
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((HEALTHY, 53))
        yield
        for _ in range(ignored):
            server.recv(512)
        query, client = server.recvfrom(512)
        work()
        header = query[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0)
        record = struct.pack("!3HIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(HEALTHY)
        server.sendto(header + query[12:] + record, client)


def look_up() -> None:
    internet, address_record, reply = 1, 1, ctypes.create_string_buffer(512)
    must(libc.res_query(b"db.zoo.test", internet, address_record, reply, len(reply)))
