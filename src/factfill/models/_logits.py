"""A logit for every entity and every query, without a pass over the entities per query."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..facts import ABSENT, Lists, spread

_MARKS = 1 << 18
_STRIDE = 40_503


class Background:
    """The logit of each entity for one slot, where no path reaches it. Its sums are kept."""

    def __init__(self, logit: np.ndarray) -> None:
        self.logit = logit

    @cached_property
    def ascending(self) -> np.ndarray:
        return np.sort(self.logit)

    @cached_property
    def best_first(self) -> np.ndarray:
        return np.argsort(-self.logit, kind="stable").astype(np.int32)

    @cached_property
    def log_total(self) -> float:
        return _log_sum_exp(self.logit)


def _log_sum_exp(logit: np.ndarray) -> float:
    highest = float(logit.max())
    if highest == -np.inf:
        return highest
    return highest + float(np.log(np.exp(logit.astype(np.float64) - highest).sum()))


@dataclass(frozen=True)
class Logits:
    """Each query lists a few entities with logits of their own, over its slot's background.

    A figure over all entities is the background's figure, corrected for the listed ones.
    """

    pointers: np.ndarray  # CSR pointers from queries to `entity` and `logit`
    entity: np.ndarray
    logit: np.ndarray
    backgrounds: list[Background]
    which: np.ndarray  # each query's background; equal ones stand together

    def __len__(self) -> int:
        return len(self.which)

    @cached_property
    def _query(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.pointers))

    def _runs(self) -> Iterator[tuple[Background, slice]]:
        bounds = np.searchsorted(self.which, np.arange(len(self.backgrounds) + 1)).tolist()
        return zip(self.backgrounds, map(slice, bounds, bounds[1:]), strict=False)

    @cached_property
    def _covered(self) -> np.ndarray:
        """The background logit that each listed one replaces."""
        parts = [
            background.logit[self.entity[self.pointers[run.start] : self.pointers[run.stop]]]
            for background, run in self._runs()
        ]
        return np.concatenate(parts)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        """The sum over each query's listed entities."""
        padded = np.append(values, values.dtype.type(0))
        sums = np.add.reduceat(padded, self.pointers[:-1], dtype=np.float64)
        return np.where(np.diff(self.pointers) > 0, sums, 0)

    def without(self, excluded: Lists, spared: np.ndarray) -> "Logits":
        """Take each query's excluded entities, other than `spared`, out of the running."""
        query, entity = excluded.pairs()
        out = entity != spared[query]
        keys = np.sort(query[out] << 32 | entity[out])
        if not len(keys):
            return self
        keys = keys[np.diff(keys, prepend=-1) > 0]
        # A small table of hashes rules most listed entities out, so that few are searched for.
        marks = np.zeros(_MARKS, bool)
        marks[((keys >> 32) * _STRIDE + keys) % _MARKS] = True
        maybe = np.flatnonzero(marks[(self._query * _STRIDE + self.entity) & (_MARKS - 1)])
        listed = self._query[maybe] << 32 | self.entity[maybe]
        at = np.minimum(keys.searchsorted(listed), len(keys) - 1)
        hit, logit = keys[at] == listed, self.logit.copy()
        logit[maybe[hit]] = -np.inf
        query, entity = np.divmod(np.delete(keys, at[hit]), 1 << 32)
        where = self.pointers[query]
        return replace(
            self,
            pointers=self.pointers + query.searchsorted(np.arange(len(self) + 1)),
            entity=np.insert(self.entity, where, entity),
            logit=np.insert(logit, where, -np.inf),
        )

    def of(self, entity: np.ndarray) -> np.ndarray:
        """The logit of one entity per query; -inf for one that is ABSENT."""
        logit = np.concatenate([each.logit[entity[run]] for each, run in self._runs()])
        listed = np.flatnonzero(self.entity == entity[self._query])
        logit[self._query[listed]] = self.logit[listed]
        return np.where(entity == ABSENT, np.float32(-np.inf), logit)

    def ranks(self, answer: np.ndarray) -> np.ndarray:
        """The number of entities that score as high as the answer: ties count against it."""
        level = self.of(answer)
        ranks = np.concatenate(
            [
                len(each.logit) - each.ascending.searchsorted(level[run])
                for each, run in self._runs()
            ]
        )
        level = level[self._query]
        change = (self.logit >= level).view(np.int8) - (self._covered >= level).view(np.int8)
        return np.where(answer == ABSENT, np.inf, ranks + self._sum(change))

    def log_normaliser(self) -> np.ndarray:
        """The log of the sum of exp(logit) over all entities."""
        base = np.array([each.log_total for each in self.backgrounds])[self.which]
        shift = base[self._query]
        with np.errstate(over="ignore"):
            change = np.exp(self.logit - shift) - np.exp(self._covered - shift)
        total = 1 + self._sum(change)
        # Where the listed entities held nearly all of the background, the difference is noise.
        shaky = ~((total > 1e-8) & (total < np.inf))
        result = base + np.log(np.where(shaky, 1, total))
        for query in np.flatnonzero(shaky).tolist():
            result[query] = _log_sum_exp(self.dense(query))
        return result

    def scaled(self, factor: float) -> "Logits":
        backgrounds = [Background(each.logit * factor) for each in self.backgrounds]
        return replace(self, logit=self.logit * factor, backgrounds=backgrounds)

    def _listed(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        span = slice(self.pointers[query], self.pointers[query + 1])
        return self.entity[span], self.logit[span]

    def dense(self, query: int) -> np.ndarray:
        """One query's logits for all entities."""
        dense = self.backgrounds[self.which[query]].logit.copy()
        entity, logit = self._listed(query)
        dense[entity] = logit
        return dense

    def reaching(self, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All (query, entity) whose logit is at least the query's level."""
        listed = self._query << 32 | self.entity
        found = [listed[self.logit >= np.maximum(level, np.finfo(np.float32).min)[self._query]]]
        for each, run in self._runs():
            counts = len(each.logit) - each.ascending.searchsorted(level[run])
            query, place = spread(np.zeros_like(counts), counts)
            keys = (query + run.start) << 32 | each.best_first[place]
            if len(keys):
                covered = listed[self.pointers[run.start] : self.pointers[run.stop]]
                found.append(keys[~np.isin(keys, covered)])
        return np.divmod(np.concatenate(found), 1 << 32)

    def best(
        self, count: int, allowed: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each query's best entities and their logits, from those that the mask allows.

        Ties go in the order of the entities' names.
        """
        listed = np.zeros(len(self.backgrounds[0].logit), bool)
        for background, run in self._runs():
            order = background.best_first
            order = order if allowed is None else order[allowed[order]]
            for query in range(run.start, run.stop):
                entity, logit = self._listed(query)
                listed[entity] = True
                rest = order[: count + len(entity)]
                rest = rest[~listed[rest]][:count]
                listed[entity] = False
                if allowed is not None:
                    entity, logit = entity[allowed[entity]], logit[allowed[entity]]
                entity = np.concatenate([entity, rest])
                logit = np.concatenate([logit, background.logit[rest]])
                keep = logit > -np.inf
                if len(logit) > count:
                    keep &= logit >= np.partition(logit, -count)[-count]
                entity, logit = entity[keep], logit[keep]
                top = np.lexsort((entity, -logit))[:count]
                yield entity[top], logit[top]
