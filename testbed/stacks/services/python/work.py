"""What the routes do inside the process: spin, sleep on a worker pool, and collect garbage."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

from timing import Timing

BALLAST_LISTS = 3_000_000

workers = ThreadPoolExecutor(max_workers=4)
_ballast: list[list[None]] = []


def spin(timing: Timing, ms: int) -> None:
    with timing.measure("work"):
        end = time.monotonic() + ms / 1000
        while time.monotonic() < end:
            pass


def sleep(timing: Timing, ms: int) -> None:
    with timing.measure("work"):
        time.sleep(ms / 1000)


def job(timing: Timing, ms: int, submitted: float) -> None:
    """A job for the workers. submitted is a reading of time.monotonic."""
    timing.add("queue", submitted)
    sleep(timing, ms)


def collect(timing: Timing) -> None:
    with timing.measure("work"):
        gc.collect()


def set_ballast(on: bool) -> None:
    _ballast.clear()
    if on:
        # The collector would otherwise walk the growing heap many times.
        gc.disable()
        _ballast.extend([] for _ in range(BALLAST_LISTS))
        gc.enable()
    # This leaves the ballast in the oldest generation, where no young collection meets it.
    gc.collect()
