"""The small steps that the forward and backward CPU kernels are made of."""

import math
from typing import Any

import numpy as np

from ...compiling import inline
from .._scalars import ONE, ZERO
from ._simd import lane, load, sqrt, store, where_positive, width, zero
from .contract import HALF_PRESENT, links_of

layer_links = inline(links_of)


@inline
def relu(row: Any) -> Any:
    return where_positive(row, row)


@inline
def sigmoid(logit: np.float32) -> np.float32:
    return ONE / (ONE + math.exp(-logit))


@inline
def squash(received: Any) -> Any:
    """Near the identity at zero, and a square root for large sums."""
    return sqrt(received + 0.25) - 0.5


@inline
def squash_backward(state: Any, d_state: Any) -> Any:
    return d_state / (state * 2 + 1)


@inline
def presence(mass: np.float32) -> np.float32:
    return mass / (mass + HALF_PRESENT)


@inline
def presence_slope(mass: np.float32) -> np.float32:
    return HALF_PRESENT / ((mass + HALF_PRESENT) * (mass + HALF_PRESENT))


@inline
def find_cut(
    gates: np.ndarray, costs: np.ndarray, count: int, budget: int, floor: np.float32
) -> np.float32:
    """The highest gate at which the items from the top down cost more than `budget`, or `floor`.

    Positive floats sort as their bits do, so this bisects on the bits. Each pass is a branch-free
    sum, which beats a sort or a quickselect on the few hundred items at hand.
    """
    low, high = np.float32(floor).view(np.int32), np.float32(ONE).view(np.int32) + 1
    middle = low
    while high - low > 1:
        level, cost = np.int32(middle).view(np.float32), ZERO
        for i in range(count):
            price = costs[i]  # loaded outside the condition, so that the loop vectorises
            cost += price if gates[i] >= level else ZERO
        if cost > np.float32(budget):
            low = middle
        else:
            high = middle
        middle = (low + high) // 2
    return np.int32(low).view(np.float32)


@inline
def probe(table: np.ndarray, key: int) -> np.int64:
    """The cell of an open-addressed hash table that holds `key`, or the free one that should.

    The first try is the key's low bits, so the entities of a small graph never collide.
    """
    mask = np.uint64(len(table) - 1)
    cell = np.uint64(key) & mask
    while (table[cell].key != key) & (table[cell].key >= 0):
        step = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)
        cell = (cell + (step | np.uint64(1))) & mask
    return np.int64(cell)


@inline
def multiply(rows: np.ndarray, matrix: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    """`out[first:last] = rows[first:last] @ matrix`"""
    if width(rows) <= 32:  # two narrow rows fit in registers, and share the matrix's loads
        for i in range(first, last, 2):
            j = min(i + 1, last - 1)
            upper, lower = zero(rows), zero(rows)
            for k in range(width(rows)):
                upper += load(matrix, k) * lane(rows, i, k)
                lower += load(matrix, k) * lane(rows, j, k)
            store(out, i, upper)
            store(out, j, lower)
    else:
        for i in range(first, last):
            product = zero(rows)
            for k in range(width(rows)):
                product += load(matrix, k) * lane(rows, i, k)
            store(out, i, product)


@inline
def add_outer(left: np.ndarray, right: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    """`out += left[first:last].T @ right[first:last]`, in blocks of 32 rows, which fit L1 cache."""
    for block in range(first, last, 32):
        stop, paired = min(block + 32, last), width(left) // 2 * 2 if width(left) <= 32 else 0
        for k in range(0, paired, 2):  # one narrow sum alone would wait for its own additions
            upper, lower = load(out, k), load(out, k + 1)
            for i in range(block, stop):
                upper += load(right, i) * lane(left, i, k)
                lower += load(right, i) * lane(left, i, k + 1)
            store(out, k, upper)
            store(out, k + 1, lower)
        for k in range(paired, width(left)):
            product = load(out, k)
            for i in range(block, stop):
                product += load(right, i) * lane(left, i, k)
            store(out, k, product)
