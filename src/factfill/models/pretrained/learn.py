"""Training the pre-trained network further, on the user's own graph."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...evaluation import HeldOut
from ...store import Lookup
from ...training import FitRequest, Fitted, PartFit, ValidationSplit, one_fact
from ..anchored._ranking_task import RankingTask
from ..anchored.learn import train_and_finish
from ._counts import Folds
from ._remembered import MOST_SLOTS
from .network import CountedNetwork
from .predict import CountedRanker

_RATE = 0.001  # below that of pre-training, so that little of what it has learned is undone
_DROPOUT = 0.1  # of the hidden channels; one graph is easier to overfit than many
_SLOTS, _QUERIES = 6, 24  # in a step, and at most for each slot; a kernel call takes one slot


class TuningTask(RankingTask):
    """Recovering hidden facts. The counts for a query leave out the whole fold of its fact."""

    def __init__(self, folds: Folds, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._folds = folds

    @cached_property
    def _groups(self) -> tuple[np.ndarray, Lookup]:
        """A key for each query's slot and fold, and the queries by that key."""
        keys = self._queries.slot.astype(np.int64) << 8 | self._folds.fold[self._fact]
        return keys, Lookup(keys, np.arange(len(keys)))

    def loss(self, network: Any) -> Tensor:
        (keys, by_key), losses = self._groups, []
        start, stop, members = by_key[self.rng.choice(keys, max(_SLOTS, self.processes.size))]
        own = range(len(start))[self.processes.share(len(start))]
        for i, size in enumerate((stop - start).tolist()):
            chosen = members[start[i] + self.rng.choice(size, min(size, _QUERIES), replace=False)]
            batch, contrast = self.batch(chosen)  # every process makes every draw
            if i in own:
                counts = self._folds.without(int(self._folds.fold[self._fact[chosen[0]]]))
                loss = network.loss(counts, batch, contrast, _DROPOUT)
                losses.append(loss * math.sqrt(len(chosen) / _QUERIES))
        return torch.stack(losses).sum() / len(start)

    def validate(self, network: Any) -> float:
        return self.held_out.mrr(
            CountedRanker(network.part(), self._folds, network.offset.device.type)
        )


def fit(request: FitRequest, split: ValidationSplit, fits: Sequence[PartFit] = ()) -> Fitted:
    """The weights that it starts from compete too, so training never makes it worse."""
    start: Any = request.start or request.pretrained
    schema = split.graph.schema
    network = CountedNetwork.restore(start, schema)
    folds = Folds(
        split.graph, start.remembered.renumbered(schema.slots_of(start.schema), schema.slots)
    )
    if schema.slots <= MOST_SLOTS:
        asked = np.flatnonzero(np.isin(schema.slot_relation, request.relations))
        network.remember(folds.without().remember(asked))
    request, make_task = replace(request, start=start), partial(TuningTask, folds)
    return train_and_finish(request, split, network, make_task, _RATE, list(fits))


def warm_up(request: FitRequest) -> None:
    facts = one_fact()
    HeldOut.prepare(facts, facts).ranks(request.pretrained.bind(facts, request.device))
