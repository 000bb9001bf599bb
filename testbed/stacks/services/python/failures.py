"""The timeouts that a route can meet, whichever library reported them."""

# PostgreSQL's code for an expired lock_timeout.
LOCK_NOT_AVAILABLE = "55P03"


class PoolTimedOut(Exception):
    """No connection was free in time."""


class TimedOut(Exception):
    """A call or a wait for a row's lock took too long."""


def status_of(error: Exception) -> int:
    if isinstance(error, PoolTimedOut):
        return 503
    return 504 if isinstance(error, TimedOut) else 500
