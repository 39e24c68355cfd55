"""Predicting a number: a line for each clue, their weighted median, and a forest for its error."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._forests import ColumnTable, QuantileForest
from ._number_clues import NumberClues, Readings, of_peers, peers_medians
from ._peers import Peers
from ._reasons import FORMULAS, Clue
from ._surroundings import Matrix, Rows

_FEWEST_ROWS = 6  # with a clue, for its line to count
_PRIOR_ROWS = 4  # at which a clue is taken to know nothing, so that luck on a few is discounted
_MOST_CLUES, _FOREST_CLUES = 120, 24  # the most useful ones
_ADJUSTS = 0.85  # a clue with this share of the usual error or less has peers of its own errors
_FORMULA_ERROR = 0.6  # of the best plain clue's; a formula that does no better only repeats that
_ADJUSTED_ERROR = 0.95  # of that clue's, below which those peers count
_MEDIAN_EDGE = 0.05  # a clue must be this much sharper than the median to outweigh it
_ROUNDS = 3  # of reweighting, which turn least squares into about least absolute errors
_REASONS, _AS_SHARP = 3, 0.7  # further reasons must be about as sharp as the best


class Estimates(NamedTuple):
    """On the column's `Scale`."""

    quantiles: np.ndarray  # [rows, 3]: a tenth, a half and nine tenths
    reasons: np.ndarray  # [rows, _REASONS, 4]: the fields of a `Reason`; the clue may be -1


class Lines(NamedTuple):
    """From each clue's reading to the column's value."""

    slope: np.ndarray
    intercept: np.ndarray
    error: np.ndarray  # the mean absolute one, for a reading whose spread is 1
    gain: np.ndarray  # over all rows, as against the usual error

    @staticmethod
    def fit(readings: Readings, true: np.ndarray, usual: float) -> "Lines":
        """Each clue gets a robust regression or a slope of one, whichever fits better."""
        lines = np.zeros((4, readings.value.shape[1]))
        lines[2] = np.inf
        for i, (x, spread) in enumerate(zip(readings.value.T, readings.spread.T, strict=True)):
            if len(rows := np.flatnonzero(np.isfinite(x))) >= _FEWEST_ROWS:
                x, y, spread = x[rows], true[rows], spread[rows]
                options = ((slope, _median(y - slope * x)) for slope in (1.0, _slope(x, y)))
                misses = {
                    line: np.minimum(np.abs(y - line[0] * x - line[1]), 5 * usual)
                    for line in options
                }
                line = min(
                    misses,
                    key=lambda line: misses[line].sum() * (1 if line[0] == 1 else 1 + 2 / len(x)),
                )
                error = (misses[line].sum() + _PRIOR_ROWS * usual) / len(x)
                lines[:, i] = *line, error / spread.mean(), len(x) * (usual / error - 1)
        return Lines(*lines)

    def take(self, which: np.ndarray) -> "Lines":
        return Lines(*(field[which] for field in self))


def _median(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    weight, slope = 1 / (np.abs(x - _median(x)) + x.std() / 4 + 1e-300), 0.0
    for _ in range(_ROUNDS):
        weight /= weight.sum()
        dx, dy = x - weight @ x, y - weight @ y
        slope = (
            float(weight @ (dx * dy) / variance)
            if (variance := weight @ dx**2) > 1e-20 * x[0] ** 2
            else 0.0
        )
        misses = np.abs(dy - slope * dx)
        weight = 1 / (misses + misses.mean() / 10 + 1e-300)
    return slope


class NumberModel:
    """It learns from the known rows `chosen`, and sees only the values that `peers` may use."""

    def __init__(self, source: NumberClues, peers: Peers, chosen: np.ndarray, rows: Rows) -> None:
        self._source, groups, true = source, source.groups, source.true[chosen]
        self._middle = _median(true)
        self._usual = float(np.abs(true - self._middle).mean()) or 1.0
        self._limits, self._range = np.quantile(true, [0.005, 0.995]), (true.min(), true.max())
        self._near, self._adjusting = source.around_row, list[tuple[Clue, float, float]]()
        lines = Lines.fit(self._surroundings(peers, rows, self._near), true, self._usual)
        formula = np.array([clue.kind in FORMULAS for clue in self._near], bool)
        chance = formula & (
            lines.error > _FORMULA_ERROR * lines.error[~formula].min(initial=np.inf)
        )
        useful = np.argsort(-lines.gain, kind="stable")
        useful = useful[~chance[useful]][:_MOST_CLUES].tolist()
        for i in useful:
            kind, key, _ = self._near[i]
            if (formula[i] or kind == "value") and key.attribute != groups.column.name:
                if lines.gain[i] > len(true) * (1 / _ADJUSTS - 1):
                    self._adjusting = [(self._near[i], lines.slope[i], lines.intercept[i])]
                break
        self._near = [self._near[i] for i in sorted(useful)]

        member_of, self._within = groups.of(rows), list[np.ndarray]()
        self.clues, readings = self._read(peers, self._totals(peers), rows, member_of)
        lines = Lines.fit(readings, true, self._usual)
        for clue, _, _ in self._adjusting:  # peers that do not improve on it only repeat it
            misses = np.abs(readings.value - true[:, None]).clip(max=self._usual)
            plain = np.abs(self._starts(peers, rows)[1] - true).clip(max=self._usual)
            gain = np.nansum(_ADJUSTED_ERROR * plain[:, None] - misses, axis=0)
            idle = (gain <= 0) & [other.detail is clue for other in self.clues]
            lines.error[idle], lines.gain[idle] = np.inf, 0
        useful = np.argsort(-lines.gain, kind="stable")[:_MOST_CLUES]
        self._kept = useful[np.isfinite(lines.error[useful])]
        self._lines, self._table = lines.take(self._kept), ColumnTable(groups, member_of)
        base, table, _ = self._combine(readings, rows, member_of)
        self._forest = QuantileForest(table, true - base)

    def predictor(self, peers: Peers) -> Callable[[Rows], Estimates]:
        totals = self._totals(peers)

        def predict(rows: Rows) -> Estimates:
            member_of = self._source.groups.of(rows)
            readings = self._read(peers, totals, rows, member_of)[1]
            base, table, reasons = self._combine(readings, rows, member_of)
            errors = np.quantile(self._forest.sample(table), [0.1, 0.5, 0.9], axis=1).T
            return Estimates(base[:, None] + errors, reasons)

        return predict

    def _surroundings(self, peers: Peers, rows: Rows, clues: list[Clue]) -> Readings:
        return self._source.scaled(self._source.of_surroundings(peers, rows, clues), clues)

    def _starts(self, peers: Peers, rows: Rows) -> list[np.ndarray]:
        """What the peers' values are measured from: the median, and the best plain clue."""
        starts = [np.full(len(rows.entity), self._middle)]
        for clue, slope, intercept in self._adjusting:
            starts.append(slope * self._surroundings(peers, rows, [clue]).value[:, 0] + intercept)
        return starts

    def _totals(self, peers: Peers) -> tuple[Matrix, Matrix]:
        true, figures = self._source.true.clip(*self._limits), []
        for start in self._starts(peers, Rows.blank(peers.groups.column.known[0])):
            rest = np.nan_to_num(true - start) / self._usual
            figures += [np.isfinite(start), rest, rest**2]
        figures += [self._source.true == level for level in self._source.levels]
        return peers.totals(
            sparse.hstack([sparse.csc_array(x[:, None], dtype=float) for x in figures], "csr")
        )

    def _read(
        self, peers: Peers, totals: Any, rows: Rows, member_of: Matrix
    ) -> tuple[list[Clue], Readings]:
        keys, shared = peers.groups.keys, peers.shared(rows, member_of, totals)
        clues, parts = [*self._near], [self._surroundings(peers, rows, self._near)]
        for i, start in enumerate(self._starts(peers, rows)):
            sums = shared.totals[:, 3 * i : 3 * i + 3].toarray()
            if i == len(self._within):  # in training
                count, total, squares = sums.T
                spread = (squares - total**2 / np.maximum(count, 1)) / np.maximum(count - 1, 1)
                sizes = np.bincount(shared.key, count > 1.5, len(keys))
                self._within.append(
                    (np.bincount(shared.key, spread * (count > 1.5), len(keys)) + 1) / (sizes + 1)
                )
            found = of_peers(shared, sums, self._within[i], (len(start), len(keys)))
            parts.append(found._replace(value=start[:, None] + self._usual * found.value))
            clues += [Clue("peers", key, self._adjusting[0][0] if i else None) for key in keys]
        if len(levels := self._source.levels):
            counts = shared.totals[:, -len(levels) :].toarray()
            parts.append(peers_medians(shared, counts, levels, (len(rows.entity), len(keys))))
            clues += [Clue("peers", key) for key in keys]
        for clue, readings in self._source.of_order(peers, rows):
            clues.append(clue)
            parts.append(readings)
        return clues, Readings.joined(parts)

    def _combine(self, readings: Readings, rows: Rows, member_of: Matrix) -> tuple[np.ndarray, ...]:
        """The weighted median of the clues' estimates, the forest's table, and the reasons."""
        value, spread, code, count = (field[:, self._kept] for field in readings)
        lines, every, reach = self._lines, np.arange(len(value))[:, None], np.ptp(self._range)
        estimate = (lines.slope * value + lines.intercept).clip(
            self._range[0] - reach, self._range[1] + reach
        )
        estimate = np.c_[estimate, np.full(len(value), self._middle)]
        sharp = np.c_[self._usual / (lines.error * spread), np.ones(len(value))]
        sharp = np.where(np.isnan(estimate), 0, sharp)
        estimate = np.nan_to_num(estimate, nan=self._middle)
        order = estimate.argsort(axis=1)
        best = np.argsort(-sharp, axis=1, kind="stable")[:, :_REASONS]
        ascending, summaries = estimate[every, order], []
        for power in (3, 1.5):
            # A clue that is no sharper than the median gets no weight, however many such there are.
            weight = np.maximum(sharp - 1, 0) ** power
            weight[:, -1] = _MEDIAN_EDGE**power
            weight /= weight.sum(axis=1, keepdims=True)
            below = weight[every, order].cumsum(axis=1)
            summaries += [
                ascending[every[:, 0], (below >= x).argmax(axis=1)] for x in (0.5, 0.15, 0.85)
            ]
            summaries.append((weight * estimate).sum(axis=1))
        base = summaries[0]
        others = np.c_[np.column_stack(summaries[1:]), estimate[every, best]] - base[:, None]
        singly = np.where(sharp > 0, estimate - base[:, None], 0)[:, :_FOREST_CLUES]
        offsets = np.arcsinh(np.c_[others, singly, base - self._middle] * (8 / self._usual))
        strength = np.log1p(
            np.c_[sharp[every, best], (sharp**2).sum(axis=1), (sharp > 0).sum(axis=1)]
        )
        table = np.c_[offsets, offsets[:, :7], strength, self._table.of(rows, member_of)].astype(
            np.float32
        )

        clue = np.where(
            (sharp > 1) & (reach > 0) & (sharp >= _AS_SHARP * sharp.max(axis=1, keepdims=True)),
            np.append(self._kept, -1),
            -1,
        )
        fields = clue, *(np.c_[x, np.zeros(len(value))] for x in (code, value, count))
        reasons = np.full((len(value), _REASONS, 4), -1.0)
        reasons[:, : best.shape[1]] = np.stack([field[every, best] for field in fields], axis=2)
        return base, table, reasons
