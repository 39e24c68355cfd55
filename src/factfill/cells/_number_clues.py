"""The clues to a row's number: the numbers around it, and those of its peers."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..store import distinct, offsets
from ._peers import Groups, Peers, Shared
from ._reasons import FORMULAS, Clue
from ._surroundings import Key, Rows, entries

_SKEWED = 3.0  # if the top tenth lies this many times as far above the median as the bottom below
_MOST_MULTIPLIED = 5  # numbers of a child row, of which each two are multiplied
_MOST_IN_FORMULAS = 6  # of the nearest numbers, each two are tried as in price times quantity
_FEW_LEVELS = 24  # a column with so few values, such as a discount, also has its peers' medians
_PRIOR_ROWS = 2.0  # of usual spread that each group of peers is credited with


class Scale(NamedTuple):
    """Amounts such as prices are compared by their ratios, and others by their differences."""

    offset: float | None  # added before the logarithm is taken; None if none is

    @staticmethod
    def of(values: np.ndarray, type_: str) -> "Scale":
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
        if (
            type_ == "date"
            or values.min() < 0
            or high - middle <= _SKEWED * (middle - low)
            or not high
        ):
            return Scale(None)
        return Scale(0.0 if values.min() > 0 else float(values[values > 0].min()))

    def to(self, values: np.ndarray) -> np.ndarray:
        if self.offset is None:
            return values
        return np.log(np.where(values + self.offset > 0, values + self.offset, np.nan))

    def back(self, values: np.ndarray) -> np.ndarray:
        return values if self.offset is None else np.exp(values) - self.offset


class Readings(NamedTuple):
    """[rows, clues] each. A clue that a row lacks is NaN."""

    value: np.ndarray
    spread: np.ndarray  # how uncertain it is, beside other rows' readings of the same clue
    code: np.ndarray  # what the closest peers share with the row
    size: np.ndarray  # the rows or entities that it comes from

    @staticmethod
    def plain(value: np.ndarray, count: np.ndarray) -> "Readings":
        return Readings(value, np.ones(value.shape, np.float32), np.full(value.shape, -1), count)

    @staticmethod
    def joined(parts: list["Readings"]) -> "Readings":
        return Readings(*map(np.hstack, zip(*parts, strict=True)))


class NumberClues:
    def __init__(self, groups: Groups) -> None:
        self.groups, column = groups, groups.column
        self.scale = Scale.of(column.known[1], column.type)
        self.true = self.scale.to(column.known[1])
        levels = distinct(self.true)
        self.levels = levels if len(levels) <= _FEW_LEVELS else levels[:0]
        attributes, self.around_row = column.around.attributes, list[Clue]()
        self._amounts = {
            x for x, a in attributes.items() if a.type == "number" and (a.value >= 0).all()
        }
        for path, names in column.paths.items():
            numbers = [
                name
                for name in names
                if attributes[name].is_ordered and (path.single or name not in column.around.orders)
            ]
            summaries = ["value"] if path.single else ["median", "least", "most"]
            self.around_row += [Clue(x, Key(path, name)) for name in numbers for x in summaries]
            if not path.single:
                amounts = [
                    x for x in numbers if attributes[x].type == "number" and x != column.name
                ]
                pairs = combinations(amounts, 2) if len(amounts) <= _MOST_MULTIPLIED else ()
                self.around_row.append(Clue("count", Key(path)))
                if len(path.steps) == 1 and column.order:
                    self.around_row += [Clue("sum", Key(path, name)) for name in amounts]
                    self.around_row += [Clue("sum", Key(path, x), y) for x, y in pairs]
        single = [
            x.key
            for x in self.around_row
            if x.kind == "value" and x.key.attribute not in (column.name, *column.around.orders)
        ]
        for first, second in combinations(single[:_MOST_IN_FORMULAS], 2):
            amounts_only = all(
                attributes[str(x.attribute)].type == "number" for x in (first, second)
            )
            for kind in FORMULAS if amounts_only else ("plus", "minus"):
                self.around_row.append(Clue(kind, first, second))
                self.around_row += [Clue(kind, second, first)] * (kind in ("minus", "divided by"))

    def of_surroundings(self, peers: Peers, rows: Rows, clues: list[Clue]) -> Readings:
        value, count = np.full((2, len(clues), len(rows.entity)), np.nan)
        last, reached = None, (np.empty(0, int), np.empty(0))
        number = cache(lambda key: self.groups.number(key, rows))
        for i, clue in enumerate(clues):
            if clue.kind in FORMULAS:
                with np.errstate(all="ignore"):
                    result = FORMULAS[clue.kind](number(clue.key), number(clue.detail))
                value[i], count[i] = np.where(np.isfinite(result), result, np.nan), 1
                continue
            if (clue.key, clue.detail) != last:
                last, reached = (clue.key, clue.detail), self._reached(peers, rows, clue)
            row, values = reached
            count[i] = sizes = np.bincount(row, minlength=len(rows.entity))
            some, start = sizes > 0, offsets(sizes)
            if clue.kind in ("sum", "count"):
                value[i] = np.bincount(row, values, len(sizes))
            else:
                low, high = start[:-1][some], start[1:][some] - 1
                middle = (values[(low + high) // 2] + values[(low + high + 1) // 2]) / 2
                value[i, some] = {"least": values[low], "most": values[high]}.get(clue.kind, middle)
        return Readings.plain(value.T, count.T)

    def scaled(self, readings: Readings, clues: list[Clue]) -> Readings:
        alike = np.array(list(map(self._is_scaled, clues)), bool)
        return readings._replace(
            value=np.where(alike, self.scale.to(readings.value), readings.value)
        )

    def unscaled(self, reading: float, clue: Clue) -> float:
        return float(self.scale.back(np.array(reading))) if self._is_scaled(clue) else reading

    def _is_scaled(self, clue: Clue) -> bool:
        """Whether it is read on the column's scale. Dates, and what can be negative, are not."""
        return (
            clue.kind in ("peers", "order", "count", *FORMULAS)
            or clue.key.attribute in self._amounts
        )

    def _reached(self, peers: Peers, rows: Rows, clue: Clue) -> tuple[np.ndarray, np.ndarray]:
        """(row, number) for each end of the path that has the number, ascending."""
        column, (path, name, _) = self.groups.column, clue.key
        if name == column.name:
            row, known = peers.at_ends(path, rows)
            values = column.known[1][known]
        else:
            row, end = entries(column.around.ends(path, rows, name))
            values = np.ones(len(row))
            for factor in filter(None, (name, clue.detail)):
                values *= column.around.numbers(factor)[end]
        kept = np.flatnonzero(~np.isnan(values))
        kept = kept if path.single else kept[np.lexsort((values[kept], row[kept]))]
        return row[kept], values[kept]

    def of_order(self, peers: Peers, rows: Rows) -> Iterator[tuple[Clue, Readings]]:
        """The known rows just before and after, and the median of more of those."""
        for key in self.groups.orders:
            near = np.append(self.true, np.nan)[peers.nearest(key, rows, 3)]
            for window in (1, 3):
                values = np.sort(
                    near[:, :window].reshape(2 * window, -1).T, axis=1
                )  # NaN goes last
                count, every = np.isfinite(values).sum(axis=1), np.arange(len(values))
                middle = (
                    values[every, (count - 1) // 2] + values[every, count // 2 % (2 * window)]
                ) / 2
                yield Clue("order", key, window), Readings.plain(middle[:, None], count[:, None])


def of_peers(
    shared: Shared, totals: np.ndarray, usual: np.ndarray, shape: tuple[int, int]
) -> Readings:
    """The mean of each key's groups, by their precision. `totals` are of 1, y and y squared.

    `usual` is each key's variance within a group.
    """
    kept = totals[:, 0] > 0.5
    (count, total, squares), key = totals[kept].T, shared.key[kept]
    mean, cell = total / count, shared.row[kept] * shape[1] + key
    variance = (np.maximum(squares - total * mean, 0) + _PRIOR_ROWS * usual[key]) / (
        count - 1 + _PRIOR_ROWS
    )
    precision, size = 1 / (variance * (1 + 1 / count)), shape[0] * shape[1]
    weight = np.bincount(cell, precision**2, size).astype(float)
    weight[weight == 0] = np.nan
    best, code, sizes = precision.argsort(), np.full(size, -1), np.zeros(size)
    code[cell[best]], sizes[cell[best]] = shared.code[kept][best], count[best]
    columns = np.bincount(cell, precision**2 * mean, size) / weight, weight**-0.25, code, sizes
    return Readings(*(column.reshape(shape) for column in columns))


def peers_medians(
    shared: Shared, counts: np.ndarray, levels: np.ndarray, shape: tuple[int, int]
) -> Readings:
    """Of each key's largest group. `counts` has a column for each of the levels."""
    size = counts.sum(axis=1)
    half = np.cumsum(counts, axis=1) - size[:, None] / 2
    median = (levels[(half >= 0).argmax(axis=1)] + levels[(half > 0).argmax(axis=1)]) / 2
    found = Readings(np.full(shape, np.nan), np.ones(shape), np.full(shape, -1), np.zeros(shape))
    order = size.argsort()[np.count_nonzero(size < 0.5) :]
    at = shared.row[order], shared.key[order]
    found.value[at], found.code[at], found.size[at] = median[order], shared.code[order], size[order]
    return found
