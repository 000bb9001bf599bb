"""How an incident is written, and run."""

import gc
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from stage import tracing
from stage.work import Work, compute

# A round takes the name for its spans, and whether to have the fault.
Round = Callable[[str, bool], None]
Scene = Callable[[bool], Iterator[Work]]


@dataclass
class Incident:
    story: str
    rounds: Callable[[], AbstractContextManager[Round]]


INCIDENTS: dict[str, Incident] = {}


def register(written: Callable[..., object], rounds: Callable[[], Iterator[Round]]) -> None:
    assert written.__doc__ and written.__name__ not in INCIDENTS, written.__name__
    INCIDENTS[written.__name__] = Incident(" ".join(written.__doc__.split()), contextmanager(rounds))


def traced(scene: Scene) -> Round:
    def play(name: str, faulty: bool) -> None:
        with contextmanager(scene)(faulty) as work, tracing.span(name):
            work()
            compute(8)  # so that a control is long enough to be judged

    return play


def incident(scene: Scene) -> None:
    """For one that sets the scene, with its fault or without, and yields the span's work."""

    def rounds() -> Iterator[Round]:
        yield traced(scene)

    register(scene, rounds)


def staged(rounds: Callable[[], Iterator[Round]]) -> None:
    """For one that keeps something between its rounds, or makes its own spans. It yields the round."""
    register(rounds, rounds)


def run(name: str, rounds: int) -> None:
    # A full collection of the SDK's imports is longer than a control.
    gc.freeze()
    with INCIDENTS[name].rounds() as play:
        for _ in range(rounds):
            play(name, True)
            play(name + " control", False)
            tracing.export_if_due()
