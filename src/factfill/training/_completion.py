"""Fitting a model to incomplete facts: its parts in turn, their blend, and the calibration.

Under a time limit, the parts that are tied to entities come first and get a share of it. What they
took is then known, so the network can have all the rest but for the closing work.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..errors import InputError
from ..evaluation import ranking_metrics
from ..facts import Facts, Fingerprint
from ..models import (
    Analogies,
    AnchoredNetwork,
    AnchoredShape,
    Blend,
    BlendRanker,
    Channels,
    NetworkRanker,
    Part,
    PartRanker,
    QueryOdds,
    Ranker,
    SubgraphRanker,
    SubgraphScorer,
)
from ..progress import silence
from ._blending import Contest
from ._calibration import CLAIMS_PER_PROBE, fit_claim_odds, fit_query_odds
from ._contrast import Discrimination
from ._depth import choose_depth
from ._factorising import MOST_FACTORED, FactorFit
from ._holding import Holding
from ._latent import AdditiveFit, RescalFit, additive_seconds
from ._loop import Outcome, Recipe, train
from ._recovery import BATCH, Recovery, measure_isolation
from ._request import Fitted, Request
from ._settings import Optimising, Sparsity
from ._team import Team


class PartFit(Protocol):
    """A part that was fitted without the held-out facts."""

    refit_seconds: float

    @property
    def part(self) -> Part: ...

    def refit(self) -> Part:
        """The part for all of the facts."""


@dataclass
class _Counted:
    """A part that has nothing to fit."""

    part: Part
    refit_seconds: float = 0.0

    def refit(self) -> Part:
        return self.part


_MOST_EPOCHS = 40
_CONTINUING_RATE = 0.004
_MOST_SUBGRAPHS = 1000
_FACTOR_SHARE, _ADDITIVE_SHARE, _CLOSING_SHARE = 0.2, 0.1, 1 / 7
_MOST_ADDITIVE_SECONDS = 10
_MOST_DENSE_CELLS = 1 << 24
"""The most logits that calibrating a lone additive model or RESCAL computes per pass."""
_FIT_SECONDS = 0.1
"""About what the regressions of one calibration take, whatever their size."""


def fit_completion(request: Request, valid: Facts | None, missing_share: float) -> Fitted:
    holding = Holding.of(request, valid, missing_share)
    if request.kind in ("spaloc", "nlm"):
        return _fit_scorer(request, holding)
    if request.kind in ("additive", "rescal"):
        return _fit_alone(request, holding)

    graph, limits = holding.graph, request.limits
    fits = _fit_parts(request, holding) if request.kind == "auto" and holding.apart else []
    if (network := request.start) is None:
        depth = request.settings.get("depth") or choose_depth(graph, holding.queries)
        network = AnchoredNetwork(
            graph.schema, AnchoredShape(**{**request.settings, "depth": depth})
        )
    network.to(request.device).eval().sharpness.fill_(1)
    share, closing = limits.decide(
        "closing", lambda: _plan_closing(request, holding, network, fits)
    )
    holding = holding.thinned(share)
    targets = request.targets(graph)
    isolation = measure_isolation(graph, targets, holding.true)
    task = Recovery(graph, targets, holding.queries, isolation, request.rng, limits.team)
    epoch = len(task) // BATCH + 1
    recipe = Recipe(
        interval=int(np.clip(epoch // 2, 50, 1000)),
        most_steps=max(2000, _MOST_EPOCHS * epoch),
        learning_rate=_CONTINUING_RATE if request.start else 0.007,
        patience=6,
    )
    with limits.narrowed(limits.deadline - closing, limits.steps) as own:
        outcome = train(network, task, recipe, own, trained=bool(request.start))
    limits.team = Team()  # from here on each process works alone
    return _close(request, holding, network, fits, outcome)


def _fit_parts(request: Request, holding: Holding) -> list[PartFit]:
    """The parts that are tied to entities, as far as this graph and the time allow."""
    graph, limits, fits = holding.graph, request.limits, list[PartFit]()
    if len(graph.entities) > MOST_FACTORED:
        return fits
    fits.append(FactorFit(request, graph, holding.queries, limits.after(_FACTOR_SHARE)))
    if (graph.schema.arity[request.relations] > 2).any():
        fits.append(_Counted(Analogies(graph.schema, {}, {})))
    seconds = _ADDITIVE_SHARE * (limits.deadline - limits.began)
    allowed = min(_MOST_ADDITIVE_SECONDS, seconds)
    if additive_seconds(request) <= allowed and not (limits.steps or limits.interrupted):
        deadline = time.monotonic() + seconds
        fits.append(AdditiveFit(request, graph, {"trials": 1}, deadline))
    return fits


def _fit_alone(request: Request, holding: Holding) -> Fitted:
    graph, limits, schema = holding.graph, request.limits, holding.graph.schema
    for relation in request.relations[schema.arity[request.relations] != 2][:1]:
        raise InputError(
            f"--model {request.kind} predicts only relations of two arguments, and "
            f"{schema.names[relation]!r} has {schema.arities[relation]}. Name the others with "
            "--target, or use --model auto."
        )
    holding = holding.thinned(
        min(1, _MOST_DENSE_CELLS / len(graph.entities) / len(holding.queries))
    )
    deadline = time.monotonic() + limits.seconds_left * (0.5 if holding.missing.returned else 0.8)
    fit: PartFit
    if request.kind == "additive":
        fit = AdditiveFit(request, graph, request.settings, deadline)
    else:
        fit = RescalFit(request, graph, holding.queries, deadline)
    outcome = Outcome(stop="interrupted" if limits.interrupted else "converged")
    if time.monotonic() > deadline:
        outcome.stop = "time"
    holding = holding.thinned(_plan_closing(request, holding, None, [fit])[0])
    return _close(request, holding, None, [fit], outcome)


def _plan_closing(
    request: Request, holding: Holding, network: AnchoredNetwork | None, fits: list[PartFit]
) -> tuple[float, float]:
    """The share of the held-out data that `_close` can afford, and the seconds to keep for it."""
    if request.limits.deadline == math.inf:
        return 1.0, 0.0
    graph, trial, queries = holding.graph, holding.queries.take(slice(32)), holding.queries
    graph.answers(trial.questions)  # builds an index, which is not what is being timed
    rankers: list[Ranker] = [PartRanker(each.part, graph) for each in fits]
    rankers += [NetworkRanker(network, graph)] if network else []
    # Only the first pass has to compute backgrounds.
    seconds = [_seconds(lambda: [trial.ranks(each) for each in rankers]) for _ in range(2)]
    per_slot = max(0, seconds[0] - seconds[1]) / len(set(trial.questions.slot))
    rounds = bool(network) + bool(fits)
    passes = 4 * len(queries) + holding.probes * (1 + CLAIMS_PER_PROBE * graph.schema.max_arity)
    cost = rounds * (seconds[1] / len(trial) * passes + per_slot * len(set(queries.questions.slot)))
    refits = sum(each.refit_seconds for each in fits) * holding.missing.returned
    left = max(0, request.limits.seconds_left - refits)
    reserve = min(cost, left * (_CLOSING_SHARE if network else 1))
    return reserve / cost, reserve + refits + rounds * _FIT_SECONDS


def _close(
    request: Request,
    holding: Holding,
    network: AnchoredNetwork | None,
    fits: list[PartFit],
    outcome: Outcome,
) -> Fitted:
    """Weight the parts, calibrate, and give the held-out facts back to the parts that are kept."""
    graph, rng = holding.graph, request.rng
    kinds = ["anchored"] * bool(network) + [each.part.kind for each in fits]
    rankers: list[Ranker] = [NetworkRanker(network, graph)] if network else []
    rankers += [PartRanker(each.part, graph) for each in fits]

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


def _fit_scorer(request: Request, holding: Holding) -> Fitted:
    graph, true, limits = holding.graph, holding.true, request.limits
    settings = {**request.settings, "inputs": Channels.of(graph.claims()).patterns}
    network = request.start or SubgraphScorer(graph.schema, request.kind, settings)
    ranker = SubgraphRanker(network.to(request.device).eval(), graph)
    count, targets = _MOST_SUBGRAPHS, request.targets(graph)
    if limits.deadline < math.inf:  # calibration scores four claims for each held-out fact
        trial = true.take(slice(16))
        each = 4 * limits.decide("claims", lambda: _seconds(lambda: ranker.score(trial)))
        each /= len(trial.relation)
        count = int(np.clip((limits.deadline - limits.began) * _CLOSING_SHARE / each, 8, count))
        limits.deadline -= count * each
    optimising, sparsity = Optimising.pick(settings), Sparsity.pick(settings)
    task = Discrimination(
        graph, targets, true.take(slice(count)), optimising.batch, sparsity, request.rng
    )
    epoch = 2 * len(targets) // optimising.batch + 1
    recipe = Recipe(
        int(np.clip(epoch // 2, 50, 500)),
        max(2000, _MOST_EPOCHS * epoch),
        optimising.learning_rate,
        optimising.weight_decay,
    )
    outcome = train(network, task, recipe, limits, trained=bool(request.start))
    with silence():
        odds = fit_claim_odds(ranker, holding.targets, true, count, holding.missing, request.rng)
    return Fitted(network, [odds], task.metric, outcome)


def _seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began
