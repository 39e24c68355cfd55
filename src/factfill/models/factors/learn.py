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
from ...training import FitRequest, PartFit, Schedule, TrainingResult, train
from .network import Factors

_LOWEST_RANK, _USUAL_RANK, _HIGHEST_RANK = 16, 64, 128
_FACTS_PER_RANK = 2048
_MOST_NUMBERS = 1 << 21
_FEWEST_THREADED = 1 << 19
"""With fewer numbers, PyTorch's threads would mostly wait for each other."""
_PENALTY, _MOST_PENALTY = 0.005, 0.1
"""The first is for each complex number per fact: the more there are, the more they can memorise."""
_NEGATIVES = 512
_MOST_VALIDATED = 2000
_MOST_EPOCHS = 100


def choose_rank(facts: Facts) -> int:
    wanted = np.clip(len(facts) // _FACTS_PER_RANK, _USUAL_RANK, _HIGHEST_RANK)
    return int(np.clip(_MOST_NUMBERS // len(facts.entities), _LOWEST_RANK, wanted)) // 8 * 8


class Factorising:
    """The task of ranking an argument of a given fact first. Every relation takes part."""

    metric = "MRR"

    def __init__(self, facts: Facts, held_out: HeldOut | None, request: FitRequest) -> None:
        self.facts, self.held_out, self.rng = facts, held_out, request.rng
        self.batch = int(np.clip(len(facts.entities) // 8, 512, 2048))
        self._share = request.processes.share(self.batch)
        self._negatives = Negatives(facts, _NEGATIVES)
        others = max(1, len(facts.arguments) / len(facts) - 1)  # products of many need less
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

    def __init__(
        self, request: FitRequest, graph: Facts, held_out: HeldOut, deadline: float
    ) -> None:
        began = time.monotonic()
        settings = {"entities": len(graph.entities), "rank": choose_rank(graph)}
        self._factors = Factors(graph.schema, settings)
        task = Factorising(graph, held_out.take(slice(_MOST_VALIDATED)), request)
        epoch = len(graph.arguments) // task.batch + 1
        self._schedule = Schedule(
            interval=max(100, epoch),
            most_steps=max(2000, _MOST_EPOCHS * epoch),
            learning_rate=0.02,
            weight_decay=0,
            patience=3,
            gain=2e-3,
            label="Factorising",
        )
        result = self._train(task, request.limited(deadline=deadline))
        self._further = math.ceil(result.best_step / 3)
        self.refit_seconds = (time.monotonic() - began) * self._further / result.steps

    def refit(self, request: FitRequest) -> DensePart:
        self._train(Factorising(request.facts, None, request), request.limited(steps=self._further))
        return self.part

    def _train(self, task: Factorising, request: FitRequest) -> TrainingResult:
        factors = self._factors.to(request.device)
        with kernel_threads(None, dense=factors.entity.numel() >= _FEWEST_THREADED):
            result = train(factors, task, self._schedule, replace(request, start=None))
        self.part = factors.cpu().part()
        return result
