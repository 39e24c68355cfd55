"""A measured figure, with its 95% interval and a baseline, and the verdict that they support."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

Verdict = Literal["learned", "not learned", "too little to tell"]

_Z = 1.96  # standard errors on either side of a 95% interval
MIN_CASES = 10  # with fewer cases, even a perfect score comes about by luck too often
_FEWEST_TO_DENY = 30  # with fewer, a model that has learned a good deal may fail to show it
Z_OF_A_GAIN = 3.0  # more than `_Z`, because the best of many tries is chosen on the same cases
_LEAST_GAIN = 0.005  # a smaller gain is of no use, however many cases show it


class Figure(NamedTuple):
    value: float
    low: float
    high: float
    baseline: float  # what a method that learns nothing gets on the same cases

    def __str__(self) -> str:
        return (
            f"{self.value:.3f} (95% interval {self.low:.3f} to {self.high:.3f}; "
            f"baseline {self.baseline:.3f})"
        )


class Assessment(NamedTuple):
    """The main figure of a model, and what it says of the model."""

    figure: Figure
    verdict: Verdict
    cases: int  # the facts or labels that it was measured on


_ENDINGS = "", "_low", "_high", "_baseline"


def flat(figures: Mapping[str, Figure]) -> dict[str, float]:
    """The fields `NAME`, `NAME_low`, `NAME_high` and `NAME_baseline` of each figure."""
    return {
        name + ending: float(number)
        for name, figure in figures.items()
        for ending, number in zip(_ENDINGS, figure, strict=True)
    }


def unflatten(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `flat`, for showing a result. Other fields stay, apart from lists."""
    names = [name for name in fields if f"{name}_low" in fields]
    figures = {name: Figure(*(fields[name + ending] for ending in _ENDINGS)) for name in names}
    used = flat(figures)
    return {
        name: figures.get(name, value)
        for name, value in fields.items()
        if name in figures or not (isinstance(value, list) or name in used)
    }


def share_interval(share: float, cases: float) -> tuple[float, float]:
    """Wilson's interval for a share of independent cases. With no cases, it is 0 to 1."""
    if not cases:
        return 0.0, 1.0
    prior = _Z**2 / cases
    centre, radius = share + prior / 2, np.sqrt(prior * share * (1 - share) + prior**2 / 4)
    low, high = np.array([centre - radius, centre + radius]) / (1 + prior)
    return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))


def mean_interval(values: np.ndarray, cluster: np.ndarray) -> tuple[float, float]:
    """An interval for the mean of values from 0 to 1. Those of one cluster may be correlated.

    As in Agresti and Coull's interval, two zeros and two ones are added first, so that a few
    equal values do not give a narrow interval.
    """
    mean, first = float(values.mean()), cluster.max() + 1
    centre, error = _mean_and_error(
        np.append(values, [0, 0, 1, 1]), np.append(cluster, first + np.arange(4))
    )
    low, high = centre - _Z * error, centre + _Z * error
    return float(np.clip(low, 0, mean)), float(np.clip(high, mean, 1))


def gain_is_clear(gains: np.ndarray, cluster: np.ndarray) -> bool:
    """Whether a model's gains over a baseline, case by case, are beyond chance."""
    mean, error = _mean_and_error(gains, cluster)
    return mean - Z_OF_A_GAIN * error > _LEAST_GAIN


def _mean_and_error(values: np.ndarray, cluster: np.ndarray) -> tuple[float, float]:
    """The mean and its cluster-robust standard error."""
    mean = float(values.mean())
    return mean, float(np.linalg.norm(np.bincount(cluster, values - mean))) / len(values)


def verdict_of(clearly_better: bool, cases: int) -> Verdict:
    """The verdict on a model that is, or is not, clearly better than the baseline on its cases."""
    if clearly_better and cases >= MIN_CASES:
        return "learned"
    return "not learned" if cases >= _FEWEST_TO_DENY else "too little to tell"


VERDICTS: dict[Verdict, str] = {
    "learned": "The model is clearly better than the baseline.",
    "not learned": "Nothing was learned: the model is not clearly better than the baseline.",
    "too little to tell": "There is too little held-out data to tell whether anything was learned.",
}


def assessment_fields(assessment: Assessment | None) -> dict[str, Any]:
    """The fields of a summary that say how well the model did on held-out data."""
    if assessment is None:
        return {"verdict": "too little to tell", "validation": None}
    figure = {name: float(number) for name, number in assessment.figure._asdict().items()}
    return {
        "best": figure["value"],
        "verdict": assessment.verdict,
        "validation": {**figure, "cases": int(assessment.cases)},
    }
