"""The zoo's FastAPI service: every request runs on uvicorn's one event loop."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

import cpu

# Once it has drained, uvicorn raises SIGTERM again. The default action would
# skip the exit hook in which the SDK flushes its spans.
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector) as app.state.session:
        yield


app = FastAPI(lifespan=lifespan)


async def call_peer(ms: int) -> None:
    session: aiohttp.ClientSession = app.state.session
    async with session.get(f"{os.environ['PEER_URL']}/?ms={ms}") as response:
        await response.read()
        response.raise_for_status()


async def suffer(fault: str, ms: int) -> None:
    match fault:
        case "none":
            pass
        case "sleep":
            await asyncio.sleep(ms / 1000)
        case "peer":
            await call_peer(ms)
        case "cpu":
            cpu.burn(ms)
        case "yield":
            await asyncio.sleep(0.005)
        case _:
            raise ValueError(f"unknown fault {fault!r}")


@app.get("/ready")
async def ready() -> PlainTextResponse:
    return PlainTextResponse("ok\n")


@app.get("/work")
async def work(fault: str = "", ms: int = 0) -> PlainTextResponse:
    try:
        await suffer(fault, ms)
    except (aiohttp.ClientError, KeyError, OSError, ValueError) as error:
        return PlainTextResponse(f"{error!r}\n", status_code=500)
    return PlainTextResponse("ok\n")
