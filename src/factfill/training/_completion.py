"""Fitting the anchored network to incomplete facts, from the split to the calibration."""

import math
import time
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch

from ..evaluation import HeldOut
from ..facts import ABSENT, Claims, Facts, Schema, hold_out
from ..models import AnchoredNetwork, AnchoredShape, NetworkRanker
from ..progress import counted, log, silence
from ._calibration import CLAIMS_PER_PROBE, ClaimOdds, fit_claim_odds, fit_sharpness
from ._depth import choose_depth
from ._loop import Limits, Outcome, Recipe, train
from ._recovery import BATCH, Recovery, measure_isolation

_HELD_SHARE = 0.1
_MOST_HELD = 2000
_FEWEST_HELD = 10
_PROBES = 300
_MOST_EPOCHS = 40


@dataclass(frozen=True)
class Request:
    """What to learn. `facts`, `valid` and `start` share one schema."""

    facts: Facts
    relations: np.ndarray  # ids of the relations to predict
    valid: Facts | None
    start: AnchoredNetwork | None
    shape: dict[str, int]  # the fields of AnchoredShape that the user set
    missing_share: float
    device: torch.device

    def targets(self, facts: Facts) -> np.ndarray:
        return np.flatnonzero(np.isin(facts.relation, self.relations))


def fit_anchored(
    request: Request, limits: Limits, rng: np.random.Generator
) -> tuple[AnchoredNetwork, ClaimOdds, Outcome]:
    graph, test = _split(request, rng)
    targets = request.targets(graph)
    held_out = HeldOut.prepare(graph, test)
    held_out = held_out.take(rng.permutation(len(held_out))[: 2 * _MOST_HELD])
    true = _claims_within(graph, test, rng)
    task = Recovery(graph, targets, held_out, measure_isolation(graph, targets, true), rng)

    shape = {"depth": choose_depth(graph, held_out), **request.shape}
    network = request.start or AnchoredNetwork(graph.schema, AnchoredShape(**shape))
    network.to(request.device).eval().sharpness.fill_(1)
    share = _fit_into_time(network, task, limits)
    epoch = len(task) // BATCH + 1
    recipe = Recipe(int(np.clip(epoch // 2, 50, 1000)), max(2000, _MOST_EPOCHS * epoch))
    outcome = train(network, task, recipe, limits, trained=request.start is not None)

    missing = len(request.targets(request.facts)) / (1 / request.missing_share - 1)
    with silence():
        network.sharpness.fill_(fit_sharpness(NetworkRanker(network, graph), task.held_out))
        counts = max(8, int(share * _MOST_HELD)), max(8, int(share * _PROBES))
        odds = fit_claim_odds(NetworkRanker(network, graph), targets, true, missing, *counts, rng)
    return network, odds, outcome


def warm_up(width: int, device: torch.device) -> None:
    """Compile the kernels or load them from their cache. That is not learning, and is not timed."""
    pair = Facts(
        Schema(("r",), (2,)), pl.Series(["a", "b"]), np.zeros(1, "i4"), np.arange(2, dtype="i4")
    )
    with torch.random.fork_rng(devices=[]), silence():
        network = AnchoredNetwork(pair.schema, AnchoredShape(width=width)).to(device)
        HeldOut.prepare(pair, pair).ranks(NetworkRanker(network, pair))


def _split(request: Request, rng: np.random.Generator) -> tuple[Facts, Facts]:
    """The facts to learn from, and those to validate on."""
    facts = request.facts
    if request.valid is not None:
        return facts, request.valid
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


def _claims_within(graph: Facts, test: Facts, rng: np.random.Generator) -> Claims:
    """The test facts whose entities are all in the graph, shuffled."""
    claims = graph.encode(test.to_frame()).take(rng.permutation(len(test)))
    return claims.take((claims.arguments != ABSENT).sum(1) == graph.schema.arity[claims.relation])


def _fit_into_time(network: AnchoredNetwork, task: Recovery, limits: Limits) -> float:
    """Keep calibration to a seventh of the time, and bring the deadline forward to make room.

    Returns the share of the usual held-out data that can be afforded.
    """
    if limits.deadline == math.inf:
        return 1.0
    trial, ranker = task.held_out.take(slice(32)), NetworkRanker(network, task.facts)
    task.facts.answers(trial.questions)  # builds an index, which is not what is being timed
    seconds = []
    for _ in range(2):  # only the first pass has to compute backgrounds
        began = time.monotonic()
        trial.ranks(ranker)
        seconds.append(time.monotonic() - began)
    per_query = seconds[1] / len(trial)
    per_slot = max(0, seconds[0] - seconds[1]) / len(set(trial.questions.slot))
    queries = 4 * len(task.held_out) + _PROBES * CLAIMS_PER_PROBE * task.facts.schema.max_arity
    cost = per_query * queries + 4 * per_slot * len(set(task.held_out.questions.slot))
    reserve = min(cost, max(0, limits.seconds_left) / 7)
    limits.deadline -= reserve
    task.held_out = task.held_out.take(slice(max(32, int(reserve / cost * len(task.held_out)))))
    return reserve / cost
