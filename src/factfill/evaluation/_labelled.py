"""Judging derived tuples against labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..facts import ABSENT, Claims, Labels
from ._figures import Figure, share_interval

LABELS = (
    "A tuple is taken to hold if its probability is at least 0.5. Unless the test file marks its "
    "own negatives, every tuple that it does not list is false. Accuracy is the mean of the "
    "accuracies on the true and on the false tuples. Calibration error is over the tuples with a "
    "probability of at least 0.1, in ten bins."
)


def judge(labels: Labels, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the claims that are true, and of those that are false. Some may be neither."""
    true = labels.true.find(claims) != ABSENT
    return true, ~true if labels.false is None else labels.false.find(claims) != ABSENT


class Confusion(NamedTuple):
    """How many tuples are true and false, and how many of each were taken to hold."""

    true: int
    false: int
    true_positives: int
    false_positives: int

    @property
    def prevalence(self) -> float:
        return _share(self.true, self.true + self.false)

    def errors(self) -> dict[str, int]:
        return {
            "false_positives": self.false_positives,
            "false_negatives": self.true - self.true_positives,
        }

    def figures(self) -> dict[str, Figure]:
        """`accuracy`, `precision`, `recall` and `f1`. A share of no tuples at all is 0.

        Accuracy is the mean of those on the true and on the false tuples. The baselines are those
        of guessing: for recall, as many tuples as were taken, and for F1, all of them.
        """
        hits, prevalence = self.true_positives, self.prevalence
        taken = hits + self.false_positives
        recall = _figure(hits, self.true, _share(taken, self.true + self.false))
        specificity = _figure(self.false - self.false_positives, self.false, 1 - recall.baseline)
        sides = [each for each, size in ((recall, self.true), (specificity, self.false)) if size]
        # F1 rises with the Jaccard index, which is a share of cases and so has a plain interval.
        jaccard = _figure(hits, self.true + self.false_positives, prevalence)
        return {
            "accuracy": mean_figure(sides or [recall]),
            "precision": _figure(hits, taken, prevalence),
            "recall": recall,
            "f1": Figure(*(2 * each / (1 + each) for each in jaccard)),
        }


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _figure(part: float, whole: float, baseline: float) -> Figure:
    return Figure(_share(part, whole), *share_interval(_share(part, whole), whole), baseline)


def mean_figure(figures: Sequence[Figure]) -> Figure:
    """The mean of independent figures. The reaches of their intervals add up in squares."""
    value, low, high, baseline = np.array(figures).T
    below, above = (np.linalg.norm(end - value) / len(figures) for end in (low, high))
    mean = value.mean()
    return Figure(*map(float, (mean, mean - below, mean + above, baseline.mean())))


def average_precision(
    score: np.ndarray, true: np.ndarray, positives: int, baseline: float
) -> Figure:
    """AUC-PR. There are `positives` true tuples, and `baseline` is their share of all tuples.

    Tuples without a score tie for the last place. The interval is the binomial one of Boyd, Eng
    and Page (2013).
    """
    hits, taken = _at_each_threshold(score, true)
    area = np.sum(np.diff(hits, prepend=0) * hits / taken) + (positives - true.sum()) * baseline
    return _figure(min(float(area), positives), positives, baseline)


def _at_each_threshold(score: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true tuples, and all tuples, that reach each distinct score, from the highest down."""
    _, group, sizes = np.unique(-score, return_inverse=True, return_counts=True)
    return np.cumsum(np.bincount(group, true, len(sizes))), np.cumsum(sizes)


def best_f1(logit: np.ndarray, true: np.ndarray, positives: int) -> float:
    """The F1 score at the best threshold. There are `positives` true tuples, scored or not."""
    if not len(logit) or not positives:
        return float(not positives and not (logit > 0).any())
    hits, taken = _at_each_threshold(logit, true)
    return float(np.max(2 * hits / (taken + positives)))
