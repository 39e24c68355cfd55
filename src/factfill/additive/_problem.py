"""The objective of the additive model of one relation, and its gradient.

    z_ij = b + U1_i . A_j + U2_j . B_i + E_i W E_j + w . phi_ij

U1, U2 and E are the `Bases`, and phi the pair's features. z exists only one block at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ._bases import Bases
from ._cells import Block
from .settings import MOST_RANK

Loss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From logits and labels to the loss of each cell, and its derivative."""


def logistic(z: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    small = np.exp(-np.abs(z))
    chance = np.where(z > 0, 1, small) / (1 + small)
    return np.maximum(z, 0) + np.log1p(small) - label * z, chance - label


def squared(z: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (z - label) ** 2 / 2, z - label


class Parameters(NamedTuple):
    subject: np.ndarray  # A, a row for each group of tails
    object: np.ndarray  # B, a row for each group of heads
    rescal: np.ndarray  # W
    features: np.ndarray  # w
    bias: np.ndarray


class Penalties(NamedTuple):
    """The weight of the ridge penalty on each group of parameters, and the ranks."""

    entity: float
    pair: float
    further: float = 1.0  # on the features of `paths`, and of users' components
    rescal: float = 1.0
    rank: int = MOST_RANK  # of the subject and object smoothers
    pair_rank: int | None = None  # of the pair smoother, in backfitting; by default, full


@dataclass(frozen=True)
class Problem:
    bases: Bases
    blocks: list[Block]
    features: list[sparse.csc_array]  # of each block
    further: np.ndarray  # a mask of the features that get that penalty
    groups: tuple[np.ndarray, np.ndarray]  # the row of A of each tail, and of B of each head
    held: list[np.ndarray] | None = None  # cells of each block that stay out of the loss

    def truncated(self, rank: int) -> "Problem":
        subject, target, rescal = self.bases
        return replace(self, bases=Bases(subject.first(rank), target.first(rank), rescal))

    def zeros(self) -> Parameters:
        subject, target, rescal = (len(basis.squares) for basis in self.bases)
        tails, heads = (pool.shape[0] for pool in self._pools)
        shapes = (tails, subject), (heads, target), (rescal, rescal), self.further.shape, (1,)
        return Parameters(*(np.zeros(shape, self.dtype) for shape in shapes))

    def ridge(self, penalties: Penalties) -> Parameters:
        """The penalty is half of the sum of these times the squared parameters."""
        subject, target, rescal = (basis.squares for basis in self.bases)
        return Parameters(
            penalties.entity / subject,
            penalties.entity / target,
            penalties.rescal / np.outer(rescal, rescal),
            np.where(self.further, penalties.further, penalties.pair),
            np.zeros(1),
        )

    @property
    def dtype(self) -> np.dtype:
        return self.bases.subject.vectors.dtype

    def labels(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for i, block in enumerate(self.blocks):
            label, weight = block.labels()
            if self.held:
                weight[self.held[i]] = 0
            yield label, weight

    @cached_property
    def rate(self) -> float:
        """The share of true cells, kept away from 0 and 1."""
        true, cells = np.sum([(label @ weight, weight.sum()) for label, weight in self.labels()], 0)
        return float((true + 0.1) / (cells + 0.2))

    def logits(self, parameters: Parameters) -> Iterator[np.ndarray]:
        left, right = low_rank([basis.vectors for basis in self.bases], self.groups, parameters)
        for block, features in zip(self.blocks, self.features, strict=True):
            yield block.product(left, right) + features @ parameters.features + parameters.bias

    def gradient(self, parameters: Parameters, loss: Loss) -> tuple[float, Parameters]:
        """The weighted loss, without the penalty, and its gradient."""
        total = 0.0

        def slopes() -> Iterator[np.ndarray]:
            nonlocal total
            for z, (label, weight) in zip(self.logits(parameters), self.labels(), strict=True):
                value, slope = loss(z, label.astype(z.dtype))
                total += float(weight @ value)
                yield weight * slope

        gradient = self._pull_back(slopes(), 1)
        return total, gradient

    def curvature(self, of_cells: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Parameters:
        """The Hessian's diagonal, if cells have the curvature `of_cells(label, weight)`.

        For the features it is their whole block.
        """
        diagonal = self._pull_back((of_cells(*cells) for cells in self.labels()), 2)
        gram = np.zeros((len(self.further), len(self.further)))
        for features, cells in zip(self.features, self.labels(), strict=True):
            scaled = features.astype(np.float64)
            scaled.data *= np.sqrt(of_cells(*cells))[scaled.indices]
            if 20 * scaled.nnz > np.prod(scaled.shape):  # sparse products pay only if mostly empty
                scaled = scaled.toarray()
            gram += scaled.T @ scaled
        return diagonal._replace(features=gram)

    def _pull_back(self, values: Iterator[np.ndarray], power: int) -> Parameters:
        """Sums over cells of `values` times each parameter's coefficient to this power."""
        subject, target, rescal = (
            basis.vectors if power == 1 else basis.vectors**power for basis in self.bases
        )
        by_tail, by_head, sums = np.zeros_like(subject), np.zeros_like(target), self.zeros()
        for block, features, value in zip(self.blocks, self.features, values, strict=True):
            value = value.astype(self.dtype)
            matrix = block.matrix(value)
            by_tail += matrix.T @ subject[block.rows]
            by_head[block.rows] = matrix @ target
            sums.rescal[:] += rescal[block.rows].T @ (matrix @ rescal)
            sums.features[:] += value @ features
            sums.bias[:] += value.sum()
        return sums._replace(subject=self._pools[0] @ by_tail, object=self._pools[1] @ by_head)

    @cached_property
    def _pools(self) -> list[sparse.csr_array]:
        return [
            sparse.csr_array((np.ones(len(group), self.dtype), (group, np.arange(len(group)))))
            for group in self.groups
        ]


def low_rank(
    vectors: list[np.ndarray], groups: tuple[np.ndarray, np.ndarray], parameters: Parameters
) -> tuple[np.ndarray, np.ndarray]:
    """L and R such that `L @ R.T` is the sum of the subject, object and RESCAL components."""
    subject, target, rescal = vectors
    left = np.hstack([subject, parameters.object[groups[1]], rescal @ parameters.rescal])
    return left, np.hstack([parameters.subject[groups[0]], target, rescal])
