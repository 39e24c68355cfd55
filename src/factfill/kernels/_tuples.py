"""Planning for sparse relations: which tuples exist, and which rows each one reads.

Tuples are rows of an int32 array. The hash tables hold row numbers and compare whole rows, so no
key is ever packed, and none can overflow.
"""

from typing import NamedTuple

import numpy as np

from ..facts import Lists
from ._compile import inline, kernel
from .contract import Array

NONE = -1


class Plan(NamedTuple):
    """The sets of entities of one arity after one layer. Each row is a world, then a sorted set.

    The sets that were there before come first, then those that REDUCE adds, then EXPAND's. In
    `parents`, p > 0 is lower set p - 1, whose expansion made this set. p < 0 is lower set -p - 1,
    which is a subset that the layer reads but did not expand this way. 0 is none.
    """

    sets: Array  # [sets, 1 + arity]
    reduced: int  # the number of sets before EXPAND's
    reduce_to: Array  # [higher sets, arity + 1]: where each lands without one member
    parents: Array  # [sets, arity]


def hash_table(count: int) -> np.ndarray:
    return np.full(1 << (3 * count // 2 + 1).bit_length(), NONE, np.int32)


@inline
def _cell(table: np.ndarray, rows: np.ndarray, source: np.ndarray, i: int, skip: int) -> int:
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
        cell = _cell(table, rows, source, i, skip)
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
        at[i] = table[_cell(table, rows, source, i, skip)]


@kernel
def expand_into(
    table: np.ndarray,
    sets: np.ndarray,
    count: int,
    lower: np.ndarray,
    column: int,
    additions: Lists,
    parents: np.ndarray,
) -> int:
    """Add to each lower set, one at a time, the entities that `additions` lists for a column.

    `parents[s, j]` becomes the lower set that gave set `s` by gaining its member `j`.
    """
    columns = lower.shape[1]
    for i in range(len(lower)):
        for k in range(additions.start[lower[i, column]], additions.stop[lower[i, column]]):
            entity, place = additions.values[k], 1
            while place < columns and lower[i, place] < entity:
                place += 1
            if place < columns and lower[i, place] == entity:
                continue
            for c in range(columns):
                sets[count, c + (c >= place)] = lower[i, c]
            sets[count, place] = entity
            cell = _cell(table, sets, sets, count, columns + 1)
            if table[cell] == NONE:
                table[cell] = count
                count += 1
            parents[table[cell], place - 1] = i + 1
    return count


def number_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in the order they first appear, and each row's number among them."""
    rows = np.ascontiguousarray(rows, np.int32)
    distinct, at = np.empty_like(rows), np.empty(len(rows), np.int32)
    return distinct[: insert(hash_table(len(rows)), distinct, 0, rows, rows.shape[1], at)], at


def find_rows(distinct: np.ndarray, rows: np.ndarray, skips: range | None = None) -> np.ndarray:
    """The number of each row among `distinct`, or NONE.

    With `skips`, one such array for each of these columns, which is left out of `rows`.
    """
    distinct, rows = (np.ascontiguousarray(each, np.int32) for each in (distinct, rows))
    table, whole = hash_table(len(distinct)), distinct.shape[1]
    insert(table, np.empty_like(distinct), 0, distinct, whole, np.empty(len(distinct), np.int32))
    found = np.empty((len(skips or [whole]), len(rows)), np.int32)
    for skip, at in zip(skips or [whole], found, strict=True):
        look_up(table, distinct, rows, skip, at)
    return found if skips else found[0]


def plan(
    own: np.ndarray,
    higher: np.ndarray,
    lower: np.ndarray,
    additions: Lists,
    columns: range,
    size: int,
) -> Plan:
    """See `relational.plan`."""
    arity = own.shape[1] - 1
    sets, table = np.empty((size + 1, arity + 1), np.int32), hash_table(size)
    count = insert(table, sets, 0, own, arity + 1, np.empty(len(own), np.int32))
    reduce_to = np.empty((arity + 1, len(higher)), np.int32)
    for member, at in enumerate(reduce_to):
        count = insert(table, sets, count, higher, member + 1, at)
    reduced, parents = count, np.zeros((size, arity), np.int32)
    for column in columns if len(lower) else ():
        count = expand_into(table, sets, count, lower, column, additions, parents)
    sets, parents = sets[:count], parents[:count]
    if len(lower) and 0 not in columns:
        subsets = find_rows(lower, sets, range(1, arity + 1)).T
        np.copyto(parents, -1 - subsets, where=parents == 0)
    return Plan(sets, reduced, np.ascontiguousarray(reduce_to.T), parents)
