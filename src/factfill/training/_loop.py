"""The one training loop: budget, weight averaging, validation and the best weights so far."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Protocol

import torch
from torch import Tensor, nn

from ..progress import progress, silence
from ..stopping import OutOfTime
from ._adamw import AdamW
from ._limits import Limits

Stop = Literal["converged", "time", "steps", "interrupted"]

MOST_EPOCHS = 40
_VALIDATION_GRACE = 0.3
"""Seconds past the end of training. A cheap last validation is worth that; a costly one is not."""


class Task(Protocol):
    """What to learn, and how to tell that it has been learned.

    A task that carries anything from step to step keeps it in a dictionary `memory`, fit for JSON.
    """

    metric: str

    def loss(self, network: Any) -> Tensor:
        """The loss on the next batch or, in a team, this process's part of it."""

    def validate(self, network: Any) -> float:
        """The metric on held-out data. Higher is better."""


@dataclass(frozen=True)
class Schedule:
    """How to optimise, and when to stop if no limit comes first."""

    interval: int  # steps between validations
    most_steps: int
    learning_rate: float = 0.01
    weight_decay: float = 0.1
    averaged: float = 0.25  # the weights are averaged over about this last share of the steps
    patience: int = 4  # validations without a gain, at the least
    gain: float = 5e-4  # a smaller rise of the metric does not renew patience
    label: str = "Learning"
    shows_metric: bool = True  # false if it only serves to choose weights, and would flatter them


@dataclass
class TrainingResult:
    steps: int = 0
    best_step: int = 0
    best: float = -math.inf
    stop: Stop = "converged"
    curve: list[tuple[int, float]] = field(default_factory=list)


@dataclass
class _Marks:
    last_gain: int = 0  # the step of the last rise that renewed patience
    least_cost: float = math.inf
    validation_seconds: float = 0.0
    finished: bool = False


def train(
    network: nn.Module,
    task: Task,
    schedule: Schedule,
    limits: Limits,
    *,
    trained: bool = False,
    cost: Callable[[Any], float] = lambda _: 0.0,
) -> TrainingResult:
    """Optimise `network`, and leave in it the average of its weights that validated best.

    If it is `trained` already, its present weights compete too. Of weights that validate
    equally well, those of the lowest `cost` win, and then the latest.
    """
    began, run = time.monotonic(), _Run(network, task, schedule, limits, cost)
    resumed, outcome = run.resume(), run.outcome
    if limits.interrupted:  # in an earlier stage, so this one is not worth resuming
        limits.checkpoint.close()
    if trained and not resumed:
        run.validate()
    with progress(schedule.label, 1) as bar:
        while not run.marks.finished:
            if outcome.steps and outcome.steps % schedule.interval == 0:
                run.validate()
            if outcome.curve and schedule.shows_metric:
                bar.set_postfix_str(f"validation {task.metric} {outcome.best:.3f}", refresh=False)
            spent = (time.monotonic() - began) / (limits.deadline - began or 1e-9)
            bar.update(min(1, max(spent, outcome.steps / run.planned_steps())) - bar.n)
            if outcome.steps and (stop := limits.processes.agree(run.reason_to_stop())):
                run.finish(stop)
            elif not run.step():
                run.finish("interrupted" if limits.interrupted else "time")
            elif limits.checkpoint.due:
                run.save()
    network.load_state_dict(run.best)
    network.eval()
    return outcome


class _Run:
    """The state of one training loop."""

    def __init__(
        self,
        network: nn.Module,
        task: Task,
        schedule: Schedule,
        limits: Limits,
        cost: Callable[[Any], float],
    ) -> None:
        self.network, self.task, self.schedule, self.limits, self.cost = (
            network,
            task,
            schedule,
            limits,
            cost,
        )
        self.outcome, self.marks = TrainingResult(), _Marks()
        self.averaged, self.best = (
            copy.deepcopy(network).eval(),
            copy.deepcopy(network.state_dict()),
        )
        self.weights: list[Tensor] = list(network.train().parameters())
        self.means: list[Tensor] = list(self.averaged.parameters())
        self.optimiser = AdamW(self.weights, schedule.learning_rate, schedule.weight_decay)
        limits.stages += 1
        self.stage = f"stage {limits.stages}"

    def step(self) -> bool:
        """False if time ran out within the step, which then leaves no trace."""
        self.network.zero_grad()
        before = self._draws(), torch.get_rng_state()
        try:
            with self.limits.enforced_if_alone():
                self.task.loss(self.network).backward()
        except OutOfTime:
            self._restore_draws(*before)
            return False
        self.limits.processes.add_gradients(self.weights)
        if torch.isfinite(nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)):
            self.optimiser.step()
        self.outcome.steps += 1
        share = min(1, 1 / (self.schedule.averaged * self.outcome.steps))
        with torch.no_grad():
            torch._foreach_lerp_(self.means, self.weights, share)
        return True

    def validate(self) -> None:
        """Once for a step. A validation that runs out of time has no result."""
        started, outcome, marks = time.monotonic(), self.outcome, self.marks
        if outcome.curve and outcome.curve[-1][0] == outcome.steps:
            return
        result = None
        with silence(), suppress(OutOfTime), self.limits.enforced(_VALIDATION_GRACE):
            result = self.task.validate(self.averaged), self.cost(self.averaged)
        marks.validation_seconds = time.monotonic() - started
        if (result := self.limits.processes.agree(result)) is None:
            return
        value, own = result
        outcome.curve.append((outcome.steps, value))
        if value > outcome.best + self.schedule.gain:
            marks.last_gain = outcome.steps
        if (value, -own) >= (outcome.best, -marks.least_cost):
            outcome.best, outcome.best_step, marks.least_cost = value, outcome.steps, own
            self.best = copy.deepcopy(self.averaged.state_dict())

    def finish(self, stop: Stop) -> None:
        if stop == "interrupted":
            self.limits.interrupted = True
            self.save()
            self.limits.checkpoint.close()
        self.validate()
        if not self.outcome.curve:  # nothing could be validated, so the latest weights stand
            self.outcome.best, self.outcome.best_step = 0.0, self.outcome.steps
            self.best = self.averaged.state_dict()
        self.outcome.stop, self.marks.finished = stop, True
        self.save()

    def planned_steps(self) -> int:
        """The step at which training will end, unless the metric rises again."""
        schedule, last_gain = self.schedule, self.marks.last_gain
        patience = max(schedule.patience * schedule.interval, last_gain // 2)
        return self.limits.steps or min(last_gain + patience, schedule.most_steps)

    def reason_to_stop(self) -> Stop | None:
        if self.limits.interrupted:
            return "interrupted"
        if self.limits.seconds_left <= 2 * self.marks.validation_seconds:  # one is still to come
            return "time"
        if self.outcome.steps < self.planned_steps():
            return None
        return "steps" if self.limits.steps else "converged"

    def save(self) -> None:
        groups = {"best": self.best, "random": {"torch": torch.get_rng_state()}}
        if not self.marks.finished:
            groups |= {"now": self.network.state_dict(), "averaged": self.averaged.state_dict()}
            groups["optimiser"] = self.optimiser.state
        values = {"outcome": asdict(self.outcome), "marks": asdict(self.marks), **self._draws()}
        tensors = {f"{group}/{k}": x for group, state in groups.items() for k, x in state.items()}
        self.limits.checkpoint.put(self.stage, values, tensors)

    def resume(self) -> bool:
        if (saved := self.limits.checkpoint.get(self.stage)) is None:
            return False
        values, groups = saved[0], defaultdict[str, dict[str, Tensor]](dict)
        for name, tensor in saved[1].items():
            group, _, key = name.partition("/")
            groups[group][key] = tensor.clone()
        self.outcome, self.marks = TrainingResult(**values["outcome"]), _Marks(**values["marks"])
        self.outcome.curve = [(step, value) for step, value in self.outcome.curve]
        self.best = groups["best"]
        self._restore_draws(values, groups["random"]["torch"])
        if not self.marks.finished:
            self.network.load_state_dict(groups["now"])
            self.averaged.load_state_dict(groups["averaged"])
            for name, tensor in groups["optimiser"].items():
                self.optimiser.state[name].copy_(tensor)
        return True

    def _draws(self) -> dict[str, Any]:
        """With PyTorch's random state, this decides what the next batch is."""
        rng = self.limits.rng
        return {
            "memory": dict(getattr(self.task, "memory", {})),
            "rng": rng and rng.bit_generator.state,
        }

    def _restore_draws(self, draws: dict[str, Any], torch_state: Tensor) -> None:
        getattr(self.task, "memory", {}).update(draws["memory"])
        torch.set_rng_state(torch_state)
        if self.limits.rng:
            self.limits.rng.bit_generator.state = draws["rng"]
