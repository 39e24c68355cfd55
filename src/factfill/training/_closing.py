"""The end of a fit to incomplete facts: the blend, the calibration, and the time they need."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from ..evaluation import HeldOut
from ..models import (
    UNTRUSTED,
    AnchoredNetwork,
    Blend,
    BlendRanker,
    NetworkRanker,
    Part,
    PartRanker,
    Ranker,
)
from ..progress import silence
from ..store import Facts, Fingerprint, name_hashes
from ._blending import BlendSample
from ._checking import Checker
from ._holding import ValidationSplit
from ._loop import TrainingResult
from ._request import FitRequest, Fitted

CLOSING_SHARE = 1 / 7
"""The most of a time limit that goes to calibration."""
_FIT_SECONDS, _REGRESSION_SECONDS = 0.1, 3e-5
"""About what the regressions of one calibration take at the least, and for each query."""


class PartFit(Protocol):
    """A part that was fitted without the held-out facts."""

    refit_seconds: float

    @property
    def part(self) -> Part: ...

    def refit(self) -> Part:
        """The part for all of the facts."""


def plan_closing(
    request: FitRequest,
    split: ValidationSplit,
    network: AnchoredNetwork | None,
    fits: list[PartFit],
) -> tuple[float, float]:
    """The share of the held-out data that `close` can afford, and the seconds to keep for it."""
    if request.limits.deadline == math.inf:
        return 1.0, 0.0
    graph, trial, queries = split.graph, split.held_out.take(slice(32)), split.held_out
    graph.answers(trial.queries)  # builds an index, which is not what is being timed
    rankers = _rankers(graph, network, fits)
    # The first pass computes backgrounds. The last has more queries of the same slots.
    passes = trial, trial, trial.take(np.tile(np.arange(len(trial)), 3))
    cold, warm, long = (seconds_for(partial(_rank, each, rankers)) for each in passes)
    per_query = max(long - warm, warm / 8) / (2 * len(trial))
    per_query += _REGRESSION_SECONDS
    per_slot = max(0, cold - per_query * len(trial)) / len(set(trial.queries.slot))
    rounds = bool(network) + bool(fits)
    count = sum(split.work)
    cost = rounds * (per_query * count + 2 * per_slot * len(set(queries.queries.slot)))
    refits = sum(each.refit_seconds for each in fits) * split.missing.returned
    left = max(0, request.limits.seconds_left - refits)
    reserve = min(cost, left * (CLOSING_SHARE if network else 1))
    return reserve / cost, reserve + refits + rounds * _FIT_SECONDS


def _rankers(graph: Facts, network: AnchoredNetwork | None, fits: list[PartFit]) -> list[Ranker]:
    """Each part alone, the network first."""
    parts: list[Ranker] = [PartRanker(each.part, graph) for each in fits]
    return [NetworkRanker(network, graph), *parts] if network else parts


def _rank(trial: HeldOut, rankers: list[Ranker]) -> None:
    with silence():
        for ranker in rankers:
            trial.ranks(ranker)


def close(
    request: FitRequest,
    split: ValidationSplit,
    network: AnchoredNetwork | None,
    fits: list[PartFit],
    outcome: TrainingResult,
) -> Fitted:
    """Weight the parts, calibrate, and give the held-out facts back to the parts that are kept."""
    graph, rng = split.graph, request.rng
    kinds = ["anchored"] * bool(network) + [each.part.kind for each in fits]
    rankers = _rankers(graph, network, fits)
    checker, checked = Checker(split, rng), []
    with silence():
        sample = BlendSample.hold(rankers, split.held_out, rng)
        kept, figures = sample.select(), dict(zip(kinds, sample.alone, strict=True))
        fits = [each for each in fits if kinds.index(each.part.kind) in kept]
        free, blend, sharpness = None, None, 1.0
        if network:
            sharpness = sample.fit([0])[0][0] if split.apart else UNTRUSTED
            network.sharpness.fill_(sharpness)
            checked.append(checker.check(free := NetworkRanker(network, graph)))
        if fits:
            trust = 1 if split.apart else UNTRUSTED
            weights = {
                kinds[column]: (trust * each / (1 if column else sharpness)).tolist()
                for column, each in sample.by_slot(kept, graph.schema.slots).items()
            }
            fingerprint = Fingerprint.of(request.facts if split.missing.returned else graph)
            parts = [each.part for each in fits]
            blend = Blend(parts, weights, name_hashes(graph.entities), fingerprint)
            checked.append(checker.check(BlendRanker(blend, graph, free)))
    odds, assessment = [each for each, _ in checked], checked[-1][1]
    if blend and split.missing.returned and split.apart and not request.limits.interrupted:
        blend = replace(blend, parts=[each.refit() for each in fits])
    return Fitted(network, odds, "MRR", outcome, blend, figures, assessment, split.census)


def seconds_for(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began
