"""The end of a fit to incomplete facts: the blend, the calibration, and the time they need."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from ..evaluation import HeldOut, ranking_metrics
from ..facts import Facts, Fingerprint
from ..models import (
    AnchoredNetwork,
    Blend,
    BlendRanker,
    NetworkRanker,
    Part,
    PartRanker,
    QueryOdds,
    Ranker,
)
from ..progress import silence
from ._blending import Contest
from ._calibration import CLAIMS_PER_PROBE, fit_query_odds
from ._holding import Holding
from ._loop import Outcome
from ._request import Fitted, Request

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
    request: Request, holding: Holding, network: AnchoredNetwork | None, fits: list[PartFit]
) -> tuple[float, float]:
    """The share of the held-out data that `close` can afford, and the seconds to keep for it."""
    if request.limits.deadline == math.inf:
        return 1.0, 0.0
    graph, trial, queries = holding.graph, holding.queries.take(slice(32)), holding.queries
    graph.answers(trial.questions)  # builds an index, which is not what is being timed
    rankers = _rankers(graph, network, fits)
    # The first pass computes backgrounds. The last has more queries of the same slots.
    passes = trial, trial, trial.take(np.tile(np.arange(len(trial)), 3))
    cold, warm, long = (seconds_for(partial(_rank, each, rankers)) for each in passes)
    per_query = max(long - warm, warm / 8) / (2 * len(trial))
    per_query += _REGRESSION_SECONDS
    per_slot = max(0, cold - per_query * len(trial)) / len(set(trial.questions.slot))
    rounds = bool(network) + bool(fits)
    count = 4 * len(queries) + holding.probes * (1 + CLAIMS_PER_PROBE * graph.schema.max_arity)
    cost = rounds * (per_query * count + 2 * per_slot * len(set(queries.questions.slot)))
    refits = sum(each.refit_seconds for each in fits) * holding.missing.returned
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
    request: Request,
    holding: Holding,
    network: AnchoredNetwork | None,
    fits: list[PartFit],
    outcome: Outcome,
) -> Fitted:
    """Weight the parts, calibrate, and give the held-out facts back to the parts that are kept."""
    graph, rng = holding.graph, request.rng
    kinds = ["anchored"] * bool(network) + [each.part.kind for each in fits]
    rankers = _rankers(graph, network, fits)

    def calibrate(ranker: Ranker) -> QueryOdds:
        held = holding.queries, holding.targets, holding.true, holding.missing
        return fit_query_odds(ranker, *held, holding.probes, rng)

    with silence():
        contest = Contest.hold(rankers, holding.queries, rng)
        kept, figures = contest.select(), dict(zip(kinds, contest.alone, strict=True))
        fits = [each for each in fits if kinds.index(each.part.kind) in kept]
        odds, free, sharpness = [], None, 1.0
        if network:
            network.sharpness.fill_(sharpness := contest.fit([0])[0][0])
            odds.append(calibrate(free := NetworkRanker(network, graph)))
        if not fits:
            return Fitted(network, odds, "MRR", outcome, None, figures)
        weights = {
            kinds[column]: (each / (1 if column else sharpness)).tolist()
            for column, each in contest.by_slot(kept, graph.schema.slots).items()
        }
        fingerprint = Fingerprint.of(request.facts if holding.missing.returned else graph)
        blend = Blend([each.part for each in fits], weights, graph.entities, fingerprint)
        odds.append(calibrate(ranker := BlendRanker(blend, graph, free)))
        outcome.best = ranking_metrics(holding.queries.ranks(ranker))["mrr"]
    if holding.missing.returned and holding.apart and not request.limits.interrupted:
        blend = replace(blend, parts=[each.refit() for each in fits])
    return Fitted(network, odds, "MRR", outcome, blend, figures)


def seconds_for(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began
