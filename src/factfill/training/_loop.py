"""The one training loop: budget, weight averaging, validation and the best weights so far."""

import copy
import math
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from ..progress import Progress, silence
from ..stopping import OutOfTime
from ._adamw import AdamW
from ._request import FitRequest, Stop, TrainingResult

_MOST_EPOCHS = 40  # only a backstop, for a metric that keeps creeping up
_VALIDATION_GRACE = 0.3  # seconds past the deadline, so that a quick last validation can finish
_MOST_GRADIENT_NORM = 1.0  # the customary limit, so that one odd batch cannot wreck the weights


class Task(Protocol):
    """What to learn, and how to tell that it has been learned.

    What a task carries from step to step goes in a JSON-serialisable dict `state`, for checkpoints.
    """

    metric: str

    def loss(self, network: Any) -> Tensor:
        """The loss on the next batch or, under torchrun, this process's part of it."""

    def validate(self, network: Any) -> float | tuple[float, float]:
        """The metric on held-out data; higher is better. A second figure, a cost, breaks ties."""


@dataclass(frozen=True)
class Schedule:
    """How to optimise, and when to stop if no limit comes first."""

    interval: int  # steps between validations
    most_steps: int
    learning_rate: float = 0.01  # a starting point; every built-in model sets its own
    weight_decay: float = 0.1  # AdamW's; it pulls the weights that are not needed to zero
    averaged: float = 0.25  # weights are averaged over about this last share of steps, to cut noise
    patience: int = 4  # the fewest validations without a gain before stopping; one may be noise
    gain: float = 5e-4  # a smaller rise is lost in the three decimals shown, and renews no patience
    label: str = "Learning"
    shows_metric: bool = True  # false if it only serves to choose weights, and would flatter them
    full_rate_steps: float = math.inf  # after so many, the rate falls as one over the step

    @staticmethod
    def by_epoch(epoch: int, longest_interval: int, **fields: Any) -> "Schedule":
        """Validate twice in an epoch of this many steps. A small graph gets more epochs."""
        interval = min(max(epoch // 2, 50), longest_interval)  # so validation does not dominate
        return Schedule(interval, max(2000, _MOST_EPOCHS * epoch), **fields)


@dataclass
class _Stopping:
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
        while not run.stopping.finished:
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
        self.result, self.stopping = TrainingResult(), _Stopping()
        self.averaged = copy.deepcopy(network).eval()
        self.best = copy.deepcopy(network.state_dict())
        self.weights: list[Tensor] = list(network.train().parameters())
        self.means: list[Tensor] = list(self.averaged.parameters())
        self.optimiser = AdamW(self.weights, schedule.learning_rate, schedule.weight_decay)
        self.stage = request.checkpoint.next_stage()

    def step(self) -> bool:
        """False if time ran out within the step, which then leaves no trace."""
        self.network.zero_grad()
        before = self._sampling_state(), torch.get_rng_state()
        try:
            with self.request.timed_if_alone():
                self.task.loss(self.network).backward()
        except OutOfTime:
            self._restore_sampling(*before)
            return False
        self.request.processes.add_gradients(self.weights)
        norm = nn.utils.clip_grad_norm_(self.weights, _MOST_GRADIENT_NORM, foreach=True)
        if torch.isfinite(norm):
            self.optimiser.step(min(1, self.schedule.full_rate_steps / (self.result.steps + 1)))
        self.result.steps += 1
        share = min(1, 1 / (self.schedule.averaged * self.result.steps))
        with torch.no_grad():
            torch._foreach_lerp_(self.means, self.weights, share)
        return True

    def validate(self) -> None:
        """At most once for each step. A validation that runs out of time has no result."""
        started, result, stopping = time.monotonic(), self.result, self.stopping
        if result.curve and result.curve[-1][0] == result.steps:
            return
        measured = None
        with silence(), suppress(OutOfTime), self.budget.enforced(_VALIDATION_GRACE):
            measured = self.task.validate(self.averaged)
        stopping.validation_seconds = time.monotonic() - started
        if (measured := self.request.processes.agree(measured)) is None:
            return
        value, cost = measured if isinstance(measured, tuple) else (measured, 0.0)
        result.curve.append((result.steps, value))
        if value > result.best + self.schedule.gain:
            stopping.last_gain = result.steps
        if (value, -cost) >= (result.best, -stopping.least_cost):
            result.best, result.best_step, stopping.least_cost = value, result.steps, cost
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
        self.result.stop, self.stopping.finished = stop, True
        self.save()

    def planned_steps(self) -> int:
        """The step at which training will end, unless the metric rises again."""
        schedule, last_gain = self.schedule, self.stopping.last_gain
        patience = max(schedule.patience * schedule.interval, last_gain // 2)  # more in a long run
        return self.budget.steps or min(last_gain + patience, schedule.most_steps)

    def reason_to_stop(self) -> Stop | None:
        if self.budget.interrupted:
            return "interrupted"
        if self.budget.seconds_left <= 2 * self.stopping.validation_seconds:  # one is still to come
            return "time"
        if self.result.steps < self.planned_steps():
            return None
        return "steps" if self.budget.steps else "converged"

    def save(self) -> None:
        values = {"result": asdict(self.result), "stopping": asdict(self.stopping)}
        arrays = {str(i): tensor.cpu().numpy() for i, tensor in enumerate(self._tensors())}
        arrays["random"] = torch.get_rng_state().numpy()
        self.request.checkpoint.put(self.stage, values | self._sampling_state(), arrays)

    def resume(self) -> bool:
        if (saved := self.request.checkpoint.get(self.stage)) is None:
            return False
        values, arrays = saved
        self.result = TrainingResult(**values["result"])
        self.result.curve = [(step, value) for step, value in self.result.curve]
        self.stopping = _Stopping(**values["stopping"])
        self._restore_sampling(values, torch.tensor(arrays["random"]))
        for i, tensor in enumerate(self._tensors()):
            tensor.copy_(torch.tensor(arrays[str(i)]))
        return True

    def _tensors(self) -> list[Tensor]:
        """Those that a checkpoint keeps. Of a finished loop, only the best weights matter."""
        tensors, adam = list(self.best.values()), self.optimiser
        if not self.stopping.finished:
            tensors += [*self.network.state_dict().values(), *self.averaged.state_dict().values()]
            tensors += adam.means + adam.squares + adam.steps
        return tensors

    def _sampling_state(self) -> dict[str, Any]:
        """With PyTorch's random state, this decides what the next batch is."""
        task_state = dict(getattr(self.task, "state", {}))
        return {"task_state": task_state, "rng": self.request.rng.bit_generator.state}

    def _restore_sampling(self, saved: dict[str, Any], torch_state: Tensor) -> None:
        getattr(self.task, "state", {}).update(saved["task_state"])
        torch.set_rng_state(torch_state)
        self.request.rng.bit_generator.state = saved["rng"]
