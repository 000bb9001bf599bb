"""The two asyncpg pools of the event loop stacks, and the statements that their routes run."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import asyncpg
from asyncpg.pool import PoolConnectionProxy

from failures import PoolTimedOut, TimedOut
from timing import Timing


@dataclass
class Pool:
    connections: asyncpg.Pool[asyncpg.Record]
    patience: float | None

    @asynccontextmanager
    async def _use(self, timing: Timing) -> AsyncIterator[PoolConnectionProxy[asyncpg.Record]]:
        try:
            with timing.measure("pool"):
                connection = await self.connections.acquire(timeout=self.patience)
        except TimeoutError as error:
            raise PoolTimedOut from error
        # The release counts as a statement, since asyncpg runs one to reset the connection.
        with timing.measure("sql"):
            try:
                yield connection
            except asyncpg.LockNotAvailableError as error:
                raise TimedOut(error) from error
            finally:
                await self.connections.release(connection)

    async def select_balances(self, timing: Timing, count: int) -> None:
        async with self._use(timing) as connection:
            for i in range(count):
                await connection.fetchval("SELECT balance FROM accounts WHERE id = $1", 1 + i % 100)

    async def sleep(self, timing: Timing, ms: int) -> None:
        async with self._use(timing) as connection:
            await connection.execute("SELECT pg_sleep($1)", ms / 1000)

    async def update(self, timing: Timing, account: int, timeout_ms: int) -> None:
        """A timeout of 0 waits for the row for ever."""
        async with self._use(timing) as connection, connection.transaction():
            if timeout_ms:
                await connection.execute(f"SET LOCAL lock_timeout = {timeout_ms:d}")
            await connection.execute("UPDATE accounts SET balance = balance + 1 WHERE id = $1", account)


@asynccontextmanager
async def open_pools() -> AsyncIterator[tuple[Pool, Pool]]:
    """Gives the main pool and the hasty one. asyncpg reads the PG* variables."""
    async with (
        asyncpg.create_pool(min_size=10, max_size=10) as main,
        asyncpg.create_pool(min_size=4, max_size=4) as hasty,
    ):
        yield Pool(main, None), Pool(hasty, 0.3)
