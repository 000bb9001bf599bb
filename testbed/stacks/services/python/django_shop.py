"""The "django" stack: gunicorn, psycopg 3 with Django's pool, and requests."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.core.wsgi import get_wsgi_application
from django.db import OperationalError, connections, transaction
from django.db.backends.utils import CursorWrapper
from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import URLPattern, path
from psycopg_pool import PoolTimeout

import blocking_calls
import work
from failures import LOCK_NOT_AVAILABLE, PoolTimedOut, TimedOut, status_of
from timing import Timing

Route = Callable[[QueryDict, Timing], None]

urlpatterns: list[URLPattern] = []


def route(handle: Route) -> Route:
    """Serves a function at the path of its name."""

    def view(request: HttpRequest) -> HttpResponse:
        timing = Timing()
        try:
            handle(request.GET, timing)
            body, status = "ok", 200
        except Exception as error:
            body, status = repr(error), status_of(error)
        return HttpResponse(body, "text/plain", status, headers={"Server-Timing": str(timing)})

    urlpatterns.append(path(handle.__name__, view))
    return handle


def number(query: QueryDict, name: str) -> int:
    return int(query.get(name, "0"))


@contextmanager
def use(alias: str, timing: Timing) -> Iterator[CursorWrapper]:
    """Django gives the connection back to its pool when the request ends."""
    try:
        with timing.measure("pool"):
            connections[alias].ensure_connection()
        with timing.measure("sql"), connections[alias].cursor() as cursor:
            yield cursor
    except OperationalError as error:
        if isinstance(error.__cause__, PoolTimeout):
            raise PoolTimedOut(error) from error
        if getattr(error.__cause__, "sqlstate", None) == LOCK_NOT_AVAILABLE:
            raise TimedOut(error) from error
        raise


def select_balances(timing: Timing, count: int) -> None:
    with use("default", timing) as cursor:
        for i in range(count):
            cursor.execute("SELECT balance FROM accounts WHERE id = %s", [1 + i % 100])
            cursor.fetchone()


def sleep_in_database(alias: str, timing: Timing, ms: int) -> None:
    with use(alias, timing) as cursor:
        cursor.execute("SELECT pg_sleep(%s)", [ms / 1000])


@route
def ready(query: QueryDict, timing: Timing) -> None:
    pass


@route
def healthy(query: QueryDict, timing: Timing) -> None:
    select_balances(timing, 1)


@route
def sql(query: QueryDict, timing: Timing) -> None:
    sleep_in_database("default", timing, number(query, "ms"))


@route
def hasty(query: QueryDict, timing: Timing) -> None:
    sleep_in_database("hasty", timing, number(query, "ms"))


@route
def update(query: QueryDict, timing: Timing) -> None:
    with use("default", timing) as cursor, transaction.atomic():
        if timeout := number(query, "timeout"):
            cursor.execute(f"SET LOCAL lock_timeout = {timeout:d}")
        cursor.execute("UPDATE accounts SET balance = balance + 1 WHERE id = %s", [number(query, "id")])


@route
def many(query: QueryDict, timing: Timing) -> None:
    select_balances(timing, number(query, "n"))


@route
def call(query: QueryDict, timing: Timing) -> None:
    blocking_calls.call(timing, query.get("url", ""), number(query, "timeout"))


@route
def resolve(query: QueryDict, timing: Timing) -> None:
    blocking_calls.call_afresh(timing, query.get("url", ""))


@route
def fanout(query: QueryDict, timing: Timing) -> None:
    blocking_calls.fan_out(timing, query.getlist("url"))


@route
def compute(query: QueryDict, timing: Timing) -> None:
    work.spin(timing, number(query, "ms"))


@route
def offload(query: QueryDict, timing: Timing) -> None:
    work.workers.submit(work.job, timing, number(query, "ms"), time.monotonic()).result()


@route
def pause(query: QueryDict, timing: Timing) -> None:
    work.sleep(timing, number(query, "ms"))


@route
def collect(query: QueryDict, timing: Timing) -> None:
    work.collect(timing)


@route
def ballast(query: QueryDict, timing: Timing) -> None:
    work.set_ballast(number(query, "on") != 0)


application = get_wsgi_application()
