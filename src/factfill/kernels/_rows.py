"""Numbering and finding rows of integers, with a hash table.

The table holds row numbers and compares whole rows, so no key is packed, and none can overflow.
"""

import numpy as np

from ..compiling import inline, kernel

NONE = -1


def hash_table(count: int) -> np.ndarray:
    """At most two thirds full with `count` rows, which keeps linear probing short."""
    return np.full(1 << (3 * count // 2 + 1).bit_length(), NONE, np.int32)


@inline
def table_cell(table: np.ndarray, rows: np.ndarray, source: np.ndarray, i: int, skip: int) -> int:
    """Where row `i` of `source`, without column `skip`, is in the table of `rows`, or belongs."""
    columns, mixed = rows.shape[1], np.uint64(0)
    for c in range(columns):
        mixed = (mixed + np.uint64(source[i, c + (c >= skip)])) * np.uint64(0x9E3779B97F4A7C15)
    cell = int(mixed >> np.uint64(32)) & (len(table) - 1)
    while table[cell] != NONE:
        c = 0
        while c < columns and rows[table[cell], c] == source[i, c + (c >= skip)]:
            c += 1
        if c == columns:
            break
        cell = (cell + 1) & (len(table) - 1)
    return cell


@kernel
def insert(
    table: np.ndarray, rows: np.ndarray, count: int, source: np.ndarray, skip: int, at: np.ndarray
) -> int:
    """Add the new rows of `source` to `rows[:count]`, and note in `at` where each stands."""
    for i in range(len(source)):
        cell = table_cell(table, rows, source, i, skip)
        if table[cell] == NONE:
            for c in range(rows.shape[1]):
                rows[count, c] = source[i, c + (c >= skip)]
            table[cell] = count
            count += 1
        at[i] = table[cell]
    return count


@kernel
def look_up(
    table: np.ndarray, rows: np.ndarray, source: np.ndarray, skip: int, at: np.ndarray
) -> None:
    for i in range(len(source)):
        at[i] = table[table_cell(table, rows, source, i, skip)]


def number_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in the order they first appear, and each row's number among them."""
    rows = np.ascontiguousarray(rows, np.int32)
    distinct, at = np.empty_like(rows), np.empty(len(rows), np.int32)
    return distinct[: insert(hash_table(len(rows)), distinct, 0, rows, rows.shape[1], at)], at


class RowSet:
    """Distinct rows, in the order in which they were added."""

    def __init__(self, columns: int) -> None:
        self._rows, self._table, self._count = np.empty((0, columns), np.int32), hash_table(0), 0

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> np.ndarray:
        return self._rows[: self._count]

    def add(self, rows: np.ndarray) -> int:
        """Returns how many of them were new."""
        before = self._count
        if before + len(rows) > len(self._rows):
            old, room = self.rows, max(2 * len(self._rows), before + len(rows))
            self._rows, self._table = np.empty((room, old.shape[1]), np.int32), hash_table(room)
            self._insert(old, 0)
        self._insert(np.ascontiguousarray(rows, np.int32), before)
        return self._count - before

    def _insert(self, rows: np.ndarray, count: int) -> None:
        at = np.empty(len(rows), np.int32)
        self._count = insert(self._table, self._rows, count, rows, rows.shape[1], at)

    def find(self, rows: np.ndarray) -> np.ndarray:
        """The place of each row, or NONE."""
        rows, at = np.ascontiguousarray(rows, np.int32), np.empty(len(rows), np.int32)
        look_up(self._table, self._rows, rows, rows.shape[1], at)
        return at


def find_rows(distinct: np.ndarray, rows: np.ndarray, skips: range | None = None) -> np.ndarray:
    """The number of each row among `distinct`, or NONE.

    With `skips`, one such array for each of these columns, which is left out of `rows`.
    """
    distinct, rows = np.ascontiguousarray(distinct, np.int32), np.ascontiguousarray(rows, np.int32)
    table, whole = hash_table(len(distinct)), distinct.shape[1]
    insert(table, np.empty_like(distinct), 0, distinct, whole, np.empty(len(distinct), np.int32))
    found = np.empty((len(skips or [whole]), len(rows)), np.int32)
    for skip, at in zip(skips or [whole], found, strict=True):
        look_up(table, distinct, rows, skip, at)
    return found if skips else found[0]
