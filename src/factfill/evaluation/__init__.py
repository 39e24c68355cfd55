"""Metrics, and the protocols that say what they are measured on.

A new metric of ranks goes in `_ranking._per_query`, and one of true and false tuples in
`_classification.Confusion.figures`. `evaluate`, its files and its report then show it.
"""

from ._auc import AUC_PROTOCOLS, ScoredClaims, negatives
from ._classification import Confusion, average_precision, best_f1, mean_figure
from ._evaluate_deriver import evaluate_deriver
from ._evaluate_ranker import evaluate_ranker
from ._figures import (
    MIN_CASES,
    VERDICTS,
    Assessment,
    Figure,
    Verdict,
    assessment_fields,
    flat,
    mean_interval,
    share_interval,
    unflatten,
    verdict_of,
)
from ._label_verdicts import (
    LabelCounts,
    LabelledPredictions,
    Predictions,
    entity_kinds,
    joint_verdict,
)
from ._ranking import HeldOut, assess_ranks, calibration_error, ranking_metrics
from ._result import EvaluationInput, EvaluationResult
from ._shortlists import SHORTLIST, RankedQueries, rank_and_log_softmax
