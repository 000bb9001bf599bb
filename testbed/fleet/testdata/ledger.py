"""A ledger that waits for a lock which a sleeping backup holds, or a payment that calls it.

usage: ledger.py serve PORT LOCK_FILE | ledger.py pay PORT PAYMENT_ID
Each role waits at the FIFO that GATE names, so that it can be made a target first.
"""

import ctypes
import fcntl
import os
import socket
import sys
import time

from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, Tracer

PR_SET_NAME = 15


def back_up(path: str) -> None:
    """Returns once a child holds the lock."""
    held, tell = os.pipe()
    if os.fork() == 0:
        ctypes.CDLL(None).prctl(PR_SET_NAME, b"backup")
        with open(path, "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            os.write(tell, b"x")
            time.sleep(0.6)
        os._exit(0)
    os.read(held, 1)


def serve(tracer: Tracer, listener: socket.socket, path: str) -> None:
    connection, _ = listener.accept()
    back_up(path)
    connection.sendall(b"ready")
    caller = propagate.extract({"traceparent": connection.recv(100).decode()})
    with tracer.start_as_current_span("append", caller, SpanKind.SERVER), open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
    connection.sendall(b"done")
    os.wait()


def pay(tracer: Tracer, port: int, payment: str) -> None:
    connection = socket.create_connection(("127.0.0.1", port))
    connection.recv(100)
    with tracer.start_as_current_span("POST /payments", attributes={"payment.id": payment}) as root:
        with tracer.start_as_current_span("call ledger", kind=SpanKind.CLIENT):
            headers: dict[str, str] = {}
            propagate.inject(headers)
            connection.sendall(headers["traceparent"].encode())
            connection.recv(100)
    print(f"trace {root.get_span_context().trace_id:032x}", flush=True)


def main() -> None:
    role = sys.argv[1]
    name = "ledger" if role == "serve" else "payments"
    provider = TracerProvider(resource=Resource.create({"service.name": name, "process.pid": os.getpid()}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2]) if role == "serve" else 0))
    print("at the gate", flush=True)
    with open(os.environ["GATE"]) as gate:
        gate.read()
    if role == "serve":
        serve(provider.get_tracer(name), listener, sys.argv[3])
    else:
        pay(provider.get_tracer(name), int(sys.argv[2]), sys.argv[3])
    provider.shutdown()


main()
