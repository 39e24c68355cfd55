"""Logits of models that score every entity for every query."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from ..kernels import in_parallel, thread_count
from ..store import runs
from ._background import log_totals
from ._logits import Adjustment, Logits, ranks_among, top_of

_FEWEST_THREADED = 10_000  # entities; on fewer, threads would only wait for Python's lock


def threads_for(entities: int) -> int:
    return thread_count() if entities >= _FEWEST_THREADED else 1


@dataclass(frozen=True)
class DenseLogits(Logits):
    logit: np.ndarray  # a row for each query
    usual: np.ndarray

    @staticmethod
    def over(matrix: np.ndarray) -> "DenseLogits":
        return DenseLogits(matrix, (matrix.sum(axis=1) / matrix.shape[1]).astype(float))

    def __len__(self) -> int:
        return len(self.logit)

    def adjusted(self, slot: np.ndarray, by: Adjustment) -> "DenseLogits":
        logit, usual = np.empty_like(self.logit), self.usual.copy()
        for asked, span in runs(slot):
            np.multiply(self.logit[span], by.scale(asked), out=logit[span])
            logit[span] += by.shift(asked, slice(None))
            usual[span] *= by.scale(asked)
        return DenseLogits(logit, usual)

    def replaced(self, query: np.ndarray, entity: np.ndarray, new: np.ndarray) -> "DenseLogits":
        logit = self.logit.copy()
        logit[query, entity] = new
        return DenseLogits(logit, self.usual)

    def at(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        return self.logit[query, entity]

    def ranks(self, answer: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        return ranks_among(self.logit, answer, allowed)

    def log_normaliser(self, power: int = 1) -> np.ndarray:
        return np.array([totals[power] for totals in self._log_totals])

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
