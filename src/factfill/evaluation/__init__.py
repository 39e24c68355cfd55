"""Metrics, and the protocols that say what they are measured on."""

from ._auc import AUC_PROTOCOLS, auc_pr
from ._figures import (
    FEWEST_TO_TELL,
    VERDICTS,
    Assessment,
    Figure,
    Verdict,
    flat,
    gain_is_clear,
    mean_interval,
    share_interval,
    verdict_of,
)
from ._judged import Judged, Outcomes, Tally, entity_kinds, joint_verdict
from ._labelled import LABELS, Confusion, average_precision, best_f1, judge, mean_figure
from ._ranking import RANKING, HeldOut, Ranked, calibration_error, ranking_metrics, reliability

__all__ = [
    "AUC_PROTOCOLS",
    "FEWEST_TO_TELL",
    "LABELS",
    "RANKING",
    "VERDICTS",
    "Assessment",
    "Confusion",
    "Figure",
    "HeldOut",
    "Judged",
    "Outcomes",
    "Ranked",
    "Tally",
    "Verdict",
    "auc_pr",
    "average_precision",
    "best_f1",
    "calibration_error",
    "entity_kinds",
    "flat",
    "gain_is_clear",
    "joint_verdict",
    "judge",
    "mean_figure",
    "mean_interval",
    "ranking_metrics",
    "reliability",
    "share_interval",
    "verdict_of",
]
