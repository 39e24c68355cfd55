"""Sparse relations, and the four operators of the SpaLoc paper (section 2.2), one by one.

`RelationalLayer` computes what these compose to, without their intermediate copies.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Integer
from torch import Tensor

from ..kernels import find_rows, number_rows
from ..kernels.spaloc.layer import max_by
from ..store import Lists, offsets
from .choices import Expansion


class Domain(NamedTuple):
    """A batch of worlds. Entities are numbered through all of them, world after world."""

    sizes: np.ndarray  # entities per world
    linked: Lists  # per entity, the others that share a fact with it

    @property
    def world(self) -> np.ndarray:
        """Each entity's world."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    def additions(self, expansion: Expansion, arity: int) -> tuple[Lists, range]:
        """Lists of the entities that EXPAND adds, and the columns of a row that pick the lists."""
        if expansion == "linked":
            return self.linked, range(1, arity + 1)
        bounds = offsets(self.sizes)
        return Lists(bounds[:-1], bounds[1:], np.arange(bounds[-1], dtype=np.int32)), range(1)


@dataclass(frozen=True)
class SparseRelation:
    """A vector for each listed tuple. Any other tuple has a vector of zeros.

    Each row of `rows` is a world and then a tuple of its entities, so arity 0 is no special case.
    """

    rows: Integer[np.ndarray, "tuples columns"]
    values: Float[Tensor, "tuples channels"]

    @property
    def arity(self) -> int:
        return self.rows.shape[1] - 1

    def at(self, rows: Integer[np.ndarray, "asked columns"]) -> Float[Tensor, "asked channels"]:
        padded = torch.cat([self.values, self.values.new_zeros(1, self.values.shape[1])])
        return padded[torch.tensor(find_rows(self.rows, rows), device=padded.device)]


def expand(
    relation: SparseRelation, domain: Domain, expansion: Expansion = "all"
) -> SparseRelation:
    """Append one more entity to each tuple: any of its world, or one linked to the tuple."""
    additions, columns = domain.additions(expansion, relation.arity)
    pairs = [np.column_stack(additions.take(relation.rows[:, c]).pairs()) for c in columns]
    source, entity = number_rows(np.concatenate([np.empty((0, 2), int), *pairs]))[0].T
    values = relation.values[torch.tensor(source, device=relation.values.device)]
    return SparseRelation(np.column_stack([relation.rows[source], entity]), values)


def reduce(relation: SparseRelation) -> SparseRelation:
    """The maximum over the last argument, leaving out tuples that repeat an entity.

    An absent tuple counts as zeros, so no result is negative.
    """
    distinct = (np.diff(np.sort(relation.rows[:, 1:], axis=1), axis=1) > 0).all(axis=1)
    rows, to = number_rows(relation.rows[distinct, :-1])
    return SparseRelation(rows, max_by(relation.values[torch.from_numpy(distinct)], to, len(rows)))


def permute(relation: SparseRelation) -> SparseRelation:
    """Give each tuple the vectors of all its reorderings, in `itertools.permutations` order."""
    orders = permutations(range(relation.arity))
    columns = ([0, *(1 + np.argsort(order)).tolist()] for order in orders)
    return concatenate(*(SparseRelation(relation.rows[:, c], relation.values) for c in columns))


def concatenate(*relations: SparseRelation) -> SparseRelation:
    """Join the vectors of relations of one arity, over the union of their tuples."""
    rows, _ = number_rows(np.concatenate([relation.rows for relation in relations]))
    return SparseRelation(rows, torch.cat([relation.at(rows) for relation in relations], dim=1))
