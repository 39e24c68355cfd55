"""Metrics of tuples that are predicted true or false: accuracy, precision, F1 and AUC-PR."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..store import ABSENT, Claims, Labels
from ._figures import Figure, share_interval

LABELS = (
    "A tuple is taken to hold if its probability is at least 0.5. Unless the test file marks some "
    "of a relation's tuples as false, every one that it does not list is false. Accuracy is the "
    "mean of the accuracies on the true and on the false tuples. AUC-PR is average precision. The "
    "baselines are those of guessing, among the listed tuples or else among those with arguments "
    "of the right kinds; for F1, that is taking them all. Intervals are 95%, and count the tuples "
    "of one first argument as one case. Calibration error is over the tuples with a probability "
    "of at least 0.1, in ten bins."
)


def truth_masks(labels: Labels, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the claims that are true, and of those that are false. Some may be neither."""
    true = labels.true.find(claims) != ABSENT
    false = ~true & ~np.isin(claims.relation, labels.partial_ids)
    return true, false if labels.false is None else false | (labels.false.find(claims) != ABSENT)


class Confusion(NamedTuple):
    """How many tuples are true and false, and how many of each were predicted true."""

    true: int
    false: int
    true_positives: int
    false_positives: int
    plausible: float | None = None  # the false tuples that a guess would pick from; by default, all
    cluster: float = 1.0  # this many tuples are correlated, and count as one case in an interval

    @property
    def prevalence(self) -> float:
        false = self.false if self.plausible is None else self.plausible
        return _share(self.true, self.true + false)

    def errors(self) -> dict[str, int]:
        missed = self.true - self.true_positives
        return {"false_positives": self.false_positives, "false_negatives": missed}

    def figures(self) -> dict[str, Figure]:
        """`accuracy`, `precision`, `recall` and `f1`. A share of no tuples at all is 0.

        Accuracy is the mean of those on the true and on the false tuples. The baselines are those
        of guessing: for recall, as many tuples as were predicted, and for F1, all of them.
        """
        hits, prevalence = self.true_positives, self.prevalence
        predicted = hits + self.false_positives
        figure = partial(_figure, cluster=self.cluster)
        recall = figure(hits, self.true, min(1, prevalence * _share(predicted, self.true)))
        specificity = figure(self.false - self.false_positives, self.false, 1 - recall.baseline)
        sides = [side for side, size in ((recall, self.true), (specificity, self.false)) if size]
        # F1 rises with the Jaccard index, which is a share of cases and so has a plain interval.
        jaccard = figure(hits, self.true + self.false_positives, prevalence)
        return {
            "accuracy": mean_figure(sides or [recall]),
            "precision": figure(hits, predicted, prevalence),
            "recall": recall,
            "f1": Figure(*(2 * index / (1 + index) for index in jaccard)),
        }


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _figure(part: float, whole: float, baseline: float, cluster: float) -> Figure:
    share = _share(part, whole)
    return Figure(share, *share_interval(share, whole / cluster), baseline)


def mean_figure(figures: Sequence[Figure]) -> Figure:
    """The mean of independent figures. Their errors add in quadrature."""
    value, low, high, baseline = np.array(figures).T
    below, above = (np.linalg.norm(end - value) / len(figures) for end in (low, high))
    mean = value.mean()
    return Figure(*map(float, (mean, mean - below, mean + above, baseline.mean())))


def average_precision(
    score: np.ndarray, true: np.ndarray, positives: int, baseline: float, cluster: float = 1.0
) -> Figure:
    """AUC-PR. There are `positives` true tuples, and `baseline` is their share of all tuples.

    Tuples without a score tie for the last place. The interval is the binomial one of Boyd, Eng
    and Page (2013). For `cluster`, see `Confusion`.
    """
    hits, predicted = _at_each_threshold(score, true)
    area = np.sum(np.diff(hits, prepend=0) * hits / predicted) + (positives - true.sum()) * baseline
    return _figure(min(float(area), positives), positives, baseline, cluster)


def _at_each_threshold(score: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true tuples, and all tuples, that reach each distinct score, from the highest down."""
    _, group, sizes = np.unique(-score, return_inverse=True, return_counts=True)
    return np.cumsum(np.bincount(group, true, len(sizes))), np.cumsum(sizes)


def best_f1(logit: np.ndarray, true: np.ndarray, positives: int) -> float:
    """The F1 score at the best threshold. There are `positives` true tuples, scored or not."""
    if not len(logit) or not positives:
        return float(not positives and not (logit > 0).any())
    hits, predicted = _at_each_threshold(logit, true)
    return float(np.max(2 * hits / (predicted + positives)))
