"""The cells of a relation's matrix that a fit sees: all of them in row blocks, or a sample."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import sparse

from ..store import distinct, offsets
from ._context import Context

_BLOCK_CELLS = 1 << 18  # bounds the memory of a pass over all cells
_CHUNK = 2048  # pairs whose gathered rows stay in the processor's cache
_FEWEST_DRAWS = 1500  # of each kind, so that a rare relation's false cells are not a handful


class Block(Protocol):
    """Some cells, in row-major order."""

    rows: slice  # of the matrix that they lie in

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The head and the tail of each cell."""

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Fresh arrays of each cell's label, and of the number of cells that it stands for."""

    def product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The cells of `left @ right.T`."""

    def matrix(self, values: np.ndarray) -> np.ndarray | sparse.csr_array:
        """The `rows` of the matrix that has these values in the cells."""


class _Rows:
    """Whole rows. Only the true and the unknown cells are listed, so memory is linear in those."""

    def __init__(self, rows: slice, size: int, true: np.ndarray, unknown: np.ndarray) -> None:
        self.rows, self._size = rows, size
        self._first, self._last = rows.start * size, rows.stop * size
        self._true, self._unknown = (
            keys[slice(*keys.searchsorted([self._first, self._last]))] - self._first
            for keys in (true, unknown)
        )

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(np.arange(self._first, self._last), self._size)

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        label, weight = np.zeros(self._last - self._first), np.ones(self._last - self._first)
        label[self._true], weight[self._unknown] = 1, 0
        return label, weight

    def product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (left[self.rows] @ right.T).ravel()

    def matrix(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, self._size)


class _Sample:
    def __init__(self, size: int, keys: np.ndarray, label: np.ndarray, weight: np.ndarray) -> None:
        self.rows, self._label, self._weight = slice(0, size), label, weight
        self._heads, self._tails = np.divmod(keys, size)
        self._pointers = offsets(np.bincount(self._heads, minlength=size))

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self._heads, self._tails

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        return self._label.astype(float), self._weight.copy()

    def product(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return paired_product(left, right, self._heads, self._tails)

    def matrix(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, self._tails, self._pointers), shape=[self.rows.stop] * 2)


def paired_product(
    left: np.ndarray, right: np.ndarray, heads: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    """`(left @ right.T)[heads, tails]`, without the whole product."""
    spans = (slice(i, i + _CHUNK) for i in range(0, max(1, len(heads)), _CHUNK))
    return np.concatenate([np.einsum("ij,ij->i", left[heads[s]], right[tails[s]]) for s in spans])


def all_cells(
    context: Context, relation: int, unknown: Sequence[int] | np.ndarray = (), rows: int = 0
) -> list[Block]:
    """Every cell but the `unknown` ones, which are given as `head * entities + tail`."""
    size, (heads, tails) = context.size, context.pairs(relation)
    true, unknown = heads * size + tails, np.sort(np.array(unknown, np.int64))
    rows = rows or max(32, _BLOCK_CELLS // size)  # thinner blocks make slow matrix products
    return [_Rows(slice(i, min(i + rows, size)), size, true, unknown) for i in range(0, size, rows)]


def sample_cells(
    context: Context, relation: int, unknown: Sequence[int] | np.ndarray, rng: np.random.Generator
) -> list[Block]:
    """All true cells, and a few times as many others, each weighted by its inverse chance.

    Uniform cells seldom have a feature, or share a row with a true cell. So the others are drawn
    in equal parts from links, paths of two links, true rows, true columns, the diagonal, and all.
    """
    size, (heads, tails) = context.size, context.pairs(relation)
    draws, degree = max(_FEWEST_DRAWS, len(heads) // 2), np.diff(context.pointers)
    walks = degree.astype(float) ** 2
    middle = rng.choice(size, draws, p=walks / walks.sum())
    ends = context.target[context.pointers[middle] + rng.integers(degree[middle], size=(2, draws))]
    ends = ends[:, (ends != middle).all(axis=0)].astype(np.int64)
    anyone, true = rng.integers(size, size=(5, draws)), heads * size + tails
    drawn = [
        rng.choice(context.keys, draws),
        ends[0] * size + ends[1],
        rng.choice(heads, draws) * size + anyone[0],
        anyone[1] * size + rng.choice(tails, draws),
        anyone[2] * (size + 1),
        anyone[3] * size + anyone[4],
    ]
    keys = distinct(np.concatenate([true, *drawn]))
    keys = keys[~np.isin(keys, unknown)]
    i, j = np.divmod(keys, size)
    any_path = np.zeros([context.facts.schema.slots] * 2, np.int32)
    paths = np.concatenate([part.sum(axis=1) for part in context.two_hops(i, j, any_path)])
    in_line = np.bincount(heads, minlength=size)[i] + np.bincount(tails, minlength=size)[j]
    chance = context.slots_between(i, j).sum(axis=1) / len(context.keys) + paths / walks.sum()
    chance += (in_line / len(heads) + (i == j) + 1 / size) / size
    label = np.isin(keys, true)
    return [_Sample(size, keys, label, np.where(label, 1, -1 / np.expm1(-draws * chance)))]
