"""The "fastapi" stack: `async def` routes, asyncpg and httpx."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import httpx
from fastapi import FastAPI, Query, Response

import work
from async_database import open_pools
from failures import TimedOut
from fastapi_base import Timed, answer, prepare

keep_alive = httpx.AsyncClient(limits=httpx.Limits(max_connections=100, max_keepalive_connections=64))
one_shot = httpx.AsyncClient(limits=httpx.Limits(max_connections=100, max_keepalive_connections=0))


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with open_pools() as (app.state.main, app.state.hasty), keep_alive, one_shot:
        yield


app = FastAPI(lifespan=lifespan)
prepare(app)


async def get(client: httpx.AsyncClient, url: str, timeout_ms: int = 0) -> None:
    try:
        response = await client.get(url, timeout=timeout_ms / 1000 or None)
    except httpx.TimeoutException as error:
        raise TimedOut(error) from error
    response.raise_for_status()


@app.get("/ready")
async def ready(timing: Timed) -> Response:
    return answer(timing)


@app.get("/healthy")
async def healthy(timing: Timed) -> Response:
    await app.state.main.select_balances(timing, 1)
    return answer(timing)


@app.get("/sql")
async def sql(ms: int, timing: Timed) -> Response:
    await app.state.main.sleep(timing, ms)
    return answer(timing)


@app.get("/hasty")
async def hasty(ms: int, timing: Timed) -> Response:
    await app.state.hasty.sleep(timing, ms)
    return answer(timing)


@app.get("/update")
async def update(id: int, timing: Timed, timeout: int = 0) -> Response:
    await app.state.main.update(timing, id, timeout)
    return answer(timing)


@app.get("/many")
async def many(n: int, timing: Timed) -> Response:
    await app.state.main.select_balances(timing, n)
    return answer(timing)


@app.get("/call")
async def call(url: str, timing: Timed, timeout: int = 0) -> Response:
    with timing.measure("call"):
        await get(keep_alive, url, timeout)
    return answer(timing)


@app.get("/resolve")
async def resolve(url: str, timing: Timed) -> Response:
    with timing.measure("call"):
        await get(one_shot, url)
    return answer(timing)


@app.get("/fanout")
async def fanout(url: Annotated[list[str], Query()], timing: Timed) -> Response:
    with timing.measure("call"):
        await asyncio.gather(*(get(keep_alive, each) for each in url))
    return answer(timing)


@app.get("/compute")
async def compute(ms: int, timing: Timed) -> Response:
    work.spin(timing, ms)
    return answer(timing)


@app.get("/offload")
async def offload(ms: int, timing: Timed) -> Response:
    loop = asyncio.get_running_loop()
    await loop.run_in_executor(work.workers, work.job, timing, ms, time.monotonic())
    return answer(timing)


@app.get("/pause")
async def pause(ms: int, timing: Timed) -> Response:
    with timing.measure("work"):
        await asyncio.sleep(ms / 1000)
    return answer(timing)


@app.get("/collect")
async def collect(timing: Timed) -> Response:
    work.collect(timing)
    return answer(timing)


@app.get("/ballast")
async def ballast(on: bool, timing: Timed) -> Response:
    work.set_ballast(on)
    return answer(timing)
