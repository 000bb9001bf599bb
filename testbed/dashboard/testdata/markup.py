"""Sends slow spans whose every name is the markup that it is given."""

import ctypes
import sys
import time

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

PR_SET_NAME = 15

markup = sys.argv[1]
ctypes.CDLL(None).prctl(PR_SET_NAME, b"<b id=injected>")
provider = TracerProvider(resource=Resource({"service.name": markup}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
for n in range(12):
    with provider.get_tracer("markup").start_as_current_span(markup, attributes={"note": markup}):
        time.sleep(0.02 + n / 200)
provider.shutdown()
