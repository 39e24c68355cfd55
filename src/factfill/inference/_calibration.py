"""The few numbers that turn logits into probabilities. `training` fits them to held-out facts."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np


@dataclass(frozen=True)
class ClaimCalibration:
    """The log-odds that a claim holds are `slope * logit + intercept`."""

    slope: float
    intercept: float
    rest: float = 0.0  # with labels, the probability of a tuple that the network does not list

    def log_odds(self, logit: np.ndarray) -> np.ndarray:
        return self.slope * logit + self.intercept

    def probability(self, logit: np.ndarray) -> np.ndarray:
        return sigmoid(self.log_odds(logit.astype(np.float64)))

    def score_for(self, probability: float) -> float:
        """The logit that has this probability, less a little for rounding."""
        return (log_odds(probability) - self.intercept) / self.slope

    def shifted(self, shift: float) -> "ClaimCalibration":
        """The odds where exp(shift) times as many facts are missing."""
        return replace(self, intercept=self.intercept + shift)


@dataclass(frozen=True)
class QueryCalibration:
    """The slopes of four logistic regressions. All but `own` take `QueryFeatures.inputs`."""

    own: list[float]  # the answer is the one that its query is known to lack; see `share_odds`
    other: list[float]  # it is not that one, but it is missing too
    claim: list[float]  # the claim holds, not knowing whether its query lacks anything
    further: list[float]  # likewise, from one direction alone, whose query has an answer already
    unlearned: list[int] = field(default_factory=list)  # slots in which the baseline answers

    @staticmethod
    def unfitted(missing_per_fact: float) -> "QueryCalibration":
        """With no data: the softmax shares out the answers that Good-Turing says a query lacks."""
        rate = math.log(missing_per_fact)
        claim = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, rate]
        return QueryCalibration([1.0, 0.0], [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, rate], claim, claim)

    def shifted(self, shift: float) -> "QueryCalibration":
        """The odds where exp(shift) times as many facts are missing."""
        slopes = {"other": self.other, "claim": self.claim, "further": self.further}
        moved: dict[str, Any] = {name: [*old[:-1], old[-1] + shift] for name, old in slopes.items()}
        return replace(self, **moved)


class AnswerProbabilities(NamedTuple):
    """Of some answers to queries."""

    score: np.ndarray  # the log-softmax
    own: np.ndarray  # given that the query lacks an answer: the chance that this is the one
    other: np.ndarray  # given that it is not that one: the chance that it is missing too
    further: np.ndarray  # the chance that it holds, not knowing whether the query lacks any

    def if_missing(self, listed: float = 1.0) -> np.ndarray:
        """The chance that an answer is right, given that its query lacks one.

        With `listed`, it counts as right only if it is that one, or among this share of the other
        missing facts.
        """
        return self.own + (1 - self.own) * self.other * listed


def sigmoid(score: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -score))


def safe_log(probability: np.ndarray) -> np.ndarray:
    """Finite even at zero, so that it can be written as JSON."""
    return np.log(np.maximum(probability, 1e-300))


def log_odds(probability: float) -> float:
    """Less a little for rounding."""
    return math.log(probability / max(1 - probability, 1e-16)) - 1e-6


def share_odds(share: np.ndarray) -> np.ndarray:
    """The log-odds of a log-probability, capped at about 7, and a column of ones."""
    return np.array([share - np.log(1e-3 - np.expm1(share)), np.ones(len(share))]).T
