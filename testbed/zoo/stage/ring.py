"""Just enough of io_uring to receive from a socket."""

import ctypes
import mmap
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stage.work import libc

SETUP, ENTER = 425, 426  # on every architecture
OP_RECV = 27
GET_EVENTS = 1
ENTRIES_AT = 0x10000000
# Where struct io_uring_params has the offsets of the submission ring's tail and of the completions.
TAIL_FIELD, COMPLETIONS_FIELD = 44, 100


@contextmanager
def receiver(fd: int) -> Iterator[Callable[[], bytes]]:
    """Yields a receive that may be made once."""
    params, buffer = ctypes.create_string_buffer(120), ctypes.create_string_buffer(4096)
    if (ring := libc.syscall(SETUP, 1, params)) < 0:
        raise OSError(ctypes.get_errno(), "io_uring_setup")
    with mmap.mmap(ring, mmap.PAGESIZE) as rings, mmap.mmap(ring, 64, offset=ENTRIES_AT) as entries:

        def receive() -> bytes:
            struct.pack_into(
                "BBHiQQI", entries, 0, OP_RECV, 0, 0, fd, 0, ctypes.addressof(buffer), len(buffer)
            )
            struct.pack_into("I", rings, struct.unpack_from("I", params, TAIL_FIELD)[0], 1)
            libc.syscall(ENTER, ring, 1, 1, GET_EVENTS, None, None)
            _, received = struct.unpack_from(
                "Qi", rings, struct.unpack_from("I", params, COMPLETIONS_FIELD)[0]
            )
            return buffer.raw[:received]

        yield receive
    os.close(ring)
