"""A logit for every entity and every query, without a pass over the entities per query."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, pairwise
from typing import Protocol, runtime_checkable

import numpy as np

from ..store import ABSENT, Lists, distinct, expand_ranges
from ._background import Background, SharedRow, log_totals

MANY_EXCLUDED = 1024
_EXCLUSION_COST = 6
"""Listing one excluded entity costs about as much as a pass over this many."""
_BLOCK = 64
_MARKS = 1 << 18
_STRIDE = 40_503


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
    keep = np.flatnonzero(logit >= level)
    entity, logit = entity[keep], logit[keep]
    top = np.lexsort((entity, -logit))[:count]
    return entity[top], logit[top]


def ranks_among(
    rows: Iterable[np.ndarray], answer: np.ndarray, allowed: np.ndarray | None
) -> np.ndarray:
    """`SparseLogits.ranks`, from each query's logits for all entities."""
    columns = slice(None) if allowed is None else np.flatnonzero(allowed)
    ranks = [np.count_nonzero(x[columns] >= x[own]) for x, own in zip(rows, answer, strict=True)]
    return np.where((answer != ABSENT) & (allowed is None or allowed[answer]), ranks, np.inf)


def _adjusted(background: Background, slot: int, by: Adjustment) -> Background:
    other = Background(background.logit * by.scale(slot) + by.shift(slot, slice(None)))
    other.mean = background.mean * by.scale(slot)
    return other


@dataclass(frozen=True)
class SparseLogits:
    """Each query lists a few entities with logits of their own, over its slot's background.

    A figure over all entities is the background's figure, corrected for the listed ones and
    for a shared row.
    """

    pointers: np.ndarray  # CSR pointers from queries to `entity` and `logit`
    entity: np.ndarray
    logit: np.ndarray
    backgrounds: list[Background]
    which: np.ndarray  # each query's background; equal ones stand together
    shared: dict[int, SharedRow] = field(default_factory=dict)  # by query

    def __len__(self) -> int:
        return len(self.which)

    @cached_property
    def _query(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.pointers))

    def _runs(self) -> Iterator[tuple[Background, slice]]:
        bounds = np.searchsorted(self.which, np.arange(len(self.backgrounds) + 1)).tolist()
        return zip(self.backgrounds, map(slice, bounds, bounds[1:]), strict=False)

    def _unlisted(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """The logits that these pairs, sorted by query, have or would have if not listed."""
        bounds = query.searchsorted(np.arange(len(self) + 1)).tolist()
        spans = ((each, slice(bounds[run.start], bounds[run.stop])) for each, run in self._runs())
        logit = np.concatenate([each.logit[entity[span]] for each, span in spans])
        for own, row in self.shared.items():
            span = slice(bounds[own], bounds[own + 1])
            logit[span] += row.bonus * row.holds(entity[span])
        return logit

    @cached_property
    def _covered(self) -> np.ndarray:
        return self._unlisted(self._query, self.entity)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        """The sum over each query's listed entities."""
        padded = np.append(values, values.dtype.type(0))
        sums = np.add.reduceat(padded, self.pointers[:-1], dtype=np.float64)
        return np.where(np.diff(self.pointers) > 0, sums, 0)

    def adjusted(self, slot: np.ndarray, by: Adjustment) -> "SparseLogits":
        """`slot` is each query's. The new backgrounds are kept for the next call."""
        logit, backgrounds, shared = np.empty_like(self.logit), [], {}
        for background, run in self._runs():
            own, span = int(slot[run.start]), slice(*self.pointers[[run.start, run.stop]])
            logit[span] = self.logit[span] * by.scale(own) + by.shift(own, self.entity[span])
            make = partial(_adjusted, background, own, by)
            backgrounds.append(background.derived(id(by), make, by))
        for query, row in self.shared.items():
            whole, bonus = backgrounds[self.which[query]], row.bonus * by.scale(int(slot[query]))
            shared[query] = SharedRow.over(whole, row.group, row.members, np.float32(bonus))
        return SparseLogits(self.pointers, self.entity, logit, backgrounds, self.which, shared)

    def replaced(self, query: np.ndarray, entity: np.ndarray, new: np.ndarray) -> "SparseLogits":
        """With new logits for these pairs, which are distinct and ascending."""
        (row, at), logit = self._find(query << 32 | entity), self.logit.copy()
        logit[row] = new[at]
        query, entity, new = (np.delete(each, at) for each in (query, entity, new))
        where = self.pointers[query]
        return replace(
            self,
            pointers=self.pointers + query.searchsorted(np.arange(len(self) + 1)),
            entity=np.insert(self.entity, where, entity),
            logit=np.insert(logit, where, new),
        )

    def without(self, excluded: Lists, spared: np.ndarray) -> "SparseLogits":
        """Take each query's excluded entities, other than `spared`, out of the running."""
        if (many := np.flatnonzero(excluded.sizes > MANY_EXCLUDED)).size:
            narrowed, excluded = self._narrowed(many, excluded, spared)
            return narrowed._unlisting(excluded, spared)
        return self._unlisting(excluded, spared)

    def _narrowed(
        self, many: np.ndarray, excluded: Lists, spared: np.ndarray
    ) -> tuple["SparseLogits", Lists]:
        """A hub's queries get a background without its answers. Returns the lists that are left."""
        own = [self.backgrounds[each] for each in self.which.tolist()]
        logit, shared, (start, stop, values) = self.logit.copy(), dict(self.shared), excluded
        repeats, stop = Counter(start[many].tolist()), stop.copy()
        for query in many.tolist():
            out, span = values[start[query] : stop[query]], slice(*self.pointers[query : query + 2])
            listed = spared[query] == ABSENT or spared[query] in self.entity[span]
            cost = _EXCLUSION_COST * repeats[start[query]] * len(out)
            if not listed or cost < len(own[query].logit):
                continue
            key = id(values), start[query], stop[query]
            own[query] = own[query].derived(key, partial(own[query].without, out), values)
            gone = np.isneginf(own[query].logit[self.entity[span]])
            logit[span][gone & (self.entity[span] != spared[query])] = -np.inf
            if row := shared.get(query):
                shared[query] = SharedRow.over(own[query], row.group, row.members, row.bonus)
            stop[query] = start[query]
        new = np.array([True, *(a is not b for a, b in pairwise(own))])
        backgrounds, which = list(compress(own, new)), np.cumsum(new) - 1
        narrowed = SparseLogits(self.pointers, self.entity, logit, backgrounds, which, shared)
        return narrowed, Lists(start, stop, values)

    def _find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The listed pairs among these distinct, ascending keys, and their places there."""
        # A small table of hashes rules most listed entities out, so that few are searched for.
        marks = np.zeros(_MARKS, bool)
        marks[((keys >> 32) * _STRIDE + keys) % _MARKS] = True
        maybe = np.flatnonzero(marks[(self._query * _STRIDE + self.entity) & (_MARKS - 1)])
        listed = self._query[maybe] << 32 | self.entity[maybe]
        at = np.minimum(keys.searchsorted(listed), len(keys) - 1)
        return maybe[hit := keys[at] == listed], at[hit]

    def _unlisting(self, excluded: Lists, spared: np.ndarray) -> "SparseLogits":
        query, entity = excluded.pairs()
        out = entity != spared[query]
        keys = distinct(query[out] << 32 | entity[out])
        if not len(keys):
            return self
        return self.replaced(*np.divmod(keys, 1 << 32), np.full(len(keys), -np.inf, np.float32))

    def of(self, entity: np.ndarray) -> np.ndarray:
        """The logit of one entity per query; -inf for one that is ABSENT."""
        logit = self._unlisted(np.arange(len(self)), entity)
        listed = np.flatnonzero(self.entity == entity[self._query])
        logit[self._query[listed]] = self.logit[listed]
        return np.where(entity == ABSENT, np.float32(-np.inf), logit)

    def at(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """The logits of these pairs, which are sorted by query."""
        keys, back = np.unique(query << 32 | entity, return_inverse=True)
        logit, (row, at) = self._unlisted(*np.divmod(keys, 1 << 32)), self._find(keys)
        logit[at] = self.logit[row]
        return logit[back]

    def _unlisted_reaching(self, level: np.ndarray) -> np.ndarray:
        """For each query, how many entities that it does not list are at its level or above."""
        counts = np.concatenate([each.reaching(level[run]) for each, run in self._runs()])
        for query, row in self.shared.items():
            counts[query] += row.reaching(level[query]) - row.background.reaching(level[query])
        return counts - self._count(self._covered >= level[self._query])

    def _count(self, mask: np.ndarray) -> np.ndarray:
        return np.diff(np.flatnonzero(mask).searchsorted(self.pointers))

    def ranks(self, answer: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        """The number of entities that score as high as the answer: ties count against it.

        Only those count that the mask allows, and any other answer is a miss.
        """
        if allowed is not None:
            return ranks_among(map(self.dense, range(len(self))), answer, allowed)
        level = self.of(answer)
        ranks = self._unlisted_reaching(level) + self._count(self.logit >= level[self._query])
        return np.where(answer == ABSENT, np.inf, ranks)

    @property
    def usual(self) -> np.ndarray:
        """The logit of an entity that nothing speaks for: here, the background's mean."""
        return np.array([each.mean for each in self.backgrounds])[self.which]

    def _log_unlisted(self, power: int) -> np.ndarray:
        """`log_normaliser`, if nothing were listed."""
        base = np.array([each.log_totals[power] for each in self.backgrounds])[self.which]
        for query, row in self.shared.items():
            gain = power * float(row.bonus)
            gain += np.log(max(-np.expm1(-gain), 1e-300)) + row.background.log_totals[power]
            base[query] = np.logaddexp(base[query], gain)
        return base

    @cached_property
    def _changes(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """A logit u per query, and what listing adds to the sum of exp(power * (logit - u))."""
        unit = self._log_unlisted(1)
        shift = unit[self._query]
        listed, covered = np.exp(self.logit - shift), np.exp(self._covered - shift)
        change = listed - covered
        return unit, {1: self._sum(change), 2: self._sum(change * (listed + covered))}

    def log_normaliser(self, power: int = 1) -> np.ndarray:
        """The log of the sum of exp(power * logit) over all entities."""
        base = self._log_unlisted(power)
        with np.errstate(over="ignore", invalid="ignore"):
            unit, changes = self._changes
            total = 1 + changes[power] * np.exp(power * unit - base)
        # Where the listed entities held nearly all of the background, the difference is noise.
        shaky = ~((total > 1e-5) & (total < np.inf))
        result = base + np.log(np.where(shaky, 1, total))
        for query in np.flatnonzero(shaky).tolist():
            result[query] = log_totals(self.dense(query).astype(float))[power]
        return result

    def _listed(self, query: int) -> tuple[np.ndarray, np.ndarray]:
        span = slice(self.pointers[query], self.pointers[query + 1])
        return self.entity[span], self.logit[span]

    def dense(self, query: int) -> np.ndarray:
        """One query's logits for all entities."""
        dense = self.backgrounds[self.which[query]].logit.copy()
        if row := self.shared.get(query):
            dense[row.members] += row.bonus
        entity, logit = self._listed(query)
        dense[entity] = logit
        return dense

    def matrix(self) -> np.ndarray:
        """All logits, a row for each query."""
        matrix = np.stack([each.logit for each in self.backgrounds])[self.which]
        for query, row in self.shared.items():
            matrix[query, row.members] += row.bonus
        matrix[self._query, self.entity] = self.logit
        return matrix

    def reaching(self, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All (query, entity) whose logit is at least the query's level."""
        listed, level = self._query << 32 | self.entity, np.maximum(level, np.finfo("f4").min)
        found = listed[self.logit >= level[self._query]]
        level = np.where(self._unlisted_reaching(level) > 0, level, np.inf)
        keys = [
            query << 32 | row.best(row.reaching(level[query])).astype(np.int64)
            for query, row in self.shared.items()
        ]
        for each, run in self._runs():
            counts = each.reaching(level[run])
            query, place = expand_ranges(np.zeros_like(counts), counts)
            keys.append(
                (query + run.start) << 32 | (each.best_first[place] if len(place) else place)
            )
        unlisted = distinct(np.concatenate(keys))
        listed = listed[self._covered >= level[self._query]]
        return np.divmod(
            np.append(found, unlisted[~np.isin(unlisted, listed, assume_unique=True)]), 1 << 32
        )

    def best(
        self, count: int, allowed: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each query's best entities and their logits, from those that the mask allows."""
        listed = np.zeros(len(self.backgrounds[0].logit), bool)
        for background, run in self._runs():
            order = background.best_first
            order = order if allowed is None else order[allowed[order]]
            for query in range(run.start, run.stop):
                entity, logit = self._listed(query)
                rest, row = order[: count + len(entity)], self.shared.get(query)
                if row and allowed is None:
                    rest = np.append(rest[~row.holds(rest)], row.best(count + len(entity)))
                elif row:
                    rest = order
                listed[entity] = True
                rest = rest[~listed[rest]]
                listed[entity] = False
                if allowed is not None:
                    entity, logit = entity[allowed[entity]], logit[allowed[entity]]
                below = background.logit[rest] + (row.bonus * row.holds(rest) if row else 0)
                entity, logit = np.concatenate([entity, rest]), np.concatenate([logit, below])
                yield top_of(entity, logit, count)
