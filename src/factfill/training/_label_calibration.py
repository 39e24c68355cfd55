"""From a target's logits to probabilities that are no surer than its labels warrant."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..evaluation import LabelledPredictions, Verdict
from ..inference import ClaimCalibration
from ._calibration import fit_map, regress

_WEIGHT = 100.0
"""Of a label against the prior, which only has to settle where in a gap the threshold lies."""
_MOST_UNPROVEN = np.log(3)
"""The log-odds of 0.75: on the side of the model's guess, no more. A higher base rate stands."""
_USUAL_TOP = 12.0
"""About the highest logit that a network gives."""
_DOUBT = 0.25
"""The prior's spread for the log-odds that one standard deviation of an unproven logit adds. With
it, 30 coin flips move a probability by about 0.03."""
_LEAST_SLOPE = 1e-3
"""The probabilities keep the order of the logits, whatever they are worth."""
_TEMPERS = np.geomspace(0.02, 1, 50)


def fit_threshold(chosen: LabelledPredictions) -> ClaimCalibration:
    """The line that decides which tuples hold, by logistic regression."""
    logit, true, count = _binned(chosen)
    line = regress(logit, true, _WEIGHT * count)
    unlisted = chosen.positives + chosen.tally.negatives.sum() - count.sum()
    rest = (chosen.positives - count[true].sum() + 0.5) / (unlisted + 1)
    return ClaimCalibration(
        line.slope, line.intercept, min(float(rest), 0.49)
    )  # so is never derived


def earned_calibration(
    odds: ClaimCalibration,
    chosen: LabelledPredictions,
    tested: LabelledPredictions,
    verdict: Verdict,
) -> ClaimCalibration:
    """Unless the test shows that nothing was learned, the same tuples still reach 0.5."""
    if verdict == "learned":
        return _tempered(odds, tested)
    both = chosen.joined(tested)
    logit = both.outcomes.logit
    top, pivot = float(logit.max()) if len(logit) else _USUAL_TOP, -odds.intercept / odds.slope
    if verdict == "not learned" and len(tested.outcomes.logit):
        pivot = float(tested.outcomes.logit.mean())
        odds = _doubted(odds, tested, pivot)
    level = odds.slope * pivot + odds.intercept
    ceiling = max(_MOST_UNPROVEN, np.log((both.positives + 1) / (both.tally.rivals.sum() + 1)))
    room = (ceiling - level) / (top - pivot) if top > pivot else np.inf
    slope = float(max(min(odds.slope, room), _LEAST_SLOPE))
    return ClaimCalibration(slope, level - slope * pivot, odds.rest)


def _tempered(odds: ClaimCalibration, tested: LabelledPredictions) -> ClaimCalibration:
    """Temperature scaling with Platt's targets: n right answers earn (n + 1) / (n + 2)."""
    logit, true, count = _binned(tested)
    target = np.where(true, 1 - 1 / (tested.positives + 2), 1 / (tested.tally.rivals.sum() + 2))
    scaled = np.outer(_TEMPERS, odds.slope * logit + odds.intercept)
    temper = float(_TEMPERS[np.argmin((np.logaddexp(0, scaled) - target * scaled) @ count)])
    return ClaimCalibration(temper * odds.slope, temper * odds.intercept, odds.rest)


def _doubted(odds: ClaimCalibration, tested: LabelledPredictions, mean: float) -> ClaimCalibration:
    """The base rate, moved only as far as the test shows the logits to mean something."""
    logit, true, count = _binned(tested)
    unit = _DOUBT / max(1.0, float(tested.outcomes.logit.std()))
    base = np.log((count[true].sum() + 0.5) / (count[~true].sum() + 0.5))
    values, label, weight = (torch.tensor(x.astype(float)) for x in (logit - mean, true, count))

    def loss(line: Tensor) -> Tensor:
        log_odds = line[0] * unit * values + line[1]
        return binary_cross_entropy_with_logits(log_odds, label, weight, reduction="sum")

    slope, level = fit_map(loss, [0.0, base], positive=0)
    return ClaimCalibration(slope * unit, level - slope * unit * mean, odds.rest)


def _binned(judged: LabelledPredictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct outcomes, with logits rounded to a hundredth, and the count of each."""
    keys = 2 * np.rint(100 * judged.outcomes.logit).astype(np.int64) + judged.outcomes.true
    keys, count = np.unique(keys, return_counts=True)
    return (keys >> 1) / 100, (keys & 1).astype(bool), count
