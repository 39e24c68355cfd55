"""Training entity factors."""

import math
import time
from dataclasses import replace

import numpy as np
from torch import Tensor

from ...evaluation import HeldOut
from ...inference import DensePart
from ...kernels import kernel_threads
from ...sampling import Negatives
from ...store import Facts
from ...training import FitRequest, PartFit, Schedule, TrainingResult, ValidationSplit, train
from .network import Factors

_LOWEST_RANK, _USUAL_RANK, _HIGHEST_RANK = 16, 64, 128  # time and file size grow with the rank
_FACTS_PER_RANK = 2048  # so only graphs of over 130,000 facts get more than the usual rank
_MOST_NUMBERS = 1 << 21  # complex ones, 16 MB; every step updates the whole table
_FEWEST_THREADED = 1 << 19  # with fewer numbers, PyTorch's threads mostly wait for each other
_PENALTY, _MOST_PENALTY = 0.005, 0.1  # per complex number per fact, as more can memorise more
_NEGATIVES = 512  # shared by a batch, so that a step does not score every entity
_MOST_VALIDATED = 2000  # queries; each one scores every entity
_MOST_EPOCHS = 100  # only a backstop, for a metric that keeps creeping up


def choose_rank(facts: Facts) -> int:
    """Higher for many facts, and lower for many entities. A multiple of 8 suits vector units."""
    wanted = np.clip(len(facts) // _FACTS_PER_RANK, _USUAL_RANK, _HIGHEST_RANK)
    return int(np.clip(_MOST_NUMBERS // len(facts.entities), _LOWEST_RANK, wanted)) // 8 * 8


class FactorTask:
    """The task of ranking an argument of a given fact first. Every relation takes part."""

    metric = "MRR"

    def __init__(self, facts: Facts, held_out: HeldOut | None, request: FitRequest) -> None:
        self.facts, self.held_out, self.rng = facts, held_out, request.rng
        # A step updates the whole table, so a larger table gets a larger batch to pay for that.
        self.batch = int(np.clip(len(facts.entities) // 8, 512, 2048))
        self._share = request.processes.share(self.batch)
        self._negatives = Negatives(facts, _NEGATIVES)
        others = max(1, len(facts.arguments) / len(facts) - 1)  # wide facts need less penalty
        numbers = len(facts.entities) * choose_rank(facts) / len(facts)
        self._penalty = min(_PENALTY * numbers, _MOST_PENALTY) / others**2

    def loss(self, factors: Factors) -> Tensor:
        claims = self.facts.claims(self.rng.integers(len(self.facts), size=self.batch))
        position = self.rng.integers(self.facts.schema.arity[claims.relation])
        queries = claims.asking(self.facts.schema, position)
        return factors.loss(queries, *self._negatives.draw(self.rng), self._penalty, self._share)

    def validate(self, factors: Factors) -> float:
        if self.held_out is None:
            return 0.0
        return self.held_out.mrr(factors.part().bind(self.facts))


class FactorFit(PartFit):
    """Factors that were fitted to a graph, and can go on to the facts that were held out of it."""

    def __init__(self, request: FitRequest, split: ValidationSplit, deadline: float) -> None:
        graph, began = split.graph, time.monotonic()
        settings = {"entities": len(graph.entities), "rank": choose_rank(graph)}
        self._factors = Factors(graph.schema, settings)
        task = FactorTask(graph, split.held_out.take(slice(_MOST_VALIDATED)), request)
        epoch = len(graph.arguments) // task.batch + 1
        self._schedule = Schedule(
            interval=max(100, epoch),  # so that validation does not dominate on a small graph
            most_steps=max(2000, _MOST_EPOCHS * epoch),
            learning_rate=0.02,  # higher than a network's, as a row is seen only now and then
            weight_decay=0,  # the N3 penalty takes its place
            patience=3,  # with the larger gain, it stops early and leaves time for the network
            gain=2e-3,
            label="Factorising",
        )
        result = self._train(task, request.limited(deadline=deadline))
        self._refit_steps = math.ceil(result.best_step / 3)  # a refit starts from these weights
        self.refit_seconds = (time.monotonic() - began) * self._refit_steps / result.steps

    def refit(self, request: FitRequest) -> DensePart:
        task = FactorTask(request.facts, None, request)
        self._train(task, request.limited(steps=self._refit_steps))
        return self.part

    def _train(self, task: FactorTask, request: FitRequest) -> TrainingResult:
        factors = self._factors.to(request.device)
        with kernel_threads(None, dense=factors.entity.numel() >= _FEWEST_THREADED):
            result = train(factors, task, self._schedule, replace(request, start=None))
        self.part = factors.part()
        return result
