"""Fitting the anchored network, to incomplete facts or to labels."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...evaluation import HeldOut
from ...stopping import OutOfTime, timed
from ...training import (
    ALONE,
    Examples,
    FitRequest,
    Fitted,
    PartFit,
    Schedule,
    Trained,
    Trainer,
    ValidationSplit,
    blend_and_calibrate,
    fit_best_of,
    label_distance,
    one_fact,
    plan_finishing,
    train,
)
from ._ranking_task import BATCH, RankingTask, measure_isolation
from ._rule_task import RuleTask
from ._shape import SHALLOWEST, SMALL_GRAPH, choose_shape
from .network import AnchoredNetwork, AnchoredRules
from .settings import AnchoredShape

_RANKING_RATE = 0.007  # far lower is too slow for a fit of minutes, and far higher is unstable
_CONTINUING_RATE = 0.004  # lower, so that training further does not undo what was learned
_FULL_RATE_STEPS = 1000  # on a large graph, the noise of the full rate soon stops all progress
_RULE_SCHEDULE = Schedule(
    interval=100,  # a validation derives from up to 2,000 entities, and a step from 48
    most_steps=6000,  # only a backstop; patience usually ends the fit
    learning_rate=0.005,  # on the low side, as a gate that is shut by accident has no gradient
    averaged=0.05,  # a long average would blur gates that are still shutting
    patience=10,  # F1 can stay flat until a whole chain is found
    shows_metric=False,
)


def fit_ranking(
    request: FitRequest, split: ValidationSplit, fits: Sequence[PartFit] = ()
) -> Fitted:
    """`fits` are parts to blend it with. It gets the time that they have left over."""
    graph = split.graph
    if request.start:
        network = AnchoredNetwork.restore(request.start).extended(graph.schema)
    else:
        shape = choose_shape(graph, split.held_out, request.settings)
        network = AnchoredNetwork(graph.schema, shape)
    network.sharpness.fill_(1)
    network.dropout *= min(1, SMALL_GRAPH / len(graph))
    rate = _CONTINUING_RATE if request.start else _RANKING_RATE
    steps = _FULL_RATE_STEPS if len(graph) > SMALL_GRAPH else math.inf
    return train_and_finish(request, split, network, RankingTask, rate, list(fits), steps)


def train_and_finish(
    request: FitRequest,
    split: ValidationSplit,
    network: Any,
    make_task: Callable[..., RankingTask],
    rate: float,
    fits: list[PartFit],
    full_rate_steps: float = math.inf,
) -> Fitted:
    """Train a module that has `part()`, in the time that the last stage leaves. Then do that."""
    graph, budget = split.graph, request.budget
    plan = partial(plan_finishing, request, split, network.part(), fits)
    share, reserve = request.decide("finishing", plan)
    split, targets = split.thinned(share), request.targets(graph)
    isolation = measure_isolation(graph, targets, split.held_claims)
    task = make_task(graph, targets, split.held_out, isolation, request.rng, request.processes)
    # Patience lasts about three epochs. On a large graph, every 1,000 steps are validated.
    schedule = Schedule.by_epoch(
        len(task) // BATCH + 1,
        1000,
        learning_rate=rate,
        full_rate_steps=full_rate_steps,
        patience=6,
    )
    training = request.limited(deadline=budget.deadline - reserve)
    result = train(network.to(request.device), task, schedule, training)
    request = replace(request, processes=ALONE, start=None)  # from here each process works alone
    with suppress(OutOfTime), timed(lambda: 0 if budget.interrupted else math.inf):
        return blend_and_calibrate(request, split, network.part(), fits, result)
    # After Ctrl-C the user is waiting, so the last stage starts again on the fewest queries.
    return blend_and_calibrate(request, split.thinned(0), network.part(), fits, result)


def fit_rules(request: FitRequest, examples: Examples) -> Fitted:
    return fit_best_of(examples, rule_plans(request, examples))


def rule_plans(request: FitRequest, examples: Examples) -> list[tuple[Trainer, FitRequest]]:
    """A network of the depth that the labels call for, and one with two more layers."""
    request = replace(request, kind="anchored")
    if request.start or "depth" in request.settings:
        return [(_train_rules, request)]
    least = max(SHALLOWEST, label_distance(request, examples))
    choices = ({**request.settings, "depth": depth} for depth in (least, least + 2))
    return [(_train_rules, replace(request, settings=settings)) for settings in choices]


def _train_rules(request: FitRequest, examples: Examples) -> Trained:
    if request.start:
        network = AnchoredRules.restore(request.start)
    else:
        network = AnchoredRules(request.facts.schema, request.settings)
    task = RuleTask(examples, request.rng, request.processes)
    result = train(network.to(request.device), task, _RULE_SCHEDULE, request)
    return Trained(network.part(), result)


def warm_up(request: FitRequest) -> None:
    """The kernels are compiled for one width, so they are run once at that width."""
    facts = one_fact()
    shape = AnchoredShape.pick(request.start.settings if request.start else request.settings)
    ranker = AnchoredNetwork(facts.schema, shape).part().bind(facts, request.device)
    HeldOut.prepare(facts, facts).ranks(ranker)
