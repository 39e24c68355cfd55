"""The time and the steps that a fit may take, and Ctrl-C."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from ..stopping import timed


@dataclass(frozen=True)
class FitBudget:
    """Times are those of `time.monotonic`. The budgets of a fit's stages share its `interrupt`."""

    began: float = field(default_factory=time.monotonic)  # earlier by the time before a resume
    deadline: float = math.inf
    steps: int | None = None
    interrupt: threading.Event = field(default_factory=threading.Event)

    @property
    def interrupted(self) -> bool:
        return self.interrupt.is_set()

    @property
    def seconds(self) -> float:
        return self.deadline - self.began

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def after(self, share: float) -> float:
        """The moment at which this share of the whole time has passed."""
        return self.began + share * self.seconds

    def enforced(self, grace: float = 0.0) -> AbstractContextManager[None]:
        """Work in this block raises `OutOfTime`, `grace` seconds after the deadline or Ctrl-C."""
        end = self.deadline + grace

        def seconds_left() -> float:
            nonlocal end
            now = time.monotonic()
            end = min(end, now + grace) if self.interrupted else end
            return end - now

        return timed(seconds_left)

    @contextmanager
    def catching_interrupt(self, afterwards: Callable[[], None]) -> Iterator[None]:
        """Make a first Ctrl-C set `interrupted`, so that the fit ends in good order.

        `afterwards` is called at the end of the block if there was one.
        """
        previous = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(previous):
            yield
            return

        def note(*_: object) -> None:
            self.interrupt.set()
            signal.signal(signal.SIGINT, previous)

        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
            if self.interrupted:  # also when a second Ctrl-C has ended the fit outright
                afterwards()
