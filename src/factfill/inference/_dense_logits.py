"""Logits of models that score every entity for every query."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from ..kernels import in_parallel, thread_count
from ..store import ABSENT, Lists
from ._background import log_totals
from ._sparse_logits import Adjustment, SparseLogits, ranks_among, top_of

_FEWEST_THREADED = 10_000


def threads_for(entities: int) -> int:
    """On fewer entities, threads would only wait for Python's lock."""
    return thread_count() if entities >= _FEWEST_THREADED else 1


@dataclass(frozen=True)
class DenseLogits:
    """A row for each query, with the methods of `SparseLogits`."""

    logit: np.ndarray
    usual: np.ndarray

    @staticmethod
    def over(matrix: np.ndarray) -> "DenseLogits":
        return DenseLogits(matrix, matrix.mean(axis=1).astype(float))

    def __len__(self) -> int:
        return len(self.logit)

    def adjusted(self, slot: np.ndarray, by: Adjustment) -> "DenseLogits":
        logit, usual = np.empty_like(self.logit), self.usual.copy()
        slots, starts = np.unique(slot, return_index=True)
        for own, span in zip(slots.tolist(), map(slice, starts, [*starts[1:], None]), strict=True):
            np.multiply(self.logit[span], by.scale(own), out=logit[span])
            logit[span] += by.shift(own, slice(None))
            usual[span] *= by.scale(own)
        return DenseLogits(logit, usual)

    def replaced(self, query: np.ndarray, entity: np.ndarray, new: np.ndarray) -> "DenseLogits":
        logit = self.logit.copy()
        logit[query, entity] = new
        return DenseLogits(logit, self.usual)

    def without(self, excluded: Lists, spared: np.ndarray) -> "DenseLogits":
        query, entity = excluded.pairs()
        out = entity != spared[query]
        if not out.any():
            return self
        return self.replaced(query[out], entity[out], np.array(-np.inf))

    def of(self, entity: np.ndarray) -> np.ndarray:
        logit = self.logit[np.arange(len(self)), entity]
        return np.where(entity == ABSENT, np.float32(-np.inf), logit)

    def at(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        return self.logit[query, entity]

    def ranks(self, answer: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        return ranks_among(self.logit, answer, allowed)

    def log_normaliser(self, power: int = 1) -> np.ndarray:
        return np.array([each[power] for each in self._log_totals])

    @cached_property
    def _log_totals(self) -> list[dict[int, float]]:
        """Row by row, so that each stays in the processor's cache."""
        parts = in_parallel(
            lambda first, last: list(map(log_totals, self.logit[first:last])),
            len(self),
            threads_for(self.logit.shape[1]),
        )
        return list(chain.from_iterable(parts))

    def matrix(self) -> np.ndarray:
        return self.logit

    def reaching(self, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        query, entity = (self.logit >= np.maximum(level, np.finfo("f4").min)[:, None]).nonzero()
        return query, entity

    def best(
        self, count: int, allowed: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        columns = slice(None) if allowed is None else allowed
        entity = np.arange(self.logit.shape[1])[columns]
        return (top_of(entity, row[columns], count) for row in self.logit)


Logits = SparseLogits | DenseLogits


def top_answers(
    logits: Logits, count: int, allowed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrays (query, entity, logit) of each query's best entities, best first."""
    entities, values = zip(*logits.best(count, allowed), strict=True)
    query = np.repeat(np.arange(len(logits)), list(map(len, entities)))
    return query, np.concatenate(entities), np.concatenate(values)
