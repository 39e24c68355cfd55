"""Metrics, and the protocols that say what they are measured on."""

from ._auc import AUC_PROTOCOLS, auc_pr
from ._labelled import LABELS, Confusion, best_f1, judge
from ._ranking import RANKING, HeldOut, ranking_metrics

__all__ = [
    "AUC_PROTOCOLS",
    "LABELS",
    "RANKING",
    "Confusion",
    "HeldOut",
    "auc_pr",
    "best_f1",
    "judge",
    "ranking_metrics",
]
