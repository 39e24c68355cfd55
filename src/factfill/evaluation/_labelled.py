"""Judging derived tuples against labels."""

from typing import NamedTuple

import numpy as np

from ..facts import ABSENT, Claims, Labels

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
    true: int
    false: int
    true_positives: int
    false_positives: int

    def figures(self) -> dict[str, float]:
        """A share of no tuples at all is 1."""

        def share(part: int, whole: int) -> float:
            return part / whole if whole else 1.0

        recall = share(self.true_positives, self.true)
        return {
            "accuracy": (recall + share(self.false - self.false_positives, self.false)) / 2,
            "precision": share(self.true_positives, self.true_positives + self.false_positives),
            "recall": recall,
            "false_positives": self.false_positives,
            "false_negatives": self.true - self.true_positives,
        }


def best_f1(logit: np.ndarray, true: np.ndarray, positives: int) -> float:
    """The F1 score at the best threshold. There are `positives` true tuples, scored or not."""
    if not len(logit) or not positives:
        return float(not positives and not (logit > 0).any())
    order = np.argsort(-logit)
    ends = np.flatnonzero(np.diff(logit[order], append=-np.inf))
    return float(np.max(2 * np.cumsum(true[order])[ends] / (ends + 1 + positives)))
