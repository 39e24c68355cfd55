"""The logits of a batch of queries, for all entities. They are kept dense or sparse."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..store import ABSENT, Lists, distinct

_BLOCK = 64  # logits that share one maximum, which rules most of them out at once


@runtime_checkable
class Adjustment(Protocol):
    """A linear change to the logits of each slot, which is the same for all of its queries."""

    def scale(self, slot: int) -> float: ...

    def shift(self, slot: int, entity: np.ndarray | slice) -> np.ndarray: ...


def top_of(entity: np.ndarray, logit: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The best entities that are in the running. Ties go in the order of the entities' names."""
    level = np.finfo(np.float32).min
    # As many of the blocks' maxima as are wanted lie at this level or above.
    if (blocks := len(logit) // _BLOCK) > 4 * count:
        maxima = logit[: blocks * _BLOCK].reshape(_BLOCK, blocks).max(axis=0)
        level = max(level, np.partition(maxima, -count)[-count])
    elif len(logit) > count:
        level = max(level, np.partition(logit, -count)[-count])
    keep = (logit >= level).nonzero()[0]
    entity, logit = entity[keep], logit[keep]
    top = np.lexsort((entity, -logit))[:count]
    return entity[top], logit[top]


def ranks_among(
    rows: Iterable[np.ndarray], answer: np.ndarray, allowed: np.ndarray | None
) -> np.ndarray:
    """`Logits.ranks`, from each query's logits for all entities."""
    columns = slice(None) if allowed is None else np.flatnonzero(allowed)
    ranks = [np.count_nonzero(row[columns] >= row[i]) for row, i in zip(rows, answer, strict=True)]
    return np.where((answer != ABSENT) & (allowed is None or allowed[answer]), ranks, np.inf)


class Logits(ABC):
    """An entity that is out of the running for a query has the logit -inf."""

    usual: Any  # for each query, the logit of an entity that nothing speaks for

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def at(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """The logits of these pairs, which are sorted by query."""

    @abstractmethod
    def matrix(self) -> np.ndarray:
        """All logits, a row for each query."""

    @abstractmethod
    def adjusted(self, slot: np.ndarray, by: Adjustment) -> "Logits":
        """`slot` is that of each query."""

    @abstractmethod
    def replaced(self, query: np.ndarray, entity: np.ndarray, new: np.ndarray) -> "Logits":
        """With new logits for these pairs, which are distinct and ascending."""

    @abstractmethod
    def ranks(self, answer: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        """The number of entities that score as high as the answer: ties count against it.

        Only those count that the mask allows, and any other answer is a miss.
        """

    @abstractmethod
    def log_normaliser(self, power: int = 1) -> np.ndarray:
        """The log of the sum of exp(power * logit) over all entities."""

    @abstractmethod
    def reaching(self, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All (query, entity) whose logit is at least the query's level."""

    @abstractmethod
    def best(
        self, count: int, allowed: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Each query's best entities and their logits, from those that the mask allows."""

    def of(self, entity: np.ndarray) -> np.ndarray:
        """The logit of one entity per query; -inf for one that is ABSENT."""
        logit = self.at(np.arange(len(self)), np.maximum(entity, 0))
        return np.where(entity == ABSENT, np.float32(-np.inf), logit)

    def without(self, excluded: Lists, spared: np.ndarray) -> "Logits":
        """Take each query's excluded entities, other than `spared`, out of the running."""
        query, entity = excluded.pairs()
        if not len(keys := (query << 32 | entity)[entity != spared[query]]):
            return self
        keys = distinct(keys)
        return self.replaced(keys >> 32, keys & 0xFFFFFFFF, np.full(len(keys), -np.inf, np.float32))


def top_answers(
    logits: Logits, count: int, allowed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arrays (query, entity, logit) of each query's best entities, best first."""
    entities, values = zip(*logits.best(count, allowed), strict=True)
    query = np.arange(len(logits)).repeat(list(map(len, entities)))
    return query, np.concatenate(entities), np.concatenate(values)
