"""What `auto` tries. The result is made of the other models' parts, so it has no `predict`."""

import math
import time
from dataclasses import replace

import numpy as np

from ...inference import MOST_BLENDED
from ...training import Examples, FitRequest, Fitted, PartFit, ValidationSplit, fit_best_of
from ..additive import learn as additive
from ..analogies.predict import AnalogyPart
from ..anchored import learn as anchored
from ..anchored._shape import choose_budget
from ..anchored.settings import AnchoredShape
from ..factors.learn import FactorFit
from ..numbers.learn import fit_numbers
from ..pretrained import PRETRAINED, learn as pretrained
from ..pretrained._remembered import MOST_SLOTS
from ..program import learn as program
from ..spaloc import learn as spaloc
from ..spaloc.settings import MAX_BREADTH

_FACTOR_SHARE, _ADDITIVE_SHARE = 0.2, 0.1  # of a time limit; the network needs most of it
_MOST_SQUARED_DEGREE = 150  # on average; SpaLoc forms a triple for any two neighbours of an entity
_SECONDS_TO_CATCH_UP = 5e-4  # for each fact; a new network took that long on FB15k-237, on one core
_STEPS_TO_CATCH_UP = 4e-3  # the same, in steps


def fit_ranking(request: FitRequest, split: ValidationSplit) -> Fitted:
    """The parts that are tied to entities come first, so that the time left is known."""
    blends = split.disjoint and not request.inductive and len(split.graph.entities) <= MOST_BLENDED
    fit_network = pretrained.fit if _suits_pretrained(request, split) else anchored.fit_ranking
    return fit_network(request, split, _fit_parts(request, split) if blends else [])


def _asks_for_pretrained(request: FitRequest) -> bool:
    """Settings such as `depth` describe a new network."""
    return request.start.kind == PRETRAINED.name if request.start else not request.settings


def _suits_pretrained(request: FitRequest, split: ValidationSplit) -> bool:
    """A new network is better for very many relations, or if it can afford a larger budget."""
    if request.start or request.settings:
        return _asks_for_pretrained(request)
    if split.graph.schema.slots > MOST_SLOTS:
        return False
    budget, facts = request.budget, len(split.graph)
    hurried = budget.seconds < _SECONDS_TO_CATCH_UP * facts
    hurried |= (budget.steps or math.inf) < _STEPS_TO_CATCH_UP * facts
    return hurried or choose_budget(split.graph, split.held_out)["rows"] == AnchoredShape().rows


def _fit_parts(request: FitRequest, split: ValidationSplit) -> list[PartFit]:
    graph, budget = split.graph, request.budget
    fits: list[PartFit] = [FactorFit(request, split, budget.after(_FACTOR_SHARE))]
    if (graph.schema.arity[request.relations] > 2).any():
        fits.append(PartFit(AnalogyPart("analogies", graph.schema, {}, {})))
    if numbers := fit_numbers(graph, request.relations):
        fits.append(PartFit(numbers))
    seconds = _ADDITIVE_SHARE * budget.seconds
    if additive.worth_blending(request, seconds) and not budget.interrupted:
        fits.append(additive.AdditiveFit(request, graph, {"trials": 1}, time.monotonic() + seconds))
    return fits


def fit_rules(request: FitRequest, examples: Examples) -> Fitted:
    """Try a program, an anchored network, SpaLoc, and a deeper anchored network.

    SpaLoc is the first network for a unary target. An anchored one needs twice the depth there, as
    a path has to lead from the entity to the evidence and back.
    """
    facts, plans = request.facts, anchored.rule_plans(request, examples)
    squared_degree = np.mean(facts.neighbours.degree.astype(np.float64) ** 2)
    if facts.schema.max_arity < MAX_BREADTH and squared_degree <= _MOST_SQUARED_DEGREE:
        unary = (facts.schema.arity[request.relations] == 1).any()
        plans.insert(0 if unary else 1, (spaloc.train_machine, replace(request, kind="spaloc")))
    if _tries_program(request):
        plans.insert(0, (program.train_program, replace(request, kind="program")))
    return fit_best_of(examples, plans)


def _tries_program(request: FitRequest) -> bool:
    """Steps and settings ask for a network."""
    return not (request.settings or request.budget.steps)


def warm_up_ranking(request: FitRequest) -> None:
    (pretrained if _asks_for_pretrained(request) else anchored).warm_up(request)
    if additive.worth_blending(request) and not request.inductive:
        additive.warm_up(request)


def warm_up_rules(request: FitRequest) -> None:
    if _tries_program(request):
        program.warm_up(request)
    anchored.warm_up(request)
    spaloc.warm_up(replace(request, kind="spaloc"))
