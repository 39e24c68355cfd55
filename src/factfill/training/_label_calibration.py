"""From a target's logits to probabilities that are no surer than its labels warrant."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..evaluation import LabelledPredictions, Verdict
from ..inference import ClaimCalibration
from ._calibration import fit_map, regress

_WEIGHT = 100.0  # of a label against the prior, which only places the threshold within a gap
_MOST_UNPROVEN = np.log(3)  # the log-odds of 0.75: an untested model leans one way, and no more
_USUAL_TOP = 12.0  # about the highest logit that a network gives
# The prior's deviation for the log-odds that one standard deviation of an unproven logit adds.
_PRIOR_DEVIATION = 0.25  # with it, 30 coin flips move a probability by about 0.03
_LEAST_SLOPE = 1e-3  # above zero, so that probabilities keep the order of the logits
_SCALES = np.geomspace(0.02, 1, 50)  # inverse temperatures; none above 1, which would add certainty


def fit_threshold(chosen: LabelledPredictions) -> ClaimCalibration:
    """The line that decides which tuples hold, by logistic regression."""
    logit, true, count = _binned(chosen)
    line = regress(logit, true, _WEIGHT * count)
    unlisted = chosen.positives + chosen.tally.negatives.sum() - count.sum()
    rest = (chosen.positives - count[true].sum() + 0.5) / (unlisted + 1)
    # `rest` is the probability of a tuple that is not reached. Under 0.5, it is never derived.
    return ClaimCalibration(line.slope, line.intercept, min(float(rest), 0.49))


def cautious_calibration(
    line: ClaimCalibration,
    chosen: LabelledPredictions,
    tested: LabelledPredictions,
    verdict: Verdict,
) -> ClaimCalibration:
    """Flatten the line as far as the test calls for. Only "not learned" moves its threshold."""
    if verdict == "learned":
        return _temperature_scaled(line, tested)
    both = chosen.joined(tested)
    logit = both.outcomes.logit
    top, pivot = float(logit.max()) if len(logit) else _USUAL_TOP, -line.intercept / line.slope
    if verdict == "not learned" and len(tested.outcomes.logit):
        pivot = float(tested.outcomes.logit.mean())
        line = _near_base_rate(line, tested, pivot)
    level = line.slope * pivot + line.intercept
    ceiling = max(_MOST_UNPROVEN, np.log((both.positives + 1) / (both.tally.rivals.sum() + 1)))
    room = (ceiling - level) / (top - pivot) if top > pivot else np.inf
    slope = float(max(min(line.slope, room), _LEAST_SLOPE))
    return ClaimCalibration(slope, level - slope * pivot, line.rest)


def _temperature_scaled(line: ClaimCalibration, tested: LabelledPredictions) -> ClaimCalibration:
    """Temperature scaling with Platt's targets: n right answers earn (n + 1) / (n + 2)."""
    logit, true, count = _binned(tested)
    target = np.where(true, 1 - 1 / (tested.positives + 2), 1 / (tested.tally.rivals.sum() + 2))
    scaled = np.outer(_SCALES, line.slope * logit + line.intercept)
    scale = float(_SCALES[np.argmin((np.logaddexp(0, scaled) - target * scaled) @ count)])
    return ClaimCalibration(scale * line.slope, scale * line.intercept, line.rest)


def _near_base_rate(
    line: ClaimCalibration, tested: LabelledPredictions, mean: float
) -> ClaimCalibration:
    """The base rate, moved only as far as the test shows the logits to mean something."""
    logit, true, count = _binned(tested)
    unit = _PRIOR_DEVIATION / max(1.0, float(tested.outcomes.logit.std()))
    base = np.log((count[true].sum() + 0.5) / (count[~true].sum() + 0.5))
    values, label, weight = torch.tensor(np.array([logit - mean, true, count], float))

    def loss(point: Tensor) -> Tensor:
        log_odds = point[0] * unit * values + point[1]
        return binary_cross_entropy_with_logits(log_odds, label, weight, reduction="sum")

    slope, level = fit_map(loss, [0.0, base], positive=0)
    return ClaimCalibration(slope * unit, level - slope * unit * mean, line.rest)


def _binned(judged: LabelledPredictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct outcomes, with logits rounded to a hundredth, and the count of each."""
    keys = 2 * np.rint(100 * judged.outcomes.logit).astype(np.int64) + judged.outcomes.true
    keys, count = np.unique(keys, return_counts=True)
    return (keys >> 1) / 100, (keys & 1).astype(bool), count
