"""Fitting a network to incomplete facts, from the split to the calibration."""

import math
import time
from collections.abc import Callable

import numpy as np

from ..errors import InputError
from ..evaluation import HeldOut
from ..facts import ABSENT, Claims, Facts, hold_out
from ..models import (
    AnchoredNetwork,
    AnchoredShape,
    Channels,
    NetworkRanker,
    SubgraphRanker,
    SubgraphScorer,
)
from ..progress import counted, log, silence
from ._calibration import CLAIMS_PER_PROBE, fit_claim_odds, fit_sharpness
from ._contrast import Discrimination
from ._depth import choose_depth
from ._loop import Limits, Recipe, train
from ._recovery import BATCH, Recovery, measure_isolation
from ._request import Fitted, Request
from ._settings import Optimising, Sparsity

_HELD_SHARE = 0.1
_MOST_HELD = 2000
_FEWEST_HELD = 10
_PROBES = 300
_MOST_EPOCHS = 40
_CONTINUING_RATE = 0.004
_MOST_SUBGRAPHS = 1000


def fit_completion(request: Request, valid: Facts | None, missing_share: float) -> Fitted:
    """`valid` has the request's schema. Without it, some of the facts are held out."""
    graph, test = (request.facts, valid) if valid else _split(request)
    true = test.within(graph)
    if not len(true):
        raise InputError("--valid has no fact whose entities are all among the facts.")
    if valid and (shared := true.find(graph.claims()) != ABSENT).any():
        graph = graph.subset(~shared)
        if not len(request.targets(graph)):
            raise InputError("--valid holds all of the facts, so none are left to learn from.")
        log.warning(f"Not learned from: {counted(shared.sum(), 'fact')} also in --valid.")
    claims = true.claims(request.rng.permutation(len(true)))
    missing = len(request.targets(request.facts)) * missing_share / (1 - missing_share)
    if request.kind in ("spaloc", "nlm"):
        return _fit_scorer(request, graph, claims, missing)
    return _fit_anchored(request, graph, test, claims, missing)


def _fit_anchored(
    request: Request, graph: Facts, test: Facts, true: Claims, missing: float
) -> Fitted:
    targets, rng = request.targets(graph), request.rng
    held_out = HeldOut.prepare(graph, test)
    held_out = held_out.take(rng.permutation(len(held_out))[: 2 * _MOST_HELD])
    task = Recovery(graph, targets, held_out, measure_isolation(graph, targets, true), rng)

    shape = {"depth": choose_depth(graph, held_out), **request.settings}
    network = request.start or AnchoredNetwork(graph.schema, AnchoredShape(**shape))
    network.to(request.device).eval().sharpness.fill_(1)
    share = _fit_into_time(network, task, request.limits)
    epoch = len(task) // BATCH + 1
    recipe = Recipe(
        interval=int(np.clip(epoch // 2, 50, 1000)),
        most_steps=max(2000, _MOST_EPOCHS * epoch),
        learning_rate=_CONTINUING_RATE if request.start else 0.007,
        patience=6,
    )
    outcome = train(network, task, recipe, request.limits, trained=bool(request.start))

    with silence():
        network.sharpness.fill_(fit_sharpness(NetworkRanker(network, graph), task.held_out))
        counts = max(8, int(share * _MOST_HELD)), max(8, int(share * _PROBES))
        odds = fit_claim_odds(NetworkRanker(network, graph), targets, true, missing, *counts, rng)
    return Fitted(network, [odds], task.metric, outcome)


def _fit_scorer(request: Request, graph: Facts, true: Claims, missing: float) -> Fitted:
    settings = {**request.settings, "inputs": Channels.of(graph.claims()).patterns}
    network = request.start or SubgraphScorer(graph.schema, request.kind, settings)
    ranker, targets = (
        SubgraphRanker(network.to(request.device).eval(), graph),
        request.targets(graph),
    )
    count, limits = _MOST_SUBGRAPHS, request.limits
    if limits.deadline < math.inf:  # calibration scores four claims for each held-out fact
        trial = true.take(slice(16))
        each = 4 * _seconds(lambda: ranker.score(trial)) / len(trial.relation)
        count = int(np.clip(limits.seconds_left / 7 / each, 8, count))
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
        odds = fit_claim_odds(
            ranker, targets, true, missing, count, 3 * count, request.rng, by_rank=False
        )
    return Fitted(network, [odds], task.metric, outcome)


def _split(request: Request) -> tuple[Facts, Facts]:
    """The facts to learn from, and those to validate on."""
    facts, rng = request.facts, request.rng
    targets = request.targets(facts)
    held = hold_out(facts, targets, min(_MOST_HELD, math.ceil(_HELD_SHARE * len(targets))), rng)
    if held.sum() >= _FEWEST_HELD:
        log.info(f"Holding out {counted(held.sum(), 'fact')} for validation.")
        return facts.subset(~held), facts.subset(held)
    log.warning(
        "Too few facts can be held out, so validation reuses the training facts. "
        "Its figure and the probabilities will be optimistic."
    )
    held[rng.permutation(targets)[:_MOST_HELD]] = True
    return facts, facts.subset(held)


def _seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def _fit_into_time(network: AnchoredNetwork, task: Recovery, limits: Limits) -> float:
    """Keep calibration to a seventh of the time, and bring the deadline forward to make room.

    Returns the share of the usual held-out data that can be afforded.
    """
    if limits.deadline == math.inf:
        return 1.0
    trial, ranker = task.held_out.take(slice(32)), NetworkRanker(network, task.facts)
    task.facts.answers(trial.questions)  # builds an index, which is not what is being timed
    # Only the first pass has to compute backgrounds.
    seconds = [_seconds(lambda: trial.ranks(ranker)) for _ in range(2)]
    per_query = seconds[1] / len(trial)
    per_slot = max(0, seconds[0] - seconds[1]) / len(set(trial.questions.slot))
    queries = 4 * len(task.held_out) + _PROBES * CLAIMS_PER_PROBE * task.facts.schema.max_arity
    cost = per_query * queries + 4 * per_slot * len(set(task.held_out.questions.slot))
    reserve = min(cost, max(0, limits.seconds_left) / 7)
    limits.deadline -= reserve
    task.held_out = task.held_out.take(slice(max(32, int(reserve / cost * len(task.held_out)))))
    return reserve / cost
