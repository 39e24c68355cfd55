"""The one training loop: budget, weight averaging, validation and the best weights so far."""

import copy
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import torch
from torch import Tensor, nn

from ..progress import progress, silence

Stop = Literal["converged", "time", "steps", "interrupted"]


class Task(Protocol):
    """What to learn, and how to tell that it has been learned."""

    metric: str

    def loss(self, network: Any) -> Tensor:
        """The loss on the next batch."""

    def validate(self, network: Any) -> float:
        """The metric on held-out data. Higher is better."""


@dataclass(frozen=True)
class Recipe:
    """How to optimise, and when to stop if no limit comes first."""

    interval: int  # steps between validations
    most_steps: int
    learning_rate: float = 0.01
    weight_decay: float = 0.1
    averaged: float = 0.25  # the weights are averaged over about this last share of the steps
    patience: int = 4  # validations without a gain, at the least
    gain: float = 5e-4  # a smaller rise of the metric does not renew patience
    label: str = "Learning"


@dataclass
class Limits:
    """The user's bounds on training. `deadline` is on the `time.monotonic` clock."""

    deadline: float = math.inf
    steps: int | None = None
    interrupted: bool = False

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def narrowed(self, deadline: float, steps: int | None) -> Iterator["Limits"]:
        """Other bounds for one stage of a fit. An interrupt still reaches it."""
        before, self.deadline, self.steps = (self.deadline, self.steps), deadline, steps
        try:
            yield self
        finally:
            self.deadline, self.steps = before

    @contextmanager
    def catching_interrupt(self) -> Iterator[None]:
        """Make a first Ctrl-C set `interrupted`, so that training ends between two steps."""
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


@dataclass
class Outcome:
    steps: int = 0
    best_step: int = 0
    best: float = -math.inf
    stop: Stop = "converged"
    curve: list[tuple[int, float]] = field(default_factory=list)


def train(
    network: nn.Module,
    task: Task,
    recipe: Recipe,
    limits: Limits,
    *,
    trained: bool = False,
    cost: Callable[[Any], float] = lambda _: 0.0,
) -> Outcome:
    """Optimise `network`, and leave in it the average of its weights that validated best.

    If it is `trained` already, its present weights compete too. Of weights that validate
    equally well, those of the lowest `cost` win, and then the latest.
    """
    began, outcome = time.monotonic(), Outcome()
    averaged = copy.deepcopy(network).eval()
    weights: list[Tensor] = list(network.train().parameters())
    means: list[Tensor] = list(averaged.parameters())
    optimiser = torch.optim.AdamW(
        weights, recipe.learning_rate, (0.9, 0.99), weight_decay=recipe.weight_decay, fused=True
    )
    best_weights, last_gain, validation_seconds = copy.deepcopy(network.state_dict()), 0, 0.0
    least_cost = math.inf

    def validate() -> None:
        nonlocal best_weights, least_cost, last_gain, validation_seconds
        started = time.monotonic()
        with silence():
            value = task.validate(averaged)
        validation_seconds = time.monotonic() - started
        outcome.curve.append((outcome.steps, value))
        if value > outcome.best + recipe.gain:
            last_gain = outcome.steps
        own = cost(averaged)
        if (value, -own) >= (outcome.best, -least_cost):
            outcome.best, outcome.best_step, least_cost = value, outcome.steps, own
            best_weights = copy.deepcopy(averaged.state_dict())

    def planned_steps() -> int:
        """The step at which training will end, unless the metric rises again."""
        patience = max(recipe.patience * recipe.interval, last_gain // 2)
        return limits.steps or min(last_gain + patience, recipe.most_steps)

    if trained:
        validate()
    with progress(recipe.label, 1) as bar:
        while True:
            optimiser.zero_grad()
            task.loss(network).backward()
            if torch.isfinite(nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)):
                optimiser.step()
            outcome.steps += 1
            with torch.no_grad():
                torch._foreach_lerp_(means, weights, min(1, 1 / (recipe.averaged * outcome.steps)))

            if outcome.steps % recipe.interval == 0:
                validate()
                bar.set_postfix_str(f"validation {task.metric} {outcome.best:.3f}", refresh=False)
            spent = (time.monotonic() - began) / (limits.deadline - began or 1e-9)
            bar.update(min(1, max(spent, outcome.steps / planned_steps())) - bar.n)
            if limits.interrupted:
                outcome.stop = "interrupted"
            elif limits.seconds_left <= 2 * validation_seconds:  # a last one, and calibration
                outcome.stop = "time"
            elif outcome.steps == limits.steps:
                outcome.stop = "steps"
            elif limits.steps or outcome.steps < planned_steps():
                continue
            break
    if outcome.steps % recipe.interval:
        validate()
    network.load_state_dict(best_weights)
    network.eval()
    return outcome
