"""Fitting SpaLoc or an NLM, to incomplete facts or to labels."""

import math
from contextlib import suppress
from functools import partial

import numpy as np

from ...engines import RankingPredictor
from ...evaluation import ScoredClaims
from ...inference import UNTRUSTED, ClaimCalibration, ClaimScorer
from ...progress import silence
from ...sampling import corrupt
from ...stopping import OutOfTime
from ...store import Claims
from ...training import (
    FINISHING_SHARE,
    Examples,
    FitRequest,
    Fitted,
    Schedule,
    Trained,
    TrainingResult,
    ValidationSplit,
    fit_best_of,
    fit_claim_calibration,
    label_distance,
    one_fact,
    seconds_for,
    train,
)
from .._modules import arrays_of
from ..pretrained._counts import Folds
from ..pretrained._remembered import MOST_SLOTS, Remembered
from ._channels import Channels
from ._claim_task import ClaimTask
from ._machines import NLM, threads_for_machine
from ._subgraph_task import SubgraphTask
from .network import MachineRules, SubgraphScorer
from .predict import MachinePart, SubgraphPart, SubgraphRanker
from .settings import Optimising

_MOST_SUBGRAPHS = 1000  # held-out facts to validate and calibrate on; each needs its own subgraphs
_INTERRUPTED_SUBGRAPHS = 32  # the same after Ctrl-C, when the user is waiting
_CLAIMS_PER_FACT = 6  # scored for each of them in the end: four to calibrate, and two to assess
_DEEP, _DEEP_SETTINGS = 6, {"subgraph": 40, "weight_decay": 0.03}
"""So many layers follow paths of four facts. The hard labels are the few whose entities a second
path joins. A subgraph of the usual size seldom holds both paths, and the usual weight decay wears
away what is learned from so few."""


def fit_ranking(request: FitRequest, split: ValidationSplit) -> Fitted:
    graph, true, budget = split.graph, split.held_claims, request.budget
    settings = {**request.settings, "inputs": Channels.of(graph.claims()).patterns}
    if isinstance(request.start, SubgraphPart):
        network = request.start.module()
    else:
        network = SubgraphScorer(graph.schema, request.kind, settings)
    folds = Folds(graph, Remembered.among(request.start.arrays if request.start else {}))
    remembered = {}
    if network.counted and graph.schema.slots <= MOST_SLOTS:
        asked = np.flatnonzero(np.isin(graph.schema.slot_relation, request.relations))
        remembered = folds.without().remember(asked).arrays()
    ranker = SubgraphRanker(network.to(request.device).eval(), folds)
    count, reserve = _plan_calibration(request, ranker, true)
    task = ClaimTask(folds, true.take(slice(count)), request)
    optimising = Optimising.pick(settings)
    epoch = 2 * len(request.targets(graph)) // optimising.batch + 1  # half of a batch is facts
    rate, decay = optimising.learning_rate, optimising.weight_decay
    # Its steps are slower than the anchored network's, so at most 500 pass between validations.
    schedule = Schedule.by_epoch(epoch, 500, learning_rate=rate, weight_decay=decay)
    with threads_for_machine(network.machine):
        result = train(network, task, schedule, request.limited(deadline=budget.deadline - reserve))
    calibration, assessment = _base_rate_calibration(split), None
    if split.disjoint:
        count = min(count, _INTERRUPTED_SUBGRAPHS) if budget.interrupted else count
        with silence():
            calibration = fit_claim_calibration(ranker.score, split, count, request.rng)
            held = true.take(split.unmirrored(true)).take(slice(count))
            false = corrupt(graph, held, request.rng)
            assessment = ScoredClaims.of(graph, ranker.score, held, false).assess()
    part = SubgraphPart(
        request.kind, graph.schema, network.settings, arrays_of(network) | remembered
    )
    about_graph = request.target_names, split.missing_share, split.statistics
    predictor = RankingPredictor(*about_graph, part, calibration, scorer=ClaimScorer)
    return Fitted(predictor, task.metric, result, assessment)


def _plan_calibration(
    request: FitRequest, ranker: SubgraphRanker, true: Claims
) -> tuple[int, float]:
    """How many held-out facts there is time to calibrate on, and the seconds to keep for that."""
    if request.budget.deadline == math.inf:
        return _MOST_SUBGRAPHS, 0.0
    trial = true.take(slice(16))  # enough to time, and quick
    seconds = request.decide("claims", lambda: seconds_for(lambda: ranker.score(trial)))
    per_fact = _CLAIMS_PER_FACT * seconds / len(trial.relation)
    count = int(np.clip(request.budget.seconds * FINISHING_SHARE / per_fact, 8, _MOST_SUBGRAPHS))
    return count, count * per_fact


def _base_rate_calibration(split: ValidationSplit) -> ClaimCalibration:
    """With nothing held out, the scores only put the claims in order, around the base rate."""
    graph = split.graph
    arities = graph.schema.arity[np.unique(graph.relation[split.targets])]
    claims = np.sum(float(len(graph.entities)) ** arities)
    return ClaimCalibration(UNTRUSTED, float(np.log(split.unknown_count / claims)))


def fit_rules(request: FitRequest, examples: Examples) -> Fitted:
    return fit_best_of(examples, [(train_machine, request)])


def train_machine(request: FitRequest, examples: Examples) -> Trained:
    network = _machine(request, examples).to(request.device).eval()
    linked = not isinstance(network.machine, NLM) and network.machine.shape.expand == "linked"
    deep = linked and network.machine.shape.depth >= _DEEP
    settings = {**(_DEEP_SETTINGS if deep else {}), **request.settings}
    optimising, result = Optimising.pick(settings), TrainingResult(best=0.0, stop="time")
    schedule = Schedule(
        interval=100,  # a validation may run the whole graph, and a step only a few subgraphs
        most_steps=6000,  # only a backstop; patience usually ends the fit
        learning_rate=optimising.learning_rate,
        weight_decay=optimising.weight_decay,
        averaged=0.1,  # a long average would blur gates that are still shutting
        patience=6,  # F1 can stay flat until a whole rule is found
        shows_metric=False,
    )
    task = None
    with suppress(OutOfTime), request.timed_if_alone():  # counting walks takes long near a hub
        task = SubgraphTask(examples, settings, linked, request.rng, request.processes)
    if task:
        with threads_for_machine(network.machine):
            result = train(network, task, schedule, request)
    part = MachinePart(request.kind, network.schema, network.settings, arrays_of(network))
    return Trained(part, result, partial(task.judge, network) if task and not linked else None)


def _machine(request: FitRequest, examples: Examples) -> MachineRules:
    if isinstance(request.start, MachinePart):
        return request.start.module()
    patterns = {
        "inputs": Channels.of(request.facts.claims()).patterns,
        "outputs": Channels.of(examples.labels.true.claims()).patterns,
    }
    # A path of n facts needs 2n - 2 layers: each further fact is expanded, and then reduced.
    depth = max(4, 2 * label_distance(request, examples) - 2)
    settings = {"depth": depth, **request.settings, **patterns}
    return MachineRules(request.facts.schema, request.kind, settings)


def warm_up(request: FitRequest) -> None:
    facts = one_fact()
    settings = {"depth": 3, "codes": "counted", "inputs": Channels.of(facts.claims()).patterns}
    scorer = SubgraphScorer(facts.schema, request.kind, settings).to(request.device)
    scorer(facts, facts.claims())[0].sum().backward()
