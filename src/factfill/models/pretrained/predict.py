"""Predicting with the pre-trained network. It needs PyTorch only on a GPU."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np

from ...files import under
from ...inference import Cache, FittedRanker, Part, SparseLogits
from ...kernels.anchored import Budget, Trace
from ...kernels.anchored.contract import RELATION_ROWS
from ...store import ABSENT, Claims, EncodedQueries, Facts, Lists
from ..anchored.predict import ROUGH_BUDGET, AnchoredRanker, FrozenNetwork, by_prior_and_paths
from ._counts import Folds
from ._encoder import slot_codes
from ._remembered import Remembered

_CACHED_NUMBERS = 1 << 26  # 256 MB; the tables for one asked slot of FB15k-237 take about 2 MB

Uncounted = tuple[int, tuple[int, ...]]
"""A fold or ABSENT, and the ids of further facts: those that the counts leave out."""


class CountedPart(Part):
    takes_new_relations = True

    @property
    def remembered(self) -> Remembered:
        return Remembered.among(self.arrays)

    def bind(self, facts: Facts, device: str = "cpu") -> "CountedRanker":
        return CountedRanker(self, Folds(facts, self.remembered), device)


class CountedRanker(FittedRanker):
    """Counts and encodes a slot when it is first asked for."""

    can_hide = True

    def __init__(
        self, part: CountedPart, folds: Folds, device: str = "cpu", budget: Budget | None = None
    ) -> None:
        self._budget = budget or Budget(part.settings["rows"], part.settings["links"])
        self._part, self._folds, self.facts, self._device = part, folds, folds.facts, device
        tables = (
            self.facts.schema.slots
            * part.settings["depth"]
            * part.settings["width"]
            * RELATION_ROWS
        )
        backgrounds = 8 * len(self.facts.entities)  # with their sorted and adjusted copies
        self._slots = Cache[AnchoredRanker](max(2, _CACHED_NUMBERS // (tables + backgrounds)))

    def on(self, facts: Facts) -> "CountedRanker":
        return self._part.bind(facts, self._device)

    def rough(self) -> "CountedRanker":
        return CountedRanker(self._part, self._folds, self._device, ROUGH_BUDGET)

    def logits(self, queries: EncodedQueries, hidden: Lists) -> SparseLogits:
        return SparseLogits.joined(
            [ranker.logits(*run) for ranker, _, run in self._runs(queries, hidden)]
        )

    def batch_keys(self, hidden: Lists) -> np.ndarray:
        """The fold of the first hidden fact."""
        keys, hiding = np.full(len(hidden.start), ABSENT, np.int8), hidden.sizes > 0
        keys[hiding] = self._folds.fold[hidden.values[hidden.start[hiding]]]
        return keys

    def trace(self, queries: EncodedQueries, hidden: Lists) -> Trace:
        traces = []
        for ranker, first, run in self._runs(queries, hidden):
            trace = ranker.trace(*run)
            traces.append(trace._replace(query=trace.query + first))
        return Trace(*map(np.concatenate, zip(*traces, strict=True)))

    def contributions(self, queries: EncodedQueries, hidden: Lists) -> dict[str, np.ndarray]:
        logits, answers = self.logits(queries, hidden), queries.answers(self.facts.schema)
        return by_prior_and_paths(logits, answers)

    def _runs(
        self, queries: EncodedQueries, hidden: Lists
    ) -> Iterator[tuple[AnchoredRanker, int, tuple[EncodedQueries, Lists]]]:
        """For each run of queries with one slot and one count: its ranker, its start, and it."""
        keys, first = zip(queries.slot.tolist(), self._uncounted(queries, hidden), strict=True), 0
        for key, run in groupby(keys):
            span = slice(first, first + len(list(run)))
            ranker = self._slots.get(key, partial(self._slot_ranker, *key))
            yield ranker, first, (queries.take(span), hidden.take(span))
            first = span.stop

    def _uncounted(self, queries: EncodedQueries, hidden: Lists) -> list[Uncounted]:
        """A query's own fact takes its fold with it. Other hidden facts are left out one by one."""
        result: list[Uncounted] = [(ABSENT, ())] * len(queries.slot)
        if len(hiding := hidden.sizes.nonzero()[0]):
            slot, arguments = queries.take(hiding)
            own = self.facts.find(Claims(self.facts.schema.slot_relation[slot], arguments))
            for query, fact in zip(hiding.tolist(), own.tolist(), strict=True):
                ids = set(hidden.values[hidden.start[query] : hidden.stop[query]].tolist())
                fold = int(self._folds.fold[fact]) if fact in ids else ABSENT
                result[query] = fold, tuple(sorted(ids - {fact}))
        return result

    def _slot_ranker(self, slot: int, uncounted: Uncounted) -> AnchoredRanker:
        arrays = self._part.arrays
        code = slot_codes(arrays, self._folds.without(*uncounted), slot)
        weights = under("network.", arrays) | {"code": code, "sharpness": arrays["sharpness"]}
        network = FrozenNetwork(self.facts.schema, weights, self._device, slot=slot)
        return AnchoredRanker(network, self._budget, self.facts)
