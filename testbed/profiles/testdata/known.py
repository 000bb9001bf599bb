"""A program whose profiles are known."""

import time


def hot() -> None:
    total = 0
    for i in range(600_000):
        total ^= i & 255


def warm() -> None:
    total = 0
    for i in range(60_000):
        total ^= i & 255


def blocker() -> None:
    time.sleep(0.04)


def doze() -> None:
    time.sleep(0.001)


def main() -> None:
    for _ in range(10):
        hot()
        warm()
        blocker()
        doze()


main()
