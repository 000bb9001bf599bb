"""Serves some requests to itself. With `locked`, a backup holds the ledger during every fourth payment."""

import fcntl
import os
import sys
import tempfile
import time

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def compute(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2_000))


def back_up(path: str, cue: int, locked: int) -> None:
    with open("/proc/self/comm", "w") as comm:
        comm.write("<i>backup</i>")
    while os.read(cue, 1):
        with open(path) as ledger:
            fcntl.flock(ledger, fcntl.LOCK_EX)
            os.write(locked, b".")
            time.sleep(0.08)


def serve(path: str, cue: int, locked: int) -> None:
    resource = Resource.create(
        {
            "service.name": os.environ.get("SERVICE", "shop"),
            "service.version": sys.argv[1],
            "process.pid": os.getpid(),
            "process.command_line": "shop --key SECRET",
        }
    )
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    span = provider.get_tracer("shop").start_as_current_span
    for n in range(int(sys.argv[2])):
        with span("GET /basket"):
            compute(0.001)
            time.sleep(0.005)
        if sys.argv[1] == "locked" and n % 4 == 0:
            os.write(cue, b".")
            os.read(locked, 1)
        with span(os.environ.get("NAME", "POST /pay"), attributes={"card": "SECRET"}) as payment:
            payment.add_event("SECRET")
            with span("price"):
                compute(0.006)
            with span("write ledger"), open(path) as ledger:
                fcntl.flock(ledger, fcntl.LOCK_EX)
    provider.shutdown()


with tempfile.NamedTemporaryFile(suffix=".ledger") as file:
    cues, locks = os.pipe(), os.pipe()
    if os.fork() == 0:
        os.close(cues[1])
        back_up(file.name, cues[0], locks[1])
        os._exit(0)
    serve(file.name, cues[1], locks[0])
    os.close(cues[1])
    os.wait()
