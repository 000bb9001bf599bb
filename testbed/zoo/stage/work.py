"""Ways to spend time. Those that are returned can be sent to another process."""

import ctypes
import os
import time
from collections.abc import Callable
from functools import partial

Work = Callable[[], object]

# Its calls let go of the GIL.
libc = ctypes.CDLL(None, use_errno=True)


def must(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def nothing() -> None:
    pass


def compute(ms: float) -> None:
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(range(20_000))


def computing(ms: float) -> Work:
    return partial(compute, ms)


def sleeping(ms: float) -> Work:
    return partial(time.sleep, ms / 1000) if ms else nothing


def in_turn(*works: Work) -> None:
    for work in works:
        work()


def until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError("the scene was never set")
        time.sleep(0.001)
