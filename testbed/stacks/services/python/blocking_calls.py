"""The HTTP calls of the stacks that have a thread for each request, made with requests."""

from concurrent.futures import ThreadPoolExecutor

import requests
from requests.adapters import HTTPAdapter

from failures import TimedOut
from timing import Timing

_session = requests.Session()
_session.mount("http://", HTTPAdapter(pool_maxsize=64))


def call(timing: Timing, url: str, timeout_ms: int) -> None:
    """A timeout of 0 waits for ever."""
    try:
        with timing.measure("call"):
            _session.get(url, timeout=timeout_ms / 1000 or None).raise_for_status()
    except requests.Timeout as error:
        raise TimedOut(error) from error


def call_afresh(timing: Timing, url: str) -> None:
    with timing.measure("call"):
        requests.get(url).raise_for_status()


def fan_out(timing: Timing, urls: list[str]) -> None:
    """The threading instrumentation carries the trace context to the executor's threads."""
    with timing.measure("call"), ThreadPoolExecutor() as executor:
        for response in executor.map(_session.get, urls):
            response.raise_for_status()
