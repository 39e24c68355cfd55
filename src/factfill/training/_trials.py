"""Fitting to labels: networks are trained and judged in turn, and the best one is calibrated."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..engines import RulePredictor
from ..evaluation import (
    MIN_CASES,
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
from ._label_calibration import cautious_calibration, fit_threshold
from ._request import FitRequest, Fitted, TrainingResult

_JUDGING_SHARE = 0.05  # of a network's time; judging is one pass, and can make do with a sample
_JUDGING_GRACE = 0.8  # seconds past the limit or Ctrl-C, as without it there is no threshold
_MOST_REACHED = 1 << 24  # entities, over the queries that judge: about ten seconds' work
_ONLY_SAMPLED = (
    "The whole graph is too much for this dense network, so its threshold comes from subgraphs, "
    "and it is untested. Evaluate it on a smaller graph."
)


class Final(NamedTuple):
    """A part that has learned from the held-out labels too, and whose logits are log-odds."""

    part: Part
    proven: list[bool]  # for each target: it says the labels so briefly that chance is ruled out
    exact: bool  # it makes no error on any of them


class Trained(NamedTuple):
    """`judge_on_subgraphs` is for a network that the whole graph may be too much for."""

    network: Part
    result: TrainingResult
    judge_on_subgraphs: Callable[[], list[LabelledPredictions]] | None = None
    final: Final | None = None  # takes the place of `network`, once that has been judged


Trainer = Callable[[FitRequest, Examples], Trained]


class _Trial(NamedTuple):
    """A trained network. Each list has an entry for each target."""

    network: Part
    result: TrainingResult
    calibrations: list[ClaimCalibration]
    chosen: list[LabelledPredictions]
    tested: list[LabelledPredictions]
    final: Final | None

    @property
    def f1(self) -> Figure:
        return mean_figure(list(map(_f1, self.chosen, self.calibrations)))

    @property
    def flawless(self) -> bool:
        return self.f1.value == 1 or bool(
            self.final and self.final.exact and all(self.final.proven)
        )

    def outdoes(self, other: "_Trial") -> bool:
        """A proven program gives way only to a network that is sound too, and clearly better."""
        if not (other.final and any(other.final.proven)):
            return self.f1.low > other.f1.low
        pairs = zip(self.chosen, self.calibrations, strict=True)
        real = any(judged.verdict(_derived(judged, line)) == "learned" for judged, line in pairs)
        return real and (self.f1.value + self.f1.low) / 2 > other.f1.value


def fit_best_of(examples: Examples, plans: Sequence[tuple[Trainer, FitRequest]]) -> Fitted:
    """Try the plans in order, until one makes no error on the selection labels."""
    trials = list[_Trial]()
    for trainer, request in plans:
        if trials:
            log.info(f"The {trials[-1].network.kind} model makes errors. Next: {request.kind}.")
        # A third of the time is kept for another kind, but none for a deeper network of this kind.
        budget, others = request.budget, {later.kind for _, later in plans[len(trials) :]}
        deadline = time.monotonic() + budget.seconds_left * (2 / 3 if len(others) > 1 else 1)
        trials.append(_try(trainer, request.limited(deadline=deadline), examples))
        over = budget.interrupted or budget.seconds_left <= 0
        if request.budget.steps or request.processes.agree(over or trials[-1].flawless):
            break
    return _assessed(reduce(lambda best, x: x if x.outdoes(best) else best, trials), examples)


def _try(trainer: Trainer, request: FitRequest, examples: Examples) -> _Trial:
    deadline = time.monotonic() + (1 - _JUDGING_SHARE) * request.budget.seconds_left
    network, result, judge_on_subgraphs, final = trainer(
        request.limited(deadline=deadline), examples
    )
    deriver, sampled = network.bind(examples.facts, request.device), None
    with silence(), request.budget.enforced(_JUDGING_GRACE):
        with suppress(OutOfTime):
            sampled = judge_on_subgraphs() if judge_on_subgraphs else None
        held_out = examples.choosing, examples.testing
        chosen, tested = examples.judge(deriver, held_out, _MOST_REACHED)
    deciding = chosen
    if sampled and not any(judged.tally.negatives.any() or judged.positives for judged in chosen):
        log.warning(_ONLY_SAMPLED)
        # With too few true tuples, the empty `whole` is used, which leaves the threshold at zero.
        pairs = zip(sampled, chosen, strict=True)
        deciding = [part if part.positives >= MIN_CASES else whole for part, whole in pairs]
    lines = list(map(fit_threshold, deciding))
    if final:
        lines = [replace(line, slope=1.0, intercept=0.0) for line in lines]
    return _Trial(network, result, lines, chosen, tested, final)


def _assessed(trial: _Trial, examples: Examples) -> Fitted:
    """The figure is the mean over the targets that have a true tuple to be tested on."""
    network, result, lines, chosen, tested, final = trial
    names = [examples.facts.schema.names[target] for target in examples.targets]
    verdicts = list[Verdict]()
    for i, (line, judged) in enumerate(zip(lines, zip(chosen, tested, strict=True), strict=True)):
        if final and final.proven[i]:
            verdicts.append("learned")
        else:  # the verdict is reached again, as the threshold may have moved
            lines[i] = cautious_calibration(line, *judged, _verdict(*judged, line))
            verdicts.append(_verdict(*judged, lines[i]))
    for name, verdict in zip(names, verdicts, strict=True):
        if verdict != "learned" and len(set(verdicts)) > 1:
            log.warning(f"For {name!r}: {verdict}.")
    assessment = None
    if testable := [pair for pair in zip(tested, lines, strict=True) if pair[0].positives]:
        figure = mean_figure([_f1(judged, line) for judged, line in testable])
        cases = sum(judged.cases for judged, _ in testable)
        assessment = Assessment(figure, joint_verdict(verdicts), cases)
    predictor = RulePredictor(
        final.part if final else network, dict(zip(names, lines, strict=True))
    )
    return Fitted(predictor, "F1", result, assessment, verdict=joint_verdict(verdicts))


def _derived(judged: LabelledPredictions, line: ClaimCalibration) -> np.ndarray:
    return line.probability(judged.outcomes.logit) >= 0.5


def _f1(judged: LabelledPredictions, line: ClaimCalibration) -> Figure:
    return judged.confusion(_derived(judged, line)).figures()["f1"]


def _verdict(
    chosen: LabelledPredictions, tested: LabelledPredictions, line: ClaimCalibration
) -> Verdict:
    """The selection labels flatter the network, so they can count only against it."""
    verdict, both = tested.verdict(_derived(tested, line)), chosen.joined(tested)
    undecided = verdict == "too little to tell" and tested.cases
    if undecided and not both.beats_chance(_derived(both, line)):
        return verdict_of(False, both.cases)
    return verdict
