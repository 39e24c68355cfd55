"""Planning for sparse relations: which tuples exist, and which rows each one reads."""

from typing import NamedTuple

import numpy as np

from ...compiling import Array, kernel
from ...store import Lists
from .._rows import NONE, table_cell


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
            cell = table_cell(table, sets, sets, count, columns + 1)
            if table[cell] == NONE:
                table[cell] = count
                count += 1
            parents[table[cell], place - 1] = i + 1
    return count
