"""Filling a number or a date: its interval, and how it is written."""

from functools import cached_property
from typing import Any

import numpy as np

from ._column import Column
from ._filler import FOLDS, Filler, Proposals
from ._number_clues import NumberClues
from ._numbers import Estimates, NumberModel
from ._peers import Peers
from ._reasons import Reason, number_sentence
from ._surroundings import Rows

_INNER_FOLDS = 10  # a forest could read a row's own value from the means that leave out only it
_COVERAGE = 0.8
_LEAST_STRETCH = 0.7  # where most cells are hit exactly, the doubtful ones still need intervals
_NEW_VALUES = 0.05  # if fewer numbers occur only once, a blank is taken to be a known one too


class NumberFiller(Filler):
    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self._levels = np.unique(column.known[1], return_counts=True)
        self._clues, self._ascending = NumberClues(self._groups), np.sort(column.known[1])
        true = self._clues.true
        self._floor = 1e-3 * np.abs(true - np.median(true)).mean() or 1e-9  # of a spread

    def _training_units(self, chosen: np.ndarray) -> np.ndarray:
        unit = self._rows.unit
        inner = self._place // FOLDS % _INNER_FOLDS
        return np.where(np.isin(unit, unit[chosen]), unit.max() + 1 + inner, unit)

    def _model(self, peers: Peers, chosen: np.ndarray, rows: Rows) -> NumberModel:
        return NumberModel(self._clues, peers, chosen, rows)

    def _apply(self, predictor: Any, rows: Rows, known: np.ndarray | None) -> Estimates:
        return predictor(rows)

    def _distances(self, raw: Estimates, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each given value is from its estimate, and the interval's width on that side."""
        (low, middle, high), true = raw.quantiles.T, self._clues.true[known]
        return np.abs(true - middle), self._floor + np.where(
            true < middle, middle - low, high - middle
        )

    @cached_property
    def _stretch(self) -> float:
        """What the intervals are multiplied by, so that they hold enough of the hidden cells."""
        distance, width = self._distances(self._judged[1], self._judged[0])
        return max(_LEAST_STRETCH, float(np.quantile(distance / width, _COVERAGE)))

    def _proposals(self, raw: Estimates, model: Any, known: np.ndarray | None) -> Proposals:
        scale, middle = self._clues.scale, raw.quantiles[:, 1:2]
        spread = self._stretch * (raw.quantiles - middle + np.array([-1, 0, 1]) * self._floor)
        low, value, high = self._tidied(scale.back(middle + spread)).T

        def reasons(row: int) -> list[Reason]:
            found = []
            for number, code, reading, count in raw.reasons[row].tolist():
                if number >= 0:
                    clue = model.clues[int(number)]
                    found.append(
                        Reason(clue, int(code), self._clues.unscaled(reading, clue), count)
                    )
            return list({reason.clue.key: reason for reason in reversed(found)}.values())[::-1]

        def why(row: int, noun: str = "row" if self.column.order else "entity") -> list[str]:
            lines = [number_sentence(self.column, reason, noun) for reason in reasons(row)]
            return lines or ["Nothing around it says much, so it is about the usual value."]

        plausibility = self._plausibility(raw, known, len(value))
        return Proposals(value, np.nan * value, low, high, reasons, why, plausibility)

    def _likelihood_ratios(self, raw: Estimates, known: np.ndarray) -> np.ndarray:
        """The errors have the heavy tails of Student's t with two degrees of freedom."""
        distance, width = self._distances(raw, known)
        width = np.maximum(width * self._stretch, self._floor) / 1.886  # its ninth decile
        density = (2 + (distance / width) ** 2) ** -1.5 / width
        values, true = np.sort(self._clues.true), self._clues.true[known]
        reach = np.maximum(width, distance / 2)
        near = values.searchsorted(true + reach, "right") - values.searchsorted(true - reach)
        return density / (near / len(values) / (2 * reach))

    @cached_property
    def _digits(self) -> int:
        """The decimals that the known values have, up to six."""
        values = self._ascending
        return next((n for n in range(6) if np.allclose(values.round(n), values, 0, 1e-9)), 6)

    def _tidied(self, values: np.ndarray) -> np.ndarray:
        """As the known values are: with as many digits, not negative, and one of a price list's."""
        levels, counts = self._levels
        if np.count_nonzero(counts == 1) <= _NEW_VALUES * counts.sum():
            nearest = levels[((levels[1:] + levels[:-1]) / 2).searchsorted(values)]
            close = np.abs(nearest - values) <= np.diff(levels).max(initial=0) / 2
            values = np.where(close, nearest, values)
        values = values.clip(0) if levels[0] >= 0 and self.column.type == "number" else values
        return values.round(self._digits) + 0.0

    def _errors(self, value: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        true = self.column.known[1][known]
        return np.abs(value - true), np.abs(np.median(self._ascending) - true)
