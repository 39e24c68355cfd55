"""Metrics, and the protocols that say what they are measured on."""

from ._auc import AUC_PROTOCOLS, ScoredClaims, negatives
from ._figures import (
    FEWEST_TO_TELL,
    VERDICTS,
    Assessment,
    Figure,
    Verdict,
    flat,
    gathered,
    mean_interval,
    share_interval,
    verdict_of,
)
from ._judged import LabelCounts, LabelledPredictions, Predictions, entity_kinds, joint_verdict
from ._labelled import Confusion, average_precision, best_f1, mean_figure
from ._labels_protocol import evaluate_deriver
from ._ranking import HeldOut, assess_ranks, calibration_error, ranking_metrics
from ._ranking_protocols import evaluate_ranker
from ._result import EvaluationInput, Measured
