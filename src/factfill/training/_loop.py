"""The one training loop: budget, weight averaging, validation and the best weights so far."""

import copy
import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from ..progress import Progress, silence
from ..stopping import OutOfTime
from ._adamw import AdamW
from ._request import FitRequest, Stop, TrainingResult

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

    def validate(self, network: Any) -> float | tuple[float, float]:
        """The metric on held-out data; higher is better. A second figure, a cost, breaks ties."""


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
class _Marks:
    last_gain: int = 0  # the step of the last rise that renewed patience
    least_cost: float = math.inf
    validation_seconds: float = 0.0
    finished: bool = False


def train(
    network: nn.Module, task: Task, schedule: Schedule, request: FitRequest
) -> TrainingResult:
    """Optimise `network`, and leave in it the average of its weights that validated best.

    If the request starts from it, its present weights compete too. Of weights that validate
    equally well, those of the lowest cost win, and then the latest.
    """
    began, run = time.monotonic(), _Run(network, task, schedule, request)
    resumed, result, budget = run.resume(), run.result, request.budget
    if budget.interrupted:  # in an earlier stage, so this one is not worth resuming
        request.checkpoint.close()
    if request.start and not resumed:
        run.validate()
    with Progress(schedule.label, 1) as bar:
        while not run.marks.finished:
            if result.steps and result.steps % schedule.interval == 0:
                run.validate()
            if result.curve and schedule.shows_metric:
                bar.note = f"validation {task.metric} {result.best:.3f}"
            spent = (time.monotonic() - began) / (budget.deadline - began or 1e-9)
            bar.update(min(1, max(spent, result.steps / run.planned_steps())) - bar.done)
            if result.steps and (stop := request.processes.agree(run.reason_to_stop())):
                run.finish(stop)
            elif not run.step():
                run.finish("interrupted" if budget.interrupted else "time")
            elif request.checkpoint.due:
                run.save()
    network.load_state_dict(run.best)
    network.eval()
    return result


class _Run:
    """The state of one training loop."""

    def __init__(
        self, network: nn.Module, task: Task, schedule: Schedule, request: FitRequest
    ) -> None:
        self.network, self.task, self.schedule = network, task, schedule
        self.request, self.budget = request, request.budget
        self.result, self.marks = TrainingResult(), _Marks()
        self.averaged, self.best = (
            copy.deepcopy(network).eval(),
            copy.deepcopy(network.state_dict()),
        )
        self.weights: list[Tensor] = list(network.train().parameters())
        self.means: list[Tensor] = list(self.averaged.parameters())
        self.optimiser = AdamW(self.weights, schedule.learning_rate, schedule.weight_decay)
        self.stage = request.checkpoint.next_stage()

    def step(self) -> bool:
        """False if time ran out within the step, which then leaves no trace."""
        self.network.zero_grad()
        before = self._draws(), torch.get_rng_state()
        try:
            with self.request.timed_if_alone():
                self.task.loss(self.network).backward()
        except OutOfTime:
            self._restore_draws(*before)
            return False
        self.request.processes.add_gradients(self.weights)
        if torch.isfinite(nn.utils.clip_grad_norm_(self.weights, 1.0, foreach=True)):
            self.optimiser.step()
        self.result.steps += 1
        share = min(1, 1 / (self.schedule.averaged * self.result.steps))
        with torch.no_grad():
            torch._foreach_lerp_(self.means, self.weights, share)
        return True

    def validate(self) -> None:
        """Once for a step. A validation that runs out of time has no result."""
        started, result, marks = time.monotonic(), self.result, self.marks
        if result.curve and result.curve[-1][0] == result.steps:
            return
        measured = None
        with silence(), suppress(OutOfTime), self.budget.enforced(_VALIDATION_GRACE):
            measured = self.task.validate(self.averaged)
        marks.validation_seconds = time.monotonic() - started
        if (measured := self.request.processes.agree(measured)) is None:
            return
        value, cost = measured if isinstance(measured, tuple) else (measured, 0.0)
        result.curve.append((result.steps, value))
        if value > result.best + self.schedule.gain:
            marks.last_gain = result.steps
        if (value, -cost) >= (result.best, -marks.least_cost):
            result.best, result.best_step, marks.least_cost = value, result.steps, cost
            self.best = copy.deepcopy(self.averaged.state_dict())

    def finish(self, stop: Stop) -> None:
        if stop == "interrupted":
            self.budget.interrupt.set()
            self.save()
            self.request.checkpoint.close()
        self.validate()
        if not self.result.curve:  # nothing could be validated, so the latest weights stand
            self.result.best, self.result.best_step = 0.0, self.result.steps
            self.best = self.averaged.state_dict()
        self.result.stop, self.marks.finished = stop, True
        self.save()

    def planned_steps(self) -> int:
        """The step at which training will end, unless the metric rises again."""
        schedule, last_gain = self.schedule, self.marks.last_gain
        patience = max(schedule.patience * schedule.interval, last_gain // 2)
        return self.budget.steps or min(last_gain + patience, schedule.most_steps)

    def reason_to_stop(self) -> Stop | None:
        if self.budget.interrupted:
            return "interrupted"
        if self.budget.seconds_left <= 2 * self.marks.validation_seconds:  # one is still to come
            return "time"
        if self.result.steps < self.planned_steps():
            return None
        return "steps" if self.budget.steps else "converged"

    def save(self) -> None:
        groups = {"best": self.best, "random": {"torch": torch.get_rng_state()}}
        if not self.marks.finished:
            groups |= {"now": self.network.state_dict(), "averaged": self.averaged.state_dict()}
            groups["optimiser"] = self.optimiser.state
        values = {"result": asdict(self.result), "marks": asdict(self.marks), **self._draws()}
        tensors = {
            f"{group}/{k}": x.cpu().numpy()
            for group, state in groups.items()
            for k, x in state.items()
        }
        self.request.checkpoint.put(self.stage, values, tensors)

    def resume(self) -> bool:
        if (saved := self.request.checkpoint.get(self.stage)) is None:
            return False
        values, groups = saved[0], defaultdict[str, dict[str, Tensor]](dict)
        for name, array in saved[1].items():
            group, _, key = name.partition("/")
            groups[group][key] = torch.tensor(array)
        self.result, self.marks = TrainingResult(**values["result"]), _Marks(**values["marks"])
        self.result.curve = [(step, value) for step, value in self.result.curve]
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
        memory = dict(getattr(self.task, "memory", {}))
        return {"memory": memory, "rng": self.request.rng.bit_generator.state}

    def _restore_draws(self, draws: dict[str, Any], torch_state: Tensor) -> None:
        getattr(self.task, "memory", {}).update(draws["memory"])
        torch.set_rng_state(torch_state)
        self.request.rng.bit_generator.state = draws["rng"]
