"""The bounds that a fit works within."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ..stopping import timed
from ._checkpoint import Checkpoint
from ._team import ALONE, ProcessGroup

Value = TypeVar("Value")


@dataclass
class Limits:
    """The user's bounds, and what all stages of one fit share. Times are `time.monotonic`'s."""

    deadline: float = math.inf
    steps: int | None = None
    interrupted: bool = False
    began: float = field(default_factory=time.monotonic)  # less what was done before a resume
    processes: ProcessGroup = ALONE
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    rng: np.random.Generator | None = None  # the fit's own, whose state a checkpoint keeps
    stages: int = 0  # training loops so far

    def start(self, seconds: float | None) -> None:
        self.checkpoint.start_clock()
        self.began = time.monotonic() - self.checkpoint.spent
        self.deadline = math.inf if seconds is None else self.began + seconds

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def after(self, share: float) -> float:
        """The moment at which this share of the whole time has passed."""
        return self.began + share * (self.deadline - self.began)

    def decide(self, name: str, decision: Callable[[], Value]) -> Value:
        """A choice that hangs on the clock, made once for all processes and all resumes."""
        return self.checkpoint.recall(name, lambda: self.processes.agree(decision()))

    @contextmanager
    def narrowed(self, deadline: float, steps: int | None) -> Iterator["Limits"]:
        """Other bounds for one stage of a fit. An interrupt still reaches it."""
        before, self.deadline, self.steps = (self.deadline, self.steps), deadline, steps
        try:
            yield self
        finally:
            self.deadline, self.steps = before

    def enforced(self, grace: float = 0.0) -> AbstractContextManager[None]:
        """Work in this block raises `OutOfTime`, `grace` seconds after the deadline or Ctrl-C."""
        end = self.deadline + grace

        def seconds_left() -> float:
            nonlocal end
            now = time.monotonic()
            end = min(end, now + grace) if self.interrupted else end
            return end - now

        return timed(seconds_left)

    def enforced_if_alone(self, grace: float = 0.0) -> AbstractContextManager[None]:
        """For work that a team does in step, which one process cannot leave by its own clock."""
        return self.enforced(grace) if self.processes.size == 1 else nullcontext()

    @contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """Make a first Ctrl-C set `interrupted`, so that the fit ends in good order."""
        previous = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(previous):
            yield
            return

        def note(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, previous)

        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)
            if self.interrupted:  # also when a second Ctrl-C has ended the fit outright
                self.checkpoint.close()
