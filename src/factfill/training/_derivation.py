"""Fitting a network to labels: which network, how deep, and its thresholds."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..evaluation import (
    FEWEST_TO_TELL,
    Assessment,
    Figure,
    LabelledPredictions,
    Verdict,
    joint_verdict,
    mean_figure,
    verdict_of,
)
from ..models import (
    MAX_BREADTH,
    NLM,
    AnchoredRules,
    Channels,
    ClaimCalibration,
    MachineRules,
    RuleNetwork,
)
from ..progress import log, silence
from ..stopping import OutOfTime
from ..store import Facts, Labels
from ._examples import Examples
from ._extension import RuleTask
from ._label_odds import earned_odds, threshold_odds
from ._loop import Schedule, TrainingResult, train
from ._request import FitRequest, Fitted
from ._settings import Optimising
from ._shape import label_distance
from ._subgraphs import SubgraphTraining

_RECIPE = Schedule(interval=100, most_steps=6000, shows_metric=False)
_MOST_SQUARED_DEGREE = 150
_JUDGING_SHARE, _JUDGING_GRACE = 0.05, 0.8
"""Judging a network gets this share of its time, and these seconds past the limit or Ctrl-C."""
_MOST_REACHED = 1 << 24
"""Entities, over the queries that judge a network: about ten seconds' work at the most."""
_ONLY_SAMPLED = (
    "The whole graph is too much for this dense network, so its threshold comes from subgraphs, "
    "and it is untested. Run evaluate on a smaller graph."
)


class _Trial(NamedTuple):
    """A trained network. Each list has an entry for each target."""

    network: RuleNetwork
    outcome: TrainingResult
    odds: list[ClaimCalibration]
    chosen: list[LabelledPredictions]
    tested: list[LabelledPredictions]

    @property
    def f1(self) -> Figure:
        return mean_figure(list(map(_f1, self.chosen, self.odds)))


def fit_rules(request: FitRequest, labels: Labels, valid: Labels | None) -> Fitted:
    """The labels are in the numbering of the request's facts.

    `auto` tries networks from the cheapest up, until one makes no error on the labels that choose.
    """
    limits, trials = request.limits, list[_Trial]()
    examples = Examples.divide(
        request.facts, labels, request.relations.tolist(), valid, request.rng
    )
    with limits.narrowed(limits.after(0.1), None), limits.enforced():
        distance = limits.decide("distance", lambda: label_distance(request.facts, labels.true))
    plans = _plans(request, distance)
    for plan in plans:
        if trials:
            log.info(f"The {trials[-1].network.kind} network makes errors. Next: {plan.kind}.")
        # Time is left for another kind. A deeper network is no use if this one needs it all.
        share = 2 / 3 if any(each.kind != plan.kind for each in plans[len(trials) :]) else 1
        with limits.narrowed(time.monotonic() + share * limits.seconds_left, limits.steps):
            trials.append(_try(plan, examples, distance))
        over = limits.interrupted or limits.seconds_left <= 0
        if limits.processes.agree(over or trials[-1].f1.value == 1):
            break
    return _assessed(max(trials, key=lambda each: each.f1.low), examples)


def _try(request: FitRequest, examples: Examples, distance: int) -> _Trial:
    limits = request.limits
    end = time.monotonic() + (1 - _JUDGING_SHARE) * limits.seconds_left
    dense_task = None
    with limits.narrowed(end, limits.steps):
        if request.kind == "anchored":
            network, outcome = _fit_anchored(request, examples)
        else:
            network, outcome, dense_task = _fit_machine(request, examples, distance)
    with silence(), limits.enforced(_JUDGING_GRACE):
        sampled = None
        if dense_task and isinstance(network, MachineRules):
            with suppress(OutOfTime):
                sampled = dense_task.judge(network)
        chosen, tested = examples.judge(
            network, [examples.choosing, examples.testing], _MOST_REACHED
        )
    deciding = chosen
    if sampled and not any(each.tally.negatives.any() or each.positives for each in chosen):
        log.warning(_ONLY_SAMPLED)
        # With hardly a true tuple, a fitted threshold is worse than the logit of zero.
        pairs = zip(sampled, chosen, strict=True)
        deciding = [x if x.positives >= FEWEST_TO_TELL else unjudged for x, unjudged in pairs]
    return _Trial(network, outcome, list(map(threshold_odds, deciding)), chosen, tested)


def _assessed(trial: _Trial, examples: Examples) -> Fitted:
    """The figure is the mean over the targets that have a true tuple to be tested on."""
    verdicts = list(map(_verdict, trial.chosen, trial.tested, trial.odds))
    odds = list(map(earned_odds, trial.odds, trial.chosen, trial.tested, verdicts))
    verdicts = list(map(_verdict, trial.chosen, trial.tested, odds))  # a threshold may have moved
    if len(set(verdicts)) > 1:
        for target, verdict in zip(examples.targets, verdicts, strict=True):
            if verdict != "learned":
                log.warning(f"For {examples.facts.schema.names[target]!r}: {verdict}.")
    assessment = None
    if tested := [(x, own) for x, own in zip(trial.tested, odds, strict=True) if x.positives]:
        figure = mean_figure([_f1(*each) for each in tested])
        assessment = Assessment(figure, joint_verdict(verdicts), sum(x.cases for x, _ in tested))
    return Fitted(trial.network, odds, "F1", trial.outcome, assessment=assessment)


def _taken(judged: LabelledPredictions, odds: ClaimCalibration) -> np.ndarray:
    return odds.probability(judged.outcomes.logit.astype(np.float64)) >= 0.5


def _f1(judged: LabelledPredictions, odds: ClaimCalibration) -> Figure:
    return judged.confusion(_taken(judged, odds)).figures()["f1"]


def _verdict(
    chosen: LabelledPredictions, tested: LabelledPredictions, odds: ClaimCalibration
) -> Verdict:
    """The labels that chose the network favour it, so they can count only against it."""
    verdict, both = tested.verdict(_taken(tested, odds)), chosen.joined(tested)
    if (
        verdict == "too little to tell"
        and tested.cases
        and not both.beats_chance(_taken(both, odds))
    ):
        return verdict_of(False, both.cases)
    return verdict


def _plans(request: FitRequest, distance: int) -> list[FitRequest]:
    """An anchored network of the depth that the labels call for, a deeper one, and SpaLoc.

    SpaLoc comes first for a unary target, whose evidence an anchored network has to carry out and
    back again.
    """
    if request.start or request.kind not in ("auto", "anchored"):
        return [request]
    least = max(4, distance)
    depths = [request.settings["depth"]] if "depth" in request.settings else [least, least + 2]
    trials = [
        replace(request, kind="anchored", settings={**request.settings, "depth": d}) for d in depths
    ]
    if request.kind == "auto" and _suits_spaloc(request.facts):
        unary = (request.facts.schema.arity[request.relations] == 1).any()
        trials.insert(0 if unary else 1, replace(request, kind="spaloc"))
    return trials[:1] if request.limits.steps else trials


def _suits_spaloc(facts: Facts) -> bool:
    """SpaLoc forms a triple for every two neighbours of an entity, which hubs make too many."""
    squares = float(np.mean(facts.neighbours.degree.astype(np.float64) ** 2))
    return facts.schema.max_arity < MAX_BREADTH and squares <= _MOST_SQUARED_DEGREE


def _fit_anchored(request: FitRequest, examples: Examples) -> tuple[RuleNetwork, TrainingResult]:
    network = request.start or AnchoredRules(request.facts.schema, request.settings)
    schedule = replace(_RECIPE, learning_rate=0.005, averaged=0.05, patience=10)
    task, limits = RuleTask(examples, request.rng, request.limits.processes), request.limits
    network.to(request.device)
    return network, train(
        network, task, schedule, limits, trained=bool(request.start), cost=task.cost
    )


def _fit_machine(
    request: FitRequest, examples: Examples, distance: int
) -> tuple[RuleNetwork, TrainingResult, SubgraphTraining | None]:
    """A dense network comes with its task, whose subgraphs may be all that it can be judged on."""
    facts, network = request.facts, request.start
    if network is None:
        inputs, outputs = (
            Channels.of(each.claims()).patterns for each in (facts, examples.labels.true)
        )
        # A path grows by one fact in every two layers: one to expand it, and one to reduce.
        depth = max(4, 2 * distance - 2)
        settings = {"depth": depth, **request.settings, "inputs": inputs, "outputs": outputs}
        network = MachineRules(facts.schema, request.kind, settings)
    linked = not isinstance(network.machine, NLM) and network.machine.shape.expand == "linked"
    network.to(request.device).eval()
    limits, chosen = request.limits, Optimising.pick(request.settings)
    try:
        with limits.enforced_if_alone():  # counting walks takes long beside a hub
            task = SubgraphTraining(
                examples, request.settings, linked, request.rng, limits.processes
            )
    except OutOfTime:
        return network, TrainingResult(best=0.0, stop="time"), None
    schedule = replace(
        _RECIPE,
        learning_rate=chosen.learning_rate,
        weight_decay=chosen.weight_decay,
        averaged=0.1,
        patience=6,
    )
    outcome = train(network, task, schedule, limits, trained=bool(request.start))
    return network, outcome, None if linked else task
