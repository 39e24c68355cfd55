"""Giving up long work part of the way through, when its time or its budget of steps is spent.

A compiled kernel cannot be interrupted, so long work comes in pieces, with a check before each.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds_left = ContextVar[Callable[[], float] | None]("seconds left", default=None)


class OutOfTime(Exception):
    """The work was given up. It is raised only inside a `timed` block."""


@contextmanager
def timed(seconds_left: Callable[[], float]) -> Iterator[None]:
    token = _seconds_left.set(seconds_left)
    try:
        yield
    finally:
        _seconds_left.reset(token)


def is_timed() -> bool:
    return _seconds_left.get() is not None


def check_time(needed: float = 0.0) -> None:
    """Give up unless there is time for a piece of work that should take `needed` seconds."""
    if (seconds_left := _seconds_left.get()) and seconds_left() <= needed:
        raise OutOfTime


class TooCostly(Exception):
    """The work was given up, as it would exceed its `StepBudget`."""


class StepBudget:
    """A limit on steps. Unlike a clock, it ends a search at the same point on any machine."""

    def __init__(self, steps: float, within: "StepBudget | None" = None) -> None:
        self.left, self._within = steps, within

    def spend(self, steps: float) -> None:
        self.left -= steps
        if self._within:
            self._within.spend(steps)
        if self.left < 0:
            raise TooCostly
