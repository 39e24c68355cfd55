"""A row's *peers*: the known rows that share a key with it, or stand next to it in some order."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..stopping import check_time
from ..store import run_starts
from ._column import Column
from ._surroundings import Key, Matrix, Path, Rows, entries, ones_at

_MOST_ENTRIES = 30_000_000  # of all keys together, about 250 MB; the farthest keys are left out
_RECURS = 1.05  # rows for each code; a key with fewer is shared by next to none
_MOST_KEYS = 160
_MOST_ORDERS = 8
_SKIPS = 3  # runs of its own unit that a row steps over, in search of a neighbour


class Shared(NamedTuple):
    """An entry for each row and each group of peers that it is in."""

    row: np.ndarray
    key: np.ndarray  # an index into `Groups.keys`
    code: np.ndarray
    totals: Matrix  # [entries, figures], over the group's rows outside the row's own unit


class Groups:
    """The known rows by the codes that they have under each key."""

    def __init__(self, column: Column) -> None:
        self.column, self.keys, self._codes = column, list[Key](), list[np.ndarray]()
        self._ranks: dict[Key, np.ndarray] = {}
        rows, parts, room = Rows.blank(column.known[0]), [], _MOST_ENTRIES
        for key in column.keys:
            check_time()
            if len(self.keys) == _MOST_KEYS or room <= 0:
                break
            matrix = column.around.read(key, rows)
            sizes = np.bincount(matrix.indices, minlength=matrix.shape[1])
            if matrix.nnz > _RECURS * np.count_nonzero(sizes) and sizes.max() < len(rows.entity):
                self.keys.append(key)
                self._codes.append(np.flatnonzero(sizes))
                parts.append(matrix[:, self._codes[-1]])
                room -= matrix.nnz
        self.members = _side_by_side(parts, len(rows.entity))
        self.key = np.arange(len(parts)).repeat(list(map(len, self._codes)))
        self.code = np.concatenate([np.empty(0, int), *self._codes])

    def of(self, rows: Rows) -> Matrix:
        read = self.column.around.read
        parts = [
            read(key, rows)[:, codes] for key, codes in zip(self.keys, self._codes, strict=True)
        ]
        return _side_by_side(parts, len(rows.entity))

    @cached_property
    def orders(self) -> dict[Key, tuple[np.ndarray, np.ndarray]]:
        """For some keys that are numbers: the known rows in their order, and the values."""
        around, found = self.column.around, dict[Key, tuple[np.ndarray, np.ndarray]]()
        for key in self.column.keys:
            if (
                key.attribute
                and around.attributes[key.attribute].is_ordered
                and len(found) < _MOST_ORDERS
            ):
                values = self.number(key, Rows.blank(self.column.known[0]))
                order = values.argsort(kind="stable")[: np.isfinite(values).sum()]
                found[key] = order, values[order]
        return found

    def ranks(self, key: Key) -> np.ndarray:
        """The values of a sample of the known rows, ascending."""
        if key not in self._ranks:
            self._ranks[key] = np.sort(self.number(key, self.column.sample))
        return self._ranks[key]

    def number(self, key: Key, rows: Rows) -> np.ndarray:
        """Each row's value of a key that is a number, or NaN."""
        values, around = np.full(len(rows.entity), np.nan), self.column.around
        row, end = entries(around.ends(key.path, rows, key.attribute))
        values[row] = around.numbers(str(key.attribute))[end]
        return values


def _side_by_side(parts: list[Matrix], rows: int) -> Matrix:
    return sparse.hstack(parts, "csr") if parts else sparse.csr_array((rows, 0), dtype=np.float32)


class Peers:
    """The known rows in the mask `usable`. `unit` is that of each known row."""

    def __init__(self, groups: Groups, usable: np.ndarray, unit: np.ndarray) -> None:
        self.groups, self.usable, self.unit = groups, usable, unit

    def totals(self, figures: Matrix) -> tuple[Matrix, Matrix]:
        """The figures of the usable rows, and their sums for each group."""
        figures = sparse.diags_array(self.usable.astype(figures.dtype)) @ figures
        return figures.tocsr(), (figures.T.tocsr() @ self.groups.members).T.tocsr()

    def shared(
        self, rows: Rows, member_of: Matrix, totals: tuple[Matrix, Matrix], widest: float = np.inf
    ) -> Shared:
        """`member_of` is `Groups.of(rows)`. A group with over `widest` figures is left out."""
        (figures, sums), groups = totals, self.groups
        row, group = entries(member_of)
        kept = np.diff(sums.indptr)[group] <= widest
        row, group, count = row[kept], group[kept], len(groups.key)
        wanted, at = np.unique(rows.unit[row].astype(np.int64) * count + group, return_inverse=True)
        hidden = np.flatnonzero(np.isin(self.unit, rows.unit) & self.usable)
        member, of_group = entries(groups.members[hidden])
        pair = self.unit[hidden[member]].astype(np.int64) * count + of_group
        place = wanted.searchsorted(pair)
        found = np.append(wanted, -1)[place] == pair
        own = ones_at(place[found], member[found], (len(wanted), len(hidden))) @ figures[hidden]
        return Shared(row, groups.key[group], groups.code[group], sums[group] - own[at])

    def nearest(self, key: Key, rows: Rows, count: int) -> np.ndarray:
        """[2, count, rows]: the known rows just before and just after each, or -1."""
        order, values = self.groups.orders[key]
        order, values = order[self.usable[order]], values[self.usable[order]]
        own, unit = self.groups.number(key, rows), np.append(self.unit[order], -2)
        starts = np.flatnonzero(run_starts(unit))
        run = run_starts(unit).cumsum() - 1
        beyond = starts[run] - 1, np.append(starts, len(order))[run + 1]
        found, start = np.empty((2, count, len(own)), int), self._places(order, values, rows, own)
        for side, direction in enumerate((-1, 1)):
            at = start - (side == 0)
            for i in range(count):
                for _ in range(_SKIPS):
                    at = np.where(unit[at] == rows.unit, beyond[side][at], at)
                fits = (unit[at] != rows.unit) & ~np.isnan(own)
                found[side, i] = np.where(fits, np.append(order, -1)[at], -1)
                at = np.where(unit[at] == -2, at, at + direction)
        return found

    def _places(
        self, order: np.ndarray, values: np.ndarray, rows: Rows, own: np.ndarray
    ) -> np.ndarray:
        """Where each row stands in the order. Among equal values, the entities' numbers decide."""
        entity, size = self.groups.column.known[0][order], self.groups.column.around.size
        low, high = (values.searchsorted(own, side) for side in ("left", "right"))
        ranks = values.searchsorted(values).astype(np.int64) * size + entity
        return np.where(low < high, ranks.searchsorted(low * size + rows.entity), low)

    def at_ends(self, path: Path, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """(row, known row) for the usable ones that the path reaches, outside the row's unit."""
        known = self.groups.column.known[0]
        row, end = entries(self.groups.column.around.ends(path, rows))
        at = known.searchsorted(end).clip(max=len(known) - 1)
        kept = (known[at] == end) & self.usable[at] & (self.unit[at] != rows.unit[row])
        return row[kept], at[kept]
