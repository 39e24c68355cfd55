"""Fitting a network to labels: which network, how deep, and its thresholds."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from ..facts import Facts, Labels
from ..models import MAX_BREADTH, NLM, AnchoredRules, Channels, MachineRules
from ..progress import log, silence
from ._examples import Examples
from ._extension import Extension
from ._loop import Recipe, train
from ._request import Fitted, Request
from ._settings import Optimising
from ._shape import label_distance
from ._subgraphs import SubgraphTraining

_MOST_STEPS = 6000
_MOST_SQUARED_DEGREE = 150


def fit_rules(request: Request, labels: Labels, held: np.ndarray | None) -> Fitted:
    """`labels` are in the numbering of the request's facts. `held` masks validation entities.

    `auto` tries networks from the cheapest up, until one makes no error on validation.
    """
    examples = Examples.divide(request.facts, labels, request.relations.tolist(), held, request.rng)
    if (examples.training & examples.validating).any():
        log.warning("There are too few labels to hold some out, so validation reuses them all.")
    trials, limits = _trials(request, examples), request.limits
    deadline = limits.deadline
    results: list[Fitted] = []
    for trial in trials:
        if results:
            log.info(f"Validation F1 is {results[-1].outcome.best:.3f}. Next: {trial.kind}.")
        if trial is trials[-1] or deadline == np.inf:
            limits.deadline = deadline
        else:  # leave a third of the time for those that follow
            limits.deadline = deadline - (deadline - time.monotonic()) / 3
        fit = _fit_anchored if trial.kind == "anchored" else _fit_machine
        results.append(fit(trial, examples))
        over = limits.interrupted or time.monotonic() >= deadline
        if limits.team.agree(over or results[-1].outcome.best == 1):
            break
    best = max(results, key=lambda each: each.outcome.best)
    if limits.interrupted:
        best.outcome.stop = "interrupted"
    return best


def _trials(request: Request, examples: Examples) -> list[Request]:
    """An anchored network of the depth that the labels call for, a deeper one, and SpaLoc.

    SpaLoc comes first for a unary target, whose evidence an anchored network has to carry out and
    back again.
    """
    if request.start or request.kind not in ("auto", "anchored"):
        return [request]
    least = max(4, label_distance(examples.facts, examples.labels.true))
    depths = [request.settings["depth"]] if "depth" in request.settings else [least, least + 2]
    trials = [
        replace(request, kind="anchored", settings={**request.settings, "depth": d}) for d in depths
    ]
    if request.kind == "auto" and _suits_spaloc(examples.facts):
        unary = (request.facts.schema.arity[request.relations] == 1).any()
        trials.insert(0 if unary else 1, replace(request, kind="spaloc"))
    return trials[:1] if request.limits.steps else trials


def _suits_spaloc(facts: Facts) -> bool:
    """SpaLoc forms a triple for every two neighbours of an entity, which hubs make too many."""
    squares = float(np.mean(facts.neighbours.degree.astype(np.float64) ** 2))
    return facts.schema.max_arity < MAX_BREADTH and squares <= _MOST_SQUARED_DEGREE


def _fit_anchored(request: Request, examples: Examples) -> Fitted:
    network = request.start or AnchoredRules(request.facts.schema, request.settings)
    recipe = Recipe(100, _MOST_STEPS, learning_rate=0.005, averaged=0.05, patience=10)
    task = Extension(examples, request.rng, request.limits.team)
    return _train(request, network, task, recipe, cost=task.cost)


def _fit_machine(request: Request, examples: Examples) -> Fitted:
    facts, network = request.facts, request.start
    if network is None:
        inputs, outputs = (
            Channels.of(each.claims()).patterns for each in (facts, examples.labels.true)
        )
        # A path grows by one fact in every two layers: one to expand it, and one to reduce.
        depth = max(4, 2 * label_distance(facts, examples.labels.true) - 2)
        settings = {"depth": depth, **request.settings, "inputs": inputs, "outputs": outputs}
        network = MachineRules(facts.schema, request.kind, settings)
    linked = not isinstance(network.machine, NLM) and network.machine.shape.expand == "linked"
    task = SubgraphTraining(examples, request.settings, linked, request.rng, request.limits.team)
    chosen = Optimising.pick(request.settings)
    recipe = Recipe(
        100, _MOST_STEPS, chosen.learning_rate, chosen.weight_decay, averaged=0.1, patience=6
    )
    return _train(request, network, task, recipe)


def _train(
    request: Request,
    network: AnchoredRules | MachineRules,
    task: Extension | SubgraphTraining,
    recipe: Recipe,
    **options: Any,
) -> Fitted:
    outcome = train(
        network.to(request.device),
        task,
        recipe,
        request.limits,
        trained=bool(request.start),
        **options,
    )
    with silence():
        odds = [each.odds() for each in task.verdicts(network)]  # type: ignore[arg-type]
    return Fitted(network, odds, task.metric, outcome)
