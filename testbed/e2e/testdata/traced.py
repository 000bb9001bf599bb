"""Runs the code in its argument, with `span` from the stock SDK and some modules in scope."""

import os
import sys
import threading
import time

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def compute(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(20_000))


def gate() -> None:
    """Blocks until the test opens the FIFO."""
    print("at the gate", flush=True)
    with open(os.environ["GATE"]) as fifo:
        fifo.read()


provider = TracerProvider(
    resource=Resource.create({} if os.environ.get("NO_PID") else {"process.pid": os.getpid()})
)
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
span = provider.get_tracer("test").start_as_current_span
exec(sys.argv[1], {**globals(), "Thread": threading.Thread})
provider.shutdown()
