"""Metrics, and the protocols that say what they are measured on."""

from ._auc import AUC_PROTOCOLS, auc_pr
from ._labelled import LABELS, Confusion, best_f1, judge
from ._ranking import RANKING, HeldOut, Ranked, calibration_error, ranking_metrics, reliability

__all__ = [
    "AUC_PROTOCOLS",
    "LABELS",
    "RANKING",
    "Confusion",
    "HeldOut",
    "Ranked",
    "auc_pr",
    "best_f1",
    "calibration_error",
    "judge",
    "ranking_metrics",
    "reliability",
]
