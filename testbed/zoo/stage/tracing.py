"""The stock SDK."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

span = trace.get_tracer("zoo").start_as_current_span

DEFAULT_SCHEDULE_DELAY = 5
last_export = time.monotonic()


@contextmanager
def started(service: str) -> Iterator[None]:
    resource: dict[str, str | int] = {"service.name": service}
    if not os.environ.get("NO_PID"):
        resource["process.pid"] = os.getpid()
    provider = TracerProvider(resource=Resource.create(resource))
    # An export takes the GIL, and would be a cause of its own in whichever span it met. So the
    # SDK's timer is off, and export_if_due stands in for it.
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=3_600_000))
    trace.set_tracer_provider(provider)
    yield
    provider.shutdown()


def fail(why: str) -> None:
    """Marks the current span as failed."""
    trace.get_current_span().set_status(trace.StatusCode.ERROR, why)


def export_if_due() -> None:
    """Exports as the SDK does by default, but between spans. It never does so sooner."""
    global last_export
    if time.monotonic() - last_export >= DEFAULT_SCHEDULE_DELAY:
        provider = trace.get_tracer_provider()
        assert isinstance(provider, TracerProvider)
        provider.force_flush()
        last_export = time.monotonic()
