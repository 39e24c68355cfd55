"""What a learner is given, and what it returns."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..engines import Predictor
from ..evaluation import Assessment, Verdict
from ..inference import Part
from ..store import Facts
from ._budget import FitBudget
from ._checkpoint import Checkpoint
from ._processes import ALONE, ProcessGroup


@dataclass(frozen=True)
class FitRequest:
    """The arguments of `factfill.fit`, checked and read."""

    kind: str
    facts: Facts
    relations: np.ndarray  # ids of the relations to predict, ascending
    settings: dict[str, Any]  # those that the user gave, and the learner's presets
    rng: np.random.Generator  # with PyTorch's generator, the only source of randomness
    start: Part | None = None  # a network to train further
    inductive: bool = False
    device: str = "cpu"
    budget: FitBudget = field(default_factory=FitBudget)
    processes: ProcessGroup = ALONE
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    pretrained: Any = None  # the `Part` that ships with factfill

    @property
    def target_names(self) -> tuple[str, ...]:
        return tuple(self.facts.schema.names[relation] for relation in self.relations)

    def targets(self, facts: Facts) -> np.ndarray:
        """The ids of the facts of the relations to predict."""
        return np.flatnonzero(np.isin(facts.relation, self.relations))

    def limited(self, **limits: Any) -> "FitRequest":
        """The request for one stage of the fit, with another `deadline` or other `steps`."""
        return replace(self, budget=replace(self.budget, **limits))

    def decide[Value](self, name: str, decision: Callable[[], Value]) -> Value:
        """Make a choice that depends on the clock once, for all processes and all resumed runs."""
        return self.checkpoint.recall(name, lambda: self.processes.agree(decision()))

    def timed_if_alone(self) -> AbstractContextManager[None]:
        """`FitBudget.enforced`, unless processes work in step and must not stop separately."""
        return self.budget.enforced() if self.processes.size == 1 else nullcontext()


Stop = Literal["converged", "time", "steps", "interrupted"]


@dataclass
class TrainingResult:
    steps: int = 0
    best_step: int = 0
    best: float = -math.inf
    stop: Stop = "converged"
    curve: list[tuple[int, float]] = field(default_factory=list)


class Fitted(NamedTuple):
    """What a learner returns."""

    predictor: Predictor
    metric: str
    result: TrainingResult
    assessment: Assessment | None = None  # on the validation data; None if none could be held out
    alone: dict[str, float] | None = None  # the metric of each part that was tried
    verdict: Verdict | None = None  # if it rests on more than the assessment
