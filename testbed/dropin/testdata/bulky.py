"""Makes spans that gain as much as any can: many waits, on files with the longest and oddest names."""

import fcntl
import os
import sys
import threading
import time

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def hold(path: bytes, held: threading.Event) -> None:
    with open(path, "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        held.set()
        time.sleep(0.02)


def contend(path: bytes) -> None:
    held = threading.Event()
    holder = threading.Thread(target=hold, args=(path, held))
    holder.start()
    held.wait()
    with open(path, "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
    holder.join()
    time.sleep(0.003)


provider = TracerProvider(resource=Resource.create({"service.name": "bulky", "process.pid": os.getpid()}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=3_600_000))
tracer = trace.get_tracer("bulky", tracer_provider=provider)
for name, part in {"long": b"d" * 250, "wide": "語".encode() * 83, "not UTF-8": b"\xffa" * 125}.items():
    directory = os.path.join(os.fsencode(sys.argv[1]), *[part] * 14)
    os.makedirs(directory)
    with tracer.start_as_current_span(name):
        # With more files, their waits would be folded into one that names none.
        for i in range(20):
            contend(os.path.join(directory, b"%d" % (i % 3) + part))
provider.shutdown()
