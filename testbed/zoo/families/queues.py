"""Every worker is busy, so the request waits for its turn."""

import asyncio
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from opentelemetry import trace
from stage.actors import call_me, process, thread
from stage.backend import asked_ms, backend, request_for
from stage.scene import Round, incident, staged
from stage.sockets import ANSWER, HEALTHY, Address, ask, connect, listen, receive
from stage.tracing import span
from stage.work import Work, compute, nothing, sleeping


@incident
def executor_queue(faulty: bool) -> Iterator[Work]:
    """A short job lies in a ThreadPoolExecutor's queue, behind the sleeping jobs of two other requests."""

    def report() -> Iterator[None]:
        with span("report"):
            job = executor.submit(sleeping(60 * faulty))
            yield
            job.result()

    with ThreadPoolExecutor(1, initializer=call_me, initargs=("worker",)) as executor:
        executor.submit(nothing).result()  # which starts the thread
        with thread("other-request", report), thread("other-request", report):
            time.sleep(0.01)
            yield lambda: executor.submit(sleeping(20 * faulty)).result()


def jobs_of_a_loop(others_ms: float, then: Callable[[bool], Work]) -> Iterator[Round]:
    """Two requests each give a loop's only worker a job that begins with a query. The first may be slow."""

    def job(connection: socket.socket, ms: float, work: Work) -> None:
        with span("SELECT", kind=trace.SpanKind.CLIENT):
            ask(connection, request_for(ms))
        work()

    async def request(
        name: str, connection: socket.socket, ms: float, work: Work, lingers: float = 0
    ) -> None:
        with span(name):
            await asyncio.to_thread(job, connection, ms, work)
            compute(10)
            if lingers:  # which keeps the loop shared
                await asyncio.sleep(lingers)

    async def serve(name: str, connection: socket.socket, faulty: bool) -> None:
        asyncio.get_running_loop().set_default_executor(
            ThreadPoolExecutor(1, initializer=call_me, initargs=("worker",))
        )
        await asyncio.to_thread(nothing)  # which starts the thread
        other = asyncio.create_task(request("report", connection, others_ms * faulty, nothing, 0.2 * faulty))
        await asyncio.sleep(0.03)
        await asyncio.gather(request(name, connection, 12, then(faulty)), other)

    def play(name: str, faulty: bool) -> None:
        with backend("database") as address, connect(address) as connection:
            ask(connection, request_for(0))
            asyncio.run(serve(name, connection, faulty))

    yield play


@staged
def worker_with_connection() -> Iterator[Round]:
    """A job waits for the worker, and then uses the connection that the worker has just finished with."""
    yield from jobs_of_a_loop(150, lambda _: nothing)


@staged
def worker_backs_off() -> Iterator[Round]:
    """The worker is free, and the request's own job sleeps after its query."""
    yield from jobs_of_a_loop(0, lambda faulty: sleeping(120 * faulty))


def visit(address: Address, ms: float) -> Iterator[None]:
    """A role: one client asks for a slow answer, and then another for a quick one. Each says when it came."""

    def arrive(ms: float) -> socket.socket:
        time.sleep(0.01)
        connection = connect(address)
        connection.sendall(request_for(ms)[:-2] + f"Sent: {time.time_ns()}\r\n\r\n".encode())
        return connection

    yield
    with arrive(ms) as first, arrive(0) as second:
        assert receive(first) == receive(second) == ANSWER


@staged
def queued_before_span() -> Iterator[Round]:
    """A server's one thread sleeps for a request. The next one's span is short, and begins late."""

    def serve(listener: socket.socket, name: str, ms: float) -> None:
        connection, (host, port) = listener.accept()
        with connection:
            request = receive(connection)
            queued = (time.time_ns() - int(request.split()[-1])) / 1e6
            noted = {"network.peer.address": host, "network.peer.port": port, "zoo.queued_ms": queued}
            with span(name, kind=trace.SpanKind.SERVER, attributes=noted):
                sleeping(asked_ms(request))()
                compute(ms)
                connection.sendall(ANSWER)

    def play(name: str, faulty: bool) -> None:
        with listen(HEALTHY) as listener, process("clients", visit, listener.getsockname(), 120 * faulty):
            serve(listener, "report", 0)
            serve(listener, name, 8)

    yield play
