"""The tests that compare a number or a date with a threshold, or with another."""

import math
from collections.abc import Iterator
from itertools import permutations

import numpy as np

from ...store import ABSENT, run_starts, value_names, value_of, value_type
from ._language import Language

_MOST_COLUMNS = 12  # that are compared; all pairs of them are
_MOST_THRESHOLDS = 48  # of one column; the rounds of the search add examples near a wrong one
_WINDOW = 16  # rows on either side of a threshold, by whose labels it is judged


def comparisons(
    language: Language, values: np.ndarray, true: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Two terms, and a mask of the rows in which the first is at least the second.

    `true` is a mask of the rows of true examples. Values are numbered in their order.
    """
    names, present = language.graph.entities, values != ABSENT
    lowest = np.where(present, values, len(names) - 1).min(axis=0)
    types = {
        column: type_
        for column in np.flatnonzero(lowest >= language.graph.real_entities).tolist()
        if (type_ := value_type(names[int(lowest[column])]))
        == value_type(names[int(values[:, column].max())])
        and type_
    }
    columns = list(types)[:_MOST_COLUMNS]
    for first, second in permutations(columns, 2):
        if types[first] == types[second]:
            yield first, second, present[:, second] & (values[:, first] >= values[:, second])
    for column in columns:
        rows = present[:, column]
        for below, above in _boundaries(values[rows, column], true[rows]).tolist():
            level = _roundest(value_of(names[below]), value_of(names[above]), types[column])
            term = language.threshold(value_names(np.array([level]), types[column])[0])
            yield column, term, values[:, column] >= above


def _boundaries(values: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Pairs of neighbouring values, between which the labels change most, or one class ends."""
    order = values.argsort(kind="stable")
    values, before = values[order], np.append(0, true[order].cumsum())
    cuts = np.flatnonzero(run_starts(values))[1:]
    low, high = np.maximum(cuts - _WINDOW, 0), np.minimum(cuts + _WINDOW, len(values))
    contrast = np.abs(
        (before[high] - before[cuts]) / (high - cuts) - (before[cuts] - before[low]) / (cuts - low)
    )
    for count in (before[cuts], cuts - before[cuts]):  # of the true rows, and of the false
        for outside in (np.flatnonzero(count == 0)[-1:], np.flatnonzero(count == count[-1:])[:1]):
            contrast[outside] = np.inf
    best = cuts[np.argsort(-contrast, kind="stable")[:_MOST_THRESHOLDS]]
    return np.c_[values[best - 1], values[best]]


def _roundest(below: float, above: float, type_: str) -> float:
    """The number with the fewest digits that is more than `below`, and at most `above`."""
    widest = 0 if type_ == "date" else -math.ceil(math.log10(above - below))
    for digits in range(widest - (type_ != "date"), widest + 2):
        for level in (round((below + above) / 2, digits), round(above, digits)):
            if below < level <= above:
                return level
    return above
