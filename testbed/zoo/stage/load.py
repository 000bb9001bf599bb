"""Work that has nothing to do with any incident, and must never be blamed for one."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from stage.actors import process
from stage.files import MIB, opened, path
from stage.sockets import Address, ask, connect, peer
from stage.work import compute, nothing


def crunch() -> Iterator[None]:
    yield
    while True:
        compute(3)
        time.sleep(0.009)


def chatter(address: Address) -> Iterator[None]:
    yield
    while True:
        with connect(address) as connection:
            for _ in range(20):
                ask(connection)
                time.sleep(0.004)


def scribble() -> Iterator[None]:
    with opened(path("LOAD_DISK", "metrics.db")) as fd:
        yield
        while True:
            os.pwrite(fd, bytes(MIB // 4), 0)
            os.fdatasync(fd)
            time.sleep(0.05)


@contextmanager
def beside() -> Iterator[None]:
    """A quarter of a CPU that is not watched; loopback calls and synced writes that are."""
    with (
        process("load-cpu", crunch, outside=True, endless=True),
        peer(nothing, "127.0.0.9", "load-server") as address,
        process("load-client", chatter, address, endless=True),
        process("load-disk", scribble, endless=True),
    ):
        yield
