"""Checking a fitted ranker against the baseline, and calibrating it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..evaluation import Assessment, assess_ranks
from ..inference import ConstrainedRanker, QueryCalibration, Ranker, baseline
from ..store import Claims, Facts
from ._calibration import Answered, fit_query_calibration, rank_and_share
from ._validation_split import ValidationSplit

_FACTS_PER_VALUE = 10
"""A slot has few values if it has this many facts for each, and as many entities of other kinds."""
_FEWEST_QUERIES = 5
"""Of a slot, to tell that nothing was learned about it."""
_MOST_FORGONE = 0.3
"""The most log-likelihood per query that is put at risk by letting the baseline answer."""
_WORST_SHARE = -20.0
"""A lower log-softmax counts as this, so that one query does not decide."""


class Checker:
    """Works on the held-out facts of one fit."""

    def __init__(self, split: ValidationSplit, rng: np.random.Generator) -> None:
        self._split, self._rng = split, rng

    def check(self, ranker: Ranker) -> tuple[QueryCalibration, Assessment | None]:
        """If no facts could be held out, there is no assessment, and the odds are base rates."""
        split, queries = self._split, self._split.held_out
        if not split.apart:
            return QueryCalibration.unfitted(split.missing_share / (1 - split.missing_share)), None
        constrained = ConstrainedRanker(ranker, split.constraints)
        answered, (usual_rank, usual_share) = Answered.by(constrained, queries), self._baseline
        schema, (slot, arguments) = split.graph.schema, queries.queries
        telling = split.telling(Claims(schema.slot_relation[slot], arguments))
        cases = (each[telling] for each in (answered.rank, usual_rank, queries.facts(schema)))
        assessment = assess_ranks(*cases) if telling.any() else None
        gains = np.maximum(answered.share, _WORST_SHARE) - np.maximum(usual_share, _WORST_SHARE)
        if unlearned := _unlearned(split.graph, slot, gains):
            constrained = ConstrainedRanker(ranker, split.constraints, unlearned)
            answered = Answered.by(constrained, queries)
        held = split.targets, split.true, split.missing, split.probes
        odds = fit_query_calibration(constrained, answered, *held, self._rng)
        return replace(odds, unlearned=unlearned), assessment

    @cached_property
    def _baseline(self) -> np.ndarray:
        """Its rank of each held-out answer, and its log-softmax."""
        queries = self._split.held_out
        found = np.empty((2, len(queries)))
        for batch, logits, answers in queries.logits(baseline(self._split.constraints)):
            found[:, batch] = rank_and_share(logits, answers)
        return found


def _unlearned(graph: Facts, slot: np.ndarray, gains: np.ndarray) -> list[int]:
    """The slots of few values whose queries show no gain over the baseline.

    Among few values, the noise in a ranker's logits is enough to make one of them look likely.
    """
    slots, groups = graph.schema.slots, graph.graph
    values = np.bincount(groups.group_slot, minlength=slots)
    facts = np.bincount(groups.group_slot, groups.group_size, slots)
    few = _FACTS_PER_VALUE * values <= np.minimum(facts, len(graph.entities))
    few |= groups.slot_arity == 1  # a unary relation is a yes or a no
    count = np.maximum(np.bincount(slot, minlength=slots), 1)
    mean = np.bincount(slot, gains, slots) / count
    error = np.sqrt(np.bincount(slot, (gains - mean[slot]) ** 2, slots)) / count
    no_gain = (mean < 2 * error) & (mean + error < _MOST_FORGONE)
    return np.flatnonzero(few & no_gain & (count >= _FEWEST_QUERIES)).tolist()
