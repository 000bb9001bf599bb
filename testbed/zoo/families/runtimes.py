"""The request is in a Go, Node or Java program, which makes its own spans, or meets Python's own runtime.

The programs are in testbed/services. Each reads lines of a span's name, an action and its argument,
with tabs between, and prints a line when it has done one.
"""

import gc
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from stage.actors import process
from stage.files import drain, fifo, fill, journal, path
from stage.scene import Round, incident, staged
from stage.sockets import LOSES_ANSWER, LOSES_REQUEST, LOSES_SYN, Address, lossy_peer, peer, peer_behind_queue
from stage.work import Work, computing, sleeping

Tell = Callable[[str, str, object], None]
Server = Callable[[bool], AbstractContextManager[Address]]


@contextmanager
def program(runtime: str, **env: str) -> Iterator[Tell]:
    command = [
        path("REPOSITORY", "testbed/services/start"),
        runtime + "-scenes",
        path("REPOSITORY", ".tools"),
    ]
    if runtime == "go":
        command = [path("REPOSITORY", "bin/goscenes")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | env) as child:

        def tell(name: str, action: str, argument: object) -> None:
            assert child.stdin and child.stdout
            print(name, action, argument, sep="\t", file=child.stdin, flush=True)
            assert child.stdout.readline() == "done\n", f"{runtime} failed at {action}"

        yield tell
    assert child.returncode == 0


def rehearsed(play: Round) -> Iterator[Round]:
    """Lazy loading and compiling would be causes of their own."""
    for _ in range(2):
        play("rehearsal", False)
        time.sleep(0.05)
    yield play


def acting(runtime: str, action: str) -> Iterator[Round]:
    with program(runtime) as tell:
        yield from rehearsed(lambda name, faulty: tell(name, action, int(faulty)))


def calling(runtime: str, server: Server, action: str = "get") -> Iterator[Round]:
    def play(name: str, faulty: bool) -> None:
        with server(faulty) as address:
            tell(name, action, f"http://{address[0]}:{address[1]}/")

    with program(runtime) as tell:
        yield from rehearsed(play)


def busy_peer(faulty: bool) -> AbstractContextManager[Address]:
    return peer(computing(150 * faulty))


@staged
def go_gc() -> Iterator[Round]:
    """A goroutine allocates faster than the collector can mark a long list, and is made to wait for it."""
    yield from acting("go", "allocate")


@staged
def go_run_queue() -> Iterator[Round]:
    """A goroutine is runnable, behind a dozen busy ones on the only processor."""
    yield from acting("go", "crowd")


@staged
def go_mutex() -> Iterator[Round]:
    """A goroutine waits for a sync.Mutex."""
    yield from acting("go", "lock")


@staged
def go_pool() -> Iterator[Round]:
    """A goroutine waits on a pool's condition, while other goroutines have both of its connections."""
    yield from acting("go", "borrow")


@staged
def go_stream_limit() -> Iterator[Round]:
    """A quick gRPC call waits for the only stream of its connection, which a slow call has."""
    yield from acting("go", "stream")


@staged
def go_timer_workers() -> Iterator[Round]:
    """Four goroutines each wake, end a span, begin the next and sleep again, with no syscall between."""
    yield from acting("go", "poll")


@staged
def go_rate_limit() -> Iterator[Round]:
    """The handlers of sixteen clients wait their turns at a rate limiter, on a timer and a context."""
    yield from acting("go", "throttle")


@staged
def go_deadline() -> Iterator[Round]:
    """A goroutine waits for nothing but a context, until the deadline of that context's parent."""
    yield from acting("go", "expire")


@staged
def go_semaphore_deadline() -> Iterator[Round]:
    """A deadline ends a goroutine's wait for the only place in a channel, whose holder sleeps on."""
    yield from acting("go", "give-up")


@staged
def go_fan_out() -> Iterator[Round]:
    """A goroutine only waits for two child spans. One naps; the last to end calls a busy server."""
    yield from calling("go", busy_peer, "fan-out")


@staged
def go_busy_peer() -> Iterator[Round]:
    """net/http calls a local server that computes."""
    yield from calling("go", busy_peer)


@staged
def go_slow_connect() -> Iterator[Round]:
    """The SYN of net/http waits in the queue of a slow link."""
    yield from calling("go", peer_behind_queue)


@staged
def go_dropped_syn() -> Iterator[Round]:
    """The first SYN of net/http is dropped."""
    yield from calling("go", partial(lossy_peer, LOSES_SYN))


@staged
def go_lost_request() -> Iterator[Round]:
    """The request of net/http is lost."""
    yield from calling("go", partial(lossy_peer, LOSES_REQUEST))


@staged
def node_gc() -> Iterator[Round]:
    """V8 collects a heap of millions of objects in the middle of a request."""
    yield from acting("node", "collect")


@staged
def node_loop_busy() -> Iterator[Round]:
    """An untraced timer computes on Node's loop, while the answer to a request lies unread."""

    def play(name: str, faulty: bool) -> None:
        with peer(sleeping(40)) as address:
            tell(name, "get-beside-timer" if faulty else "get", f"http://{address[0]}:{address[1]}/")

    with program("node") as tell:
        yield from rehearsed(play)


@staged
def node_busy_peer() -> Iterator[Round]:
    """Node calls a local server that computes."""
    yield from calling("node", busy_peer)


@staged
def node_slow_connect() -> Iterator[Round]:
    """Node's SYN waits in the queue of a slow link."""
    yield from calling("node", peer_behind_queue)


@staged
def node_dropped_syn() -> Iterator[Round]:
    """Node's first SYN is dropped."""
    yield from calling("node", partial(lossy_peer, LOSES_SYN))


@staged
def node_lost_answer() -> Iterator[Round]:
    """A local server's answer to Node is lost."""
    yield from calling("node", partial(lossy_peer, LOSES_ANSWER))


@staged
def node_child() -> Iterator[Round]:
    """Node waits for a child that sleeps, and learns of its end from a socket pair."""
    yield from acting("node", "spawn")


@staged
def node_async_fsync() -> Iterator[Round]:
    """Node awaits a file's sync, which one of libuv's threads makes."""
    with program("node") as tell:
        yield from rehearsed(lambda name, faulty: tell(name, "sync", journal() if faulty else ""))


@incident
def python_gc(faulty: bool) -> Iterator[Work]:
    """CPython collects a heap of a million objects in the middle of a request. The control computes."""
    heap = [[i] for i in range(1_000_000)]

    def collect() -> None:
        for _ in range(3):
            gc.collect()

    yield collect if faulty else computing(20)
    heap.clear()


@staged
def jvm_gc() -> Iterator[Round]:
    """Another thread sets off a full collection of a large heap, which stops the request at a safepoint."""
    with program("java", LIVE_OBJECTS="4000000") as tell:
        yield from rehearsed(lambda name, faulty: tell(name, "collect", int(faulty)))


@staged
def jvm_gc_log() -> Iterator[Round]:
    """A short collection writes its log inside the pause, to a full pipe whose reader is asleep."""

    def play(name: str, faulty: bool) -> None:
        if faulty:
            fill(fd)
        with process("log-driver", drain, log, sleeping(500 * faulty), endless=True):
            tell(name, "collect", int(faulty))

    with fifo() as (log, fd), program("java", GC_LOG=log) as tell:
        yield from rehearsed(play)
