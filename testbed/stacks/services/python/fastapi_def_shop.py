"""The "fastapi-def" stack: `def` routes on anyio's threads, SQLAlchemy's pool and requests."""

import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated

from anyio import to_thread
from fastapi import FastAPI, Query, Response
from sqlalchemy import Connection, Engine, create_engine, exc, text

import blocking_calls
import work
from failures import LOCK_NOT_AVAILABLE, PoolTimedOut, TimedOut
from fastapi_base import Timed, answer, prepare
from timing import Timing

# libpq reads the PG* variables.
main_pool = create_engine("postgresql+psycopg://", pool_size=10, max_overflow=0)
hasty_pool = create_engine("postgresql+psycopg://", pool_size=4, max_overflow=0, pool_timeout=0.3)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    if workers := os.environ.get("WORKERS"):
        to_thread.current_default_thread_limiter().total_tokens = int(workers)
    yield


app = FastAPI(lifespan=lifespan)
prepare(app)


@contextmanager
def use(pool: Engine, timing: Timing) -> Iterator[Connection]:
    try:
        with timing.measure("pool"):
            connection = pool.connect()
    except exc.TimeoutError as error:
        raise PoolTimedOut(error) from error
    try:
        with timing.measure("sql"), connection:
            yield connection
    except exc.OperationalError as error:
        if getattr(error.orig, "sqlstate", None) == LOCK_NOT_AVAILABLE:
            raise TimedOut(error) from error
        raise


def select_balances(timing: Timing, count: int) -> None:
    with use(main_pool, timing) as connection:
        for i in range(count):
            connection.scalar(text("SELECT balance FROM accounts WHERE id = :id"), {"id": 1 + i % 100})


def sleep_in_database(pool: Engine, timing: Timing, ms: int) -> None:
    with use(pool, timing) as connection:
        connection.execute(text("SELECT pg_sleep(:seconds)"), {"seconds": ms / 1000})


@app.get("/ready")
def ready(timing: Timed) -> Response:
    return answer(timing)


@app.get("/healthy")
def healthy(timing: Timed) -> Response:
    select_balances(timing, 1)
    return answer(timing)


@app.get("/sql")
def sql(ms: int, timing: Timed) -> Response:
    sleep_in_database(main_pool, timing, ms)
    return answer(timing)


@app.get("/hasty")
def hasty(ms: int, timing: Timed) -> Response:
    sleep_in_database(hasty_pool, timing, ms)
    return answer(timing)


@app.get("/update")
def update(id: int, timing: Timed, timeout: int = 0) -> Response:
    with use(main_pool, timing) as connection, connection.begin():
        if timeout:
            connection.execute(text(f"SET LOCAL lock_timeout = {timeout:d}"))
        connection.execute(text("UPDATE accounts SET balance = balance + 1 WHERE id = :id"), {"id": id})
    return answer(timing)


@app.get("/many")
def many(n: int, timing: Timed) -> Response:
    select_balances(timing, n)
    return answer(timing)


@app.get("/call")
def call(url: str, timing: Timed, timeout: int = 0) -> Response:
    blocking_calls.call(timing, url, timeout)
    return answer(timing)


@app.get("/resolve")
def resolve(url: str, timing: Timed) -> Response:
    blocking_calls.call_afresh(timing, url)
    return answer(timing)


@app.get("/fanout")
def fanout(url: Annotated[list[str], Query()], timing: Timed) -> Response:
    blocking_calls.fan_out(timing, url)
    return answer(timing)


@app.get("/compute")
def compute(ms: int, timing: Timed) -> Response:
    work.spin(timing, ms)
    return answer(timing)


@app.get("/offload")
def offload(ms: int, timing: Timed) -> Response:
    work.workers.submit(work.job, timing, ms, time.monotonic()).result()
    return answer(timing)


@app.get("/pause")
def pause(ms: int, timing: Timed) -> Response:
    work.sleep(timing, ms)
    return answer(timing)


@app.get("/collect")
def collect(timing: Timed) -> Response:
    work.collect(timing)
    return answer(timing)


@app.get("/ballast")
def ballast(on: bool, timing: Timed) -> Response:
    work.set_ballast(on)
    return answer(timing)
