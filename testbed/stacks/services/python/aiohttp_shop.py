"""The "aiohttp" stack: aiohttp's server and client, and asyncpg."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import aiohttp
from aiohttp import web

import work
from async_database import Pool, open_pools
from failures import TimedOut, status_of
from timing import Timing

Route = Callable[[web.Request, Timing], Awaitable[None]]

MAIN = web.AppKey("main", Pool)
HASTY = web.AppKey("hasty", Pool)
KEEP_ALIVE = web.AppKey("keep_alive", aiohttp.ClientSession)
ONE_SHOT = web.AppKey("one_shot", aiohttp.ClientSession)

app = web.Application()


async def resources(app: web.Application) -> AsyncIterator[None]:
    async with (
        open_pools() as (app[MAIN], app[HASTY]),
        aiohttp.ClientSession() as app[KEEP_ALIVE],
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as app[ONE_SHOT],
    ):
        yield


def route(handle: Route) -> Route:
    """Serves a function at the path of its name."""

    async def handler(request: web.Request) -> web.Response:
        timing = Timing()
        try:
            await handle(request, timing)
            body, status = "ok", 200
        except Exception as error:
            body, status = repr(error), status_of(error)
        return web.Response(text=body, status=status, headers={"Server-Timing": str(timing)})

    handler.__name__ = handle.__name__
    app.router.add_get(f"/{handle.__name__}", handler)
    return handle


def number(request: web.Request, name: str) -> int:
    return int(request.query.get(name, "0"))


async def get(session: aiohttp.ClientSession, url: str, timeout_ms: int = 0) -> None:
    timeout = aiohttp.ClientTimeout(total=timeout_ms / 1000 or None)
    try:
        async with session.get(url, timeout=timeout, raise_for_status=True) as response:
            await response.read()
    except TimeoutError as error:
        raise TimedOut(error) from error


@route
async def ready(request: web.Request, timing: Timing) -> None:
    pass


@route
async def healthy(request: web.Request, timing: Timing) -> None:
    await app[MAIN].select_balances(timing, 1)


@route
async def sql(request: web.Request, timing: Timing) -> None:
    await app[MAIN].sleep(timing, number(request, "ms"))


@route
async def hasty(request: web.Request, timing: Timing) -> None:
    await app[HASTY].sleep(timing, number(request, "ms"))


@route
async def update(request: web.Request, timing: Timing) -> None:
    await app[MAIN].update(timing, number(request, "id"), number(request, "timeout"))


@route
async def many(request: web.Request, timing: Timing) -> None:
    await app[MAIN].select_balances(timing, number(request, "n"))


@route
async def call(request: web.Request, timing: Timing) -> None:
    with timing.measure("call"):
        await get(app[KEEP_ALIVE], request.query["url"], number(request, "timeout"))


@route
async def resolve(request: web.Request, timing: Timing) -> None:
    with timing.measure("call"):
        await get(app[ONE_SHOT], request.query["url"])


@route
async def fanout(request: web.Request, timing: Timing) -> None:
    with timing.measure("call"):
        await asyncio.gather(*(get(app[KEEP_ALIVE], each) for each in request.query.getall("url")))


@route
async def compute(request: web.Request, timing: Timing) -> None:
    work.spin(timing, number(request, "ms"))


@route
async def offload(request: web.Request, timing: Timing) -> None:
    loop = asyncio.get_running_loop()
    await loop.run_in_executor(work.workers, work.job, timing, number(request, "ms"), time.monotonic())


@route
async def pause(request: web.Request, timing: Timing) -> None:
    with timing.measure("work"):
        await asyncio.sleep(number(request, "ms") / 1000)


@route
async def collect(request: web.Request, timing: Timing) -> None:
    work.collect(timing)


@route
async def ballast(request: web.Request, timing: Timing) -> None:
    work.set_ballast(number(request, "on") != 0)


if __name__ == "__main__":
    app.cleanup_ctx.append(resources)
    web.run_app(app, host="127.0.0.1", port=int(os.environ["PORT"]), shutdown_timeout=5, print=None)
