"""The cpu fault: a counted loop, because reading a CPU clock is a syscall."""

import time


def _spin(count: int) -> int:
    x = 1
    for _ in range(count):
        x = (x * 75 + 74) % 65537
    return x


def _calibrate() -> int:
    """Return the spins in a millisecond of this thread's CPU time."""
    count = 500_000
    _spin(count)  # Lets the interpreter specialise the loop.
    start = time.thread_time_ns()
    _spin(count)
    return count * 1_000_000 // (time.thread_time_ns() - start)


_SPINS_PER_MS = _calibrate()


def burn(ms: int) -> None:
    """Compute in user mode for about `ms` milliseconds of CPU time."""
    _spin(ms * _SPINS_PER_MS)
