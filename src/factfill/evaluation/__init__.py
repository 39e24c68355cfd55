"""Metrics, and the protocols that say what they are measured on."""

from ._auc import AUC_PROTOCOLS, CLAIM_BASELINE, CLASSIFYING, ScoredClaims, auc_pr, negatives
from ._figures import (
    FEWEST_TO_TELL,
    VERDICTS,
    Assessment,
    Figure,
    Verdict,
    flat,
    gain_is_clear,
    gathered,
    mean_interval,
    share_interval,
    verdict_of,
)
from ._judged import LabelCounts, LabelledPredictions, Predictions, entity_kinds, joint_verdict
from ._labelled import LABELS, Confusion, average_precision, best_f1, judge, mean_figure
from ._ranking import (
    RANKING,
    HeldOut,
    Ranked,
    assess_ranks,
    calibration_error,
    calibration_figure,
    ranking_figures,
    ranking_metrics,
    reliability,
)
