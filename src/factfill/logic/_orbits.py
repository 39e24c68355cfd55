"""Relations stored by set, so that PERMUTE costs nothing.

After PERMUTE, a tuple exists only together with all its reorderings. So one row can hold a sorted
set of entities and a block of vectors, one for each ordering. Tuples that repeat an entity have
no place here: REDUCE ignores them, so they cannot affect any other tuple.
"""

from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..kernels import number_rows
from ..kernels.segments import sum_by
from ._relation import SparseRelation


@cache
def orderings(arity: int) -> np.ndarray:
    """All orderings of a set, grouped by their last member.

    Each group is in the order of the arity below. That makes REDUCE and EXPAND act on whole blocks.
    """
    if arity == 0:
        return np.zeros((1, 0), np.int64)
    lower = orderings(arity - 1)
    groups = (np.insert(lower + (lower >= last), arity - 1, last, axis=1) for last in range(arity))
    return np.concatenate(list(groups))


@cache
def relative_permutations(arity: int) -> np.ndarray:
    """Entry [q, p] is the number of the permutation that turns ordering p into ordering q."""
    numbers = {order: number for number, order in enumerate(permutations(range(arity)))}
    orders = orderings(arity)
    return np.array([[numbers[tuple(np.argsort(p)[q])] for p in orders] for q in orders])


class Orbits(NamedTuple):
    sets: Tensor  # [sets, 1 + arity]: a world, then entities in ascending order
    values: Tensor  # [sets, orderings, channels]
    strength: Tensor  # [sets]: the highest gate among the orderings

    @staticmethod
    def gather(relation: SparseRelation) -> "Orbits":
        """Tuples that repeat an entity are dropped."""
        world, tuples, arity = relation.rows[:, :1], relation.rows[:, 1:], relation.arity
        members = np.sort(tuples, axis=1)
        kept = (np.diff(members, axis=1) > 0).all(axis=1)
        sets, at = number_rows(np.hstack([world, members])[kept])
        ranks = (tuples[kept, :, None] > tuples[kept, None, :]).sum(axis=2)
        digits, orders = arity ** np.arange(arity), orderings(arity)
        number = np.zeros(arity**arity, np.int64)
        number[orders @ digits] = np.arange(len(orders))
        values = relation.values[torch.from_numpy(kept)]
        place = torch.tensor(at * len(orders) + number[ranks @ digits], device=values.device)
        blocks = sum_by(place, values, len(sets) * len(orders))
        shape = len(sets), len(orders), values.shape[1]
        on_device = torch.as_tensor(sets, device=values.device)
        return Orbits(on_device, blocks.view(shape), values.new_ones(len(sets)))

    def scatter(self) -> SparseRelation:
        orders = orderings(self.sets.shape[1] - 1)
        columns = np.insert(orders + 1, 0, 0, axis=1)
        rows = self.sets.cpu().numpy()[:, columns].reshape(-1, columns.shape[1])
        return SparseRelation(rows, self.values.flatten(0, 1))
