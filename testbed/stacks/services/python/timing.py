"""What a handler measures about its own request, for the Server-Timing header."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Timing:
    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def add(self, name: str, began: float) -> None:
        """Adds the time since began, a reading of time.monotonic."""
        self._seconds[name] += time.monotonic() - began

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        """Adds the time that the block takes, whether or not it fails."""
        began = time.monotonic()
        try:
            yield
        finally:
            self.add(name, began)

    def __str__(self) -> str:
        return ", ".join(f"{name};dur={seconds * 1000:.3f}" for name, seconds in self._seconds.items())
