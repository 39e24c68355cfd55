"""Metrics, and the protocols that say what they are measured on."""

from ._ranking import RANKING, HeldOut, ranking_metrics

__all__ = ["RANKING", "HeldOut", "ranking_metrics"]
