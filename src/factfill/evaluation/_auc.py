"""The area under the precision-recall curve, against one sampled negative per test fact."""

from typing import NamedTuple

import numpy as np

from ..facts import ABSENT, Claims
from ..models import Scorer
from ..sampling import corrupt


class AucProtocol(NamedTuple):
    every: bool  # whether a negative has all of its arguments replaced
    trapezoid: bool
    method: str


AUC_PROTOCOLS = {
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


def auc_pr(scorer: Scorer, true: Claims, protocol: AucProtocol, rng: np.random.Generator) -> float:
    """A claim with an ABSENT relation or entity gets the lowest score of all."""
    from sklearn import metrics  # slow to import

    schema, count = scorer.ranker.facts.schema, len(true.relation)
    true = true.take(true.relation != ABSENT)
    false = corrupt(scorer.ranker.facts, true, rng, every=protocol.every)
    score = np.full((2, count), -np.inf)
    for row, claims in zip(score, (true, false), strict=True):
        whole = np.flatnonzero(claims.complete(schema))
        row[whole] = scorer.score(claims.take(whole))
    label, rank = np.repeat([1, 0], count), np.unique(score.ravel(), return_inverse=True)[1]
    if not protocol.trapezoid:
        return float(metrics.average_precision_score(label, rank))
    precision, recall, _ = metrics.precision_recall_curve(label, rank)
    return float(metrics.auc(recall, precision))
