"""Ragged lists of integers, as ranges of one shared array."""

from itertools import chain
from typing import NamedTuple

import numpy as np


def offsets(sizes: np.ndarray) -> np.ndarray:
    """CSR pointers for consecutive lists of these sizes."""
    pointers = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(dtype=np.int64, out=pointers[1:])
    return pointers


def expand_ranges(start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index in every range `start[i]:stop[i]`, as the arrays (i, index)."""
    sizes = stop - start
    owner = np.arange(len(sizes)).repeat(sizes)
    return owner, np.arange(len(owner)) + (stop - sizes.cumsum())[owner]


def locate(
    values: np.ndarray, start: np.ndarray, stop: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The index of each wanted value in its ascending `values[start:stop]`, or -1."""
    from ._bisection import locate_all

    found = wanted.astype(np.int64)
    locate_all(values, start, stop, found)
    return found


class Lists(NamedTuple):
    """List `i` is `values[start[i]:stop[i]]`. Ranges may overlap, so sharing a list is free."""

    start: np.ndarray
    stop: np.ndarray
    values: np.ndarray

    @staticmethod
    def shared(count: int, values: np.ndarray | tuple[()] = ()) -> "Lists":
        """`count` times the same list; by default, the empty one."""
        start = np.zeros(count, np.int64)
        return Lists(start, start + len(values), np.array(values, np.int32))

    @staticmethod
    def grouped(count: int, owner: np.ndarray, values: np.ndarray) -> "Lists":
        """`count` lists, with `values[j]` in list `owner[j]`."""
        pointers = offsets(np.bincount(owner, minlength=count))
        ordered = values[owner.argsort(kind="stable")]
        return Lists(pointers[:-1], pointers[1:], ordered.astype(np.int32))

    @staticmethod
    def of(lists: list[list[int]]) -> "Lists":
        pointers = offsets(np.array(list(map(len, lists)), int))
        return Lists(pointers[:-1], pointers[1:], np.fromiter(chain.from_iterable(lists), np.int32))

    @staticmethod
    def at_most_one(values: np.ndarray) -> "Lists":
        """A list for each value, which is empty if the value is negative."""
        start = np.arange(len(values))
        return Lists(start, start + (values >= 0), values.astype(np.int32))

    @property
    def sizes(self) -> np.ndarray:
        return self.stop - self.start

    def take(self, which: np.ndarray | slice | list[int]) -> "Lists":
        return Lists(self.start[which], self.stop[which], self.values)

    def mapped(self, mapping: np.ndarray) -> "Lists":
        """Each value replaced by its entry in `mapping`, and dropped if that is negative."""
        values = mapping[self.values]
        before = offsets(values >= 0)
        return Lists(before[self.start], before[self.stop], values[values >= 0])

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """All members, as the arrays (list, value)."""
        owner, index = expand_ranges(self.start, self.stop)
        return owner, self.values[index]

    def contains(self, which: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Whether each of the lists `which`, which must be ascending, holds its value."""
        return locate(self.values, self.start[which], self.stop[which], values) >= 0

    def minus(self, other: "Lists") -> "Lists":
        """Each list, without the members of the same, ascending list of `other`."""
        owner, values = self.pairs()
        kept = ~other.contains(owner, values)
        return Lists.grouped(len(self.start), owner[kept], values[kept])

    def joined(self, other: "Lists") -> "Lists":
        """Each list, followed by the same list of `other`."""
        owner, values = map(np.concatenate, zip(self.pairs(), other.pairs(), strict=True))
        return Lists.grouped(len(self.start), owner, values)
