"""The holders of locks."""

import fcntl
import threading
from collections.abc import Callable, Iterator
from functools import partial

from stage.actors import thread
from stage.files import opened
from stage.work import Work

# fcntl.flock or fcntl.lockf
FileLock = Callable[[int, int], object]


def take(lock: threading.Lock) -> None:
    with lock:
        pass


def hold(lock: threading.Lock, work: Work) -> Iterator[None]:
    """A role."""
    with lock:
        yield
        work()


def hold_file(name: str, lock: FileLock, work: Work) -> Iterator[None]:
    """A role."""
    with opened(name) as fd:
        lock(fd, fcntl.LOCK_EX)
        yield
        work()
        lock(fd, fcntl.LOCK_UN)


def behind(holder: str, work: Work) -> Iterator[Work]:
    """A scene: the request takes a lock under which a thread of that name does some work."""
    lock = threading.Lock()
    with thread(holder, hold, lock, work):
        yield partial(take, lock)
