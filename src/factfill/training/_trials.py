"""Fitting to labels: networks are trained and judged in turn, and the best one is calibrated."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..engines import RulePredictor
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
from ..inference import ClaimCalibration, Part
from ..progress import log, silence
from ..stopping import OutOfTime
from ._examples import Examples
from ._label_calibration import earned_calibration, fit_threshold
from ._request import FitRequest, Fitted, TrainingResult

_JUDGING_SHARE, _JUDGING_GRACE = 0.05, 0.8
"""Judging a network gets this share of its time, and these seconds past the limit or Ctrl-C."""
_MOST_REACHED = 1 << 24
"""Entities, over the queries that judge a network: about ten seconds' work at the most."""
_ONLY_SAMPLED = (
    "The whole graph is too much for this dense network, so its threshold comes from subgraphs, "
    "and it is untested. Run evaluate on a smaller graph."
)


class Trained(NamedTuple):
    """`judge_on_subgraphs` is for a network that the whole graph may be too much for."""

    network: Part
    result: TrainingResult
    judge_on_subgraphs: Callable[[], list[LabelledPredictions]] | None = None


Trainer = Callable[[FitRequest, Examples], Trained]


class _Trial(NamedTuple):
    """A trained network. Each list has an entry for each target."""

    network: Part
    result: TrainingResult
    odds: list[ClaimCalibration]
    chosen: list[LabelledPredictions]
    tested: list[LabelledPredictions]

    @property
    def f1(self) -> Figure:
        return mean_figure(list(map(_f1, self.chosen, self.odds)))


def fit_best_of(examples: Examples, plans: Sequence[tuple[Trainer, FitRequest]]) -> Fitted:
    """Try the plans in order, until one makes no error on the labels that choose."""
    trials = list[_Trial]()
    for trainer, request in plans:
        if trials:
            log.info(f"The {trials[-1].network.kind} network makes errors. Next: {request.kind}.")
        # Time is left for another kind. A deeper network is no use if this one needs it all.
        budget, others = request.budget, {later.kind for _, later in plans[len(trials) :]}
        deadline = time.monotonic() + budget.seconds_left * (2 / 3 if len(others) > 1 else 1)
        trials.append(_try(trainer, request.limited(deadline=deadline), examples))
        over = budget.interrupted or budget.seconds_left <= 0
        if request.budget.steps or request.processes.agree(over or trials[-1].f1.value == 1):
            break
    return _assessed(max(trials, key=lambda trial: trial.f1.low), examples)


def _try(trainer: Trainer, request: FitRequest, examples: Examples) -> _Trial:
    deadline = time.monotonic() + (1 - _JUDGING_SHARE) * request.budget.seconds_left
    network, result, judge_on_subgraphs = trainer(request.limited(deadline=deadline), examples)
    deriver, sampled = network.bind(examples.facts, request.device), None
    with silence(), request.budget.enforced(_JUDGING_GRACE):
        with suppress(OutOfTime):
            sampled = judge_on_subgraphs() if judge_on_subgraphs else None
        chosen, tested = examples.judge(
            deriver, [examples.choosing, examples.testing], _MOST_REACHED
        )
    deciding = chosen
    if sampled and not any(judged.tally.negatives.any() or judged.positives for judged in chosen):
        log.warning(_ONLY_SAMPLED)
        # With hardly a true tuple, a fitted threshold is worse than the logit of zero.
        pairs = zip(sampled, chosen, strict=True)
        deciding = [part if part.positives >= FEWEST_TO_TELL else whole for part, whole in pairs]
    return _Trial(network, result, list(map(fit_threshold, deciding)), chosen, tested)


def _assessed(trial: _Trial, examples: Examples) -> Fitted:
    """The figure is the mean over the targets that have a true tuple to be tested on."""
    verdicts = list(map(_verdict, trial.chosen, trial.tested, trial.odds))
    odds = list(map(earned_calibration, trial.odds, trial.chosen, trial.tested, verdicts))
    verdicts = list(map(_verdict, trial.chosen, trial.tested, odds))  # a threshold may have moved
    if len(set(verdicts)) > 1:
        for target, verdict in zip(examples.targets, verdicts, strict=True):
            if verdict != "learned":
                log.warning(f"For {examples.facts.schema.names[target]!r}: {verdict}.")
    assessment = None
    if tested := [(x, own) for x, own in zip(trial.tested, odds, strict=True) if x.positives]:
        figure = mean_figure([_f1(*each) for each in tested])
        assessment = Assessment(figure, joint_verdict(verdicts), sum(x.cases for x, _ in tested))
    names = [examples.facts.schema.names[target] for target in examples.targets]
    predictor = RulePredictor(trial.network, dict(zip(names, odds, strict=True)))
    return Fitted(predictor, "F1", trial.result, assessment)


def _taken(judged: LabelledPredictions, odds: ClaimCalibration) -> np.ndarray:
    return odds.probability(judged.outcomes.logit) >= 0.5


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
