"""What both FastAPI stacks share: a Timing for each request, and answers that report it."""

import signal
import sys
from typing import Annotated

from fastapi import Depends, FastAPI, Request
from fastapi.responses import PlainTextResponse

from failures import PoolTimedOut, TimedOut, status_of
from timing import Timing


async def _begin_timing(request: Request) -> Timing:
    request.state.timing = timing = Timing()
    return timing


Timed = Annotated[Timing, Depends(_begin_timing)]


def answer(timing: Timing, body: str = "ok", status: int = 200) -> PlainTextResponse:
    return PlainTextResponse(body, status, {"Server-Timing": str(timing)})


async def _answer_error(request: Request, error: Exception) -> PlainTextResponse:
    return answer(getattr(request.state, "timing", Timing()), repr(error), status_of(error))


def prepare(app: FastAPI) -> None:
    """Makes errors report their timing too, and SIGTERM flush the spans."""
    for kind in (PoolTimedOut, TimedOut, Exception):
        app.add_exception_handler(kind, _answer_error)
    # Uvicorn raises SIGTERM again once it has stopped. The default action would
    # skip the exit hook in which the SDK flushes its spans.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
