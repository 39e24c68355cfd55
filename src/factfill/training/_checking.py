"""Checking a fitted ranker against the baseline, and calibrating it."""

from dataclasses import replace

import numpy as np

from ..evaluation import Assessment, RankedQueries, assess_ranks
from ..inference import ConstrainedRanker, QueryCalibration, Ranker
from ..store import Claims, Facts
from ._calibration import CalibrationData
from ._validation_split import ValidationSplit

_FACTS_PER_VALUE = 10  # with this many facts for each of its values, a slot is like a category
_FEWEST_QUERIES = 5  # of a slot; fewer give no usable standard error
_LEAST_GAIN = 0.05  # nats per query; a ranker gains as much just by ruling out other kinds
_MOST_FORGONE = 0.3  # nats per query that may be lost by letting the baseline answer
_LEAST_LOG_SOFTMAX = -20.0  # lower ones are clipped, so that one query does not decide


def assess_and_calibrate(
    ranker: Ranker, split: ValidationSplit, rng: np.random.Generator
) -> tuple[QueryCalibration, Assessment | None]:
    """If no facts could be held out there is no assessment, and probabilities are base rates."""
    if not split.disjoint:
        return QueryCalibration.unfitted(split.missing_share / (1 - split.missing_share)), None
    held_out, constrained = split.held_out, ConstrainedRanker(ranker, split.constraints)
    ranked, usual = RankedQueries.of(constrained, held_out), split.baseline_results
    schema, (slot, arguments) = split.graph.schema, held_out.queries
    fair = split.unmirrored(Claims(schema.slot_relation[slot], arguments))
    cases = ranked.rank[fair], usual[0, fair], held_out.facts(schema)[fair]
    assessment = assess_ranks(*cases) if fair.any() else None
    of_ranker, of_baseline = np.maximum([ranked.log_softmax, usual[1]], _LEAST_LOG_SOFTMAX)
    if unlearned := _unlearned(split.graph, slot, of_ranker - of_baseline):
        constrained = ConstrainedRanker(ranker, split.constraints, unlearned)
        ranked = RankedQueries.of(constrained, held_out)
    calibration = CalibrationData.of(constrained, ranked, split, rng).fit(split.known_share)
    return replace(calibration, unlearned=unlearned), assessment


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
    no_gain = (mean < 2 * error + _LEAST_GAIN) & (mean + error < _MOST_FORGONE)
    return np.flatnonzero(few & no_gain & (count >= _FEWEST_QUERIES)).tolist()
