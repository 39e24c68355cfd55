"""What `auto` tries. The result is made of the other models' parts, so it has no `predict`."""

import time
from dataclasses import replace

import numpy as np

from ...inference import MOST_BLENDED
from ...training import Examples, FitRequest, Fitted, PartFit, ValidationSplit, fit_best_of
from ..additive import learn as additive
from ..analogies.predict import AnalogyPart
from ..anchored import learn as anchored
from ..factors.learn import FactorFit
from ..spaloc import learn as spaloc
from ..spaloc.settings import MAX_BREADTH

_FACTOR_SHARE, _ADDITIVE_SHARE = 0.2, 0.1  # of a time limit; the network needs most of it
_MOST_SQUARED_DEGREE = 150  # on average; SpaLoc forms a triple for any two neighbours of an entity


def fit_ranking(request: FitRequest, split: ValidationSplit) -> Fitted:
    """The parts that are tied to entities come first, so that the time left is known."""
    blends = split.disjoint and not request.inductive and len(split.graph.entities) <= MOST_BLENDED
    return anchored.fit_ranking(request, split, _fit_parts(request, split) if blends else [])


def _fit_parts(request: FitRequest, split: ValidationSplit) -> list[PartFit]:
    graph, budget = split.graph, request.budget
    fits: list[PartFit] = [FactorFit(request, split, budget.after(_FACTOR_SHARE))]
    if (graph.schema.arity[request.relations] > 2).any():
        fits.append(PartFit(AnalogyPart("analogies", graph.schema, {}, {})))
    seconds = _ADDITIVE_SHARE * budget.seconds
    if additive.worth_blending(request, seconds) and not budget.interrupted:
        fits.append(additive.AdditiveFit(request, graph, {"trials": 1}, time.monotonic() + seconds))
    return fits


def fit_rules(request: FitRequest, examples: Examples) -> Fitted:
    """Try an anchored network, then SpaLoc, then a deeper anchored network.

    SpaLoc comes first for a unary target. An anchored network needs twice the depth there, as a
    path has to lead from the entity to the evidence and back.
    """
    facts, plans = request.facts, anchored.rule_plans(request, examples)
    squared_degree = np.mean(facts.neighbours.degree.astype(np.float64) ** 2)
    if facts.schema.max_arity < MAX_BREADTH and squared_degree <= _MOST_SQUARED_DEGREE:
        unary = (facts.schema.arity[request.relations] == 1).any()
        plans.insert(0 if unary else 1, (spaloc.train_machine, replace(request, kind="spaloc")))
    return fit_best_of(examples, plans)


def warm_up_ranking(request: FitRequest) -> None:
    anchored.warm_up(request)
    if additive.worth_blending(request) and not request.inductive:
        additive.warm_up(request)


def warm_up_rules(request: FitRequest) -> None:
    anchored.warm_up(request)
    spaloc.warm_up(replace(request, kind="spaloc"))
