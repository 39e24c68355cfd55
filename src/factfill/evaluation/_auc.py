"""Telling true claims from false ones, which are sampled or are rows labelled false."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..inference import CountRanker
from ..sampling import corrupt
from ..store import ABSENT, Claims, Facts
from ._classification import Confusion, average_precision
from ._figures import Assessment, Figure, gain_is_clear, share_interval, verdict_of

CLASSIFYING = (
    "Each test row is scored as a claim, and is taken to hold if its probability is at least 0.5. "
    "Accuracy is the mean of the accuracies on the true and on the false rows. Probabilities "
    "allow for how rare true claims are, so tuned accuracy moves the threshold to suit these "
    "rows: each half of them is judged at the best threshold for the other."
)
CLAIM_BASELINE = (
    "The baseline of AUC-PR scores a claim by how often its arguments stand in their positions."
)


class AucProtocol(NamedTuple):
    every: bool  # whether a negative has all of its arguments replaced
    trapezoid: bool
    method: str


AUC_PROTOCOLS: dict[str, AucProtocol] = {
    "auc-pr": AucProtocol(
        False,
        False,
        "GraIL's protocol: each test fact has one negative, with one argument replaced at random. "
        "The area is average precision.",
    ),
    "auc-pr-spaloc": AucProtocol(
        True,
        True,
        "The SpaLoc authors' protocol: each test fact has one negative, with all arguments "
        "replaced at random. The area is trapezoidal. It is much easier than auc-pr.",
    ),
}


class ScoredClaims(NamedTuple):
    """True and false claims. One with an ABSENT relation or entity has the lowest score of all."""

    true: np.ndarray
    score: np.ndarray
    baseline: np.ndarray

    @staticmethod
    def of(
        facts: Facts, scorer: Callable[[Claims], np.ndarray], true: Claims, false: Claims
    ) -> "ScoredClaims":
        claims = Claims.joined([true, false])
        whole = np.flatnonzero((claims.relation != ABSENT) & claims.complete(facts.schema))
        scores = np.full((2, len(claims.relation)), -np.inf)
        for row, score in zip(scores, (scorer, CountRanker(facts).score), strict=True):
            row[whole] = score(claims.take(whole))
        return ScoredClaims(np.arange(scores.shape[1]) < len(true.relation), *scores)

    def assess(self, trapezoid: bool = False) -> Assessment:
        """The AUC-PR, and whether it is clearly above the baseline's."""
        area, baseline = self._area(self.score, trapezoid), self._area(self.baseline, trapezoid)
        cases = int(self.true.sum())
        figure = Figure(area, *share_interval(area, cases), baseline)
        gains = self._share_beaten(self.score) - self._share_beaten(self.baseline)
        better = figure.low > baseline and gain_is_clear(gains, np.arange(cases))
        return Assessment(figure, verdict_of(better, min(cases, len(self.true) - cases)), cases)

    def confusion(self, predicted: np.ndarray) -> Confusion:
        masks = self.true, ~self.true, predicted & self.true, predicted & ~self.true
        return Confusion(*(int(mask.sum()) for mask in masks))

    def tuned_predictions(self, rng: np.random.Generator) -> np.ndarray:
        """Each half of the claims is predicted at the threshold that is best for the other half."""
        half, predicted = rng.permutation(len(self.true)) % 2 > 0, np.empty(len(self.true), bool)
        gain = np.where(self.true, 1 / self.true.sum(), -1 / max(1, (~self.true).sum()))
        for fold in (half, ~half):
            levels, level = np.unique(np.append(self.score[~fold], np.inf), return_inverse=True)
            at_or_above = np.bincount(level, np.append(gain[~fold], 0))[::-1].cumsum()[::-1]
            predicted[fold] = self.score[fold] >= levels[at_or_above.argmax()]
        return predicted

    def _area(self, score: np.ndarray, trapezoid: bool) -> float:
        if not trapezoid:
            return average_precision(score, self.true, int(self.true.sum()), 0).value
        from sklearn import metrics  # slow to import

        rank = np.unique(score, return_inverse=True)[1]
        precision, recall, _ = metrics.precision_recall_curve(self.true, rank)
        return float(metrics.auc(recall, precision))

    def _share_beaten(self, score: np.ndarray) -> np.ndarray:
        """For each true claim, the share of the false ones that it outscores. Ties count half."""
        false, true = np.sort(score[~self.true]), score[self.true]
        beaten = (false.searchsorted(true) + false.searchsorted(true, "right")) / 2
        return beaten / max(1, len(false))


def negatives(
    facts: Facts, true: Claims, protocol: AucProtocol, rng: np.random.Generator
) -> Claims:
    """A false claim for each true one. A claim of an ABSENT relation is its own negative."""
    seen = true.relation != ABSENT
    false = corrupt(facts, true.take(seen), rng, every=protocol.every)
    return Claims.joined([false, true.take(~seen)])
