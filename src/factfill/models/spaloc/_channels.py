"""Facts as channels of sparse relations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...kernels import find_rows, number_rows
from ...logic import SparseRelation
from ...store import ABSENT, Claims


class Encoded(NamedTuple):
    """The claims of one arity, counting an entity that repeats once."""

    arity: int
    which: np.ndarray  # indexes of the claims
    rows: np.ndarray  # a world, then the distinct entities
    channel: np.ndarray


class Channels:
    """One channel for each relation and each pattern of repeats among its arguments.

    SpaLoc reasons over tuples of distinct entities. So that it still sees `likes(x, x)`, that
    pattern gets a channel of arity 1. A pattern is a relation and then, for each position, the
    first position with the same entity.
    """

    def __init__(self, patterns: Sequence[Sequence[int]]) -> None:
        self.patterns = [list(pattern) for pattern in patterns]
        self._table = np.array(self.patterns, np.int32)
        self._leading = self._table[:, 1:] == np.arange(self._table.shape[1] - 1)
        self._arity = self._leading.sum(axis=1)
        self.counts = dict(sorted(Counter(self._arity.tolist()).items()))
        self._channel = np.zeros(len(self._table), np.int64)
        for arity, count in self.counts.items():
            self._channel[self._arity == arity] = np.arange(count)

    @staticmethod
    def of(claims: Claims) -> "Channels":
        """The patterns of these claims, and for each of their relations the one without repeats."""
        found = number_rows(_patterns(claims))[0]
        plain = found.copy()
        plain[:, 1:] = np.where(found[:, 1:] == ABSENT, ABSENT, np.arange(found.shape[1] - 1))
        return Channels(sorted(number_rows(np.concatenate([found, plain]))[0].tolist()))

    def encode(self, claims: Claims, world: np.ndarray) -> Iterator[Encoded]:
        """`world` has each entity's world. Claims whose pattern has no channel are left out."""
        pattern = find_rows(self._table, _patterns(claims))
        for arity in self.counts:
            which = np.flatnonzero((pattern >= 0) & (self._arity[pattern] == arity))
            tuples = claims.arguments[which][self._leading[pattern[which]]].reshape(-1, arity)
            rows = np.column_stack([world[tuples[:, 0]], tuples])
            yield Encoded(arity, which, rows, self._channel[pattern[which]])

    def relations(
        self, claims: Claims, world: np.ndarray, values: Tensor
    ) -> dict[int, SparseRelation]:
        """One relation per arity, with each claim's value in its channel."""
        result = {}
        for arity, which, rows, channel in self.encode(claims, world):
            distinct, at = number_rows(rows)
            table = values.new_zeros(len(distinct), self.counts[arity])
            table[torch.tensor(at), torch.tensor(channel)] = values[torch.tensor(which)]
            result[arity] = SparseRelation(distinct, table)
        return result

    def positions(self, arity: int) -> np.ndarray:
        """For each channel of this arity, where in a fact each entity of its tuple first stands."""
        return self._leading[self._arity == arity].nonzero()[1].reshape(-1, arity)

    def decode(self, rows: np.ndarray, channel: np.ndarray) -> Claims:
        pattern = np.flatnonzero(self._arity == rows.shape[1] - 1)[channel]
        first = self._table[pattern, 1:]
        column = np.take_along_axis(self._leading[pattern].cumsum(axis=1), first, axis=1)
        arguments = np.where(first == ABSENT, ABSENT, np.take_along_axis(rows, column, axis=1))
        return Claims(self._table[pattern, 0], arguments.astype(np.int32))


def _patterns(claims: Claims) -> np.ndarray:
    first = (claims.arguments[:, :, None] == claims.arguments[:, None, :]).argmax(axis=2)
    return np.column_stack([claims.relation, np.where(claims.arguments == ABSENT, ABSENT, first)])
