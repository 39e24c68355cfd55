"""A logit for every entity and every query, without a pass over the entities per query."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress, pairwise

import numpy as np

from ..store import ABSENT, Lists, distinct, expand_ranges, offsets, runs
from ._background import Background, SharedRow, log_totals
from ._logits import Adjustment, Logits, ranks_among, top_of

MANY_EXCLUDED = 1024  # from so many given answers, a query may get a background without them
_EXCLUSION_COST = 6
"""Listing one excluded entity costs about as much as a pass over this many."""
_MARKS = 1 << 18  # bytes in the hash table of `_find`, which fit in the processor's cache
_STRIDE = 40_503  # 2^16 over the golden ratio, which spreads the queries evenly over that table


def _adjusted(background: Background, slot: int, by: Adjustment) -> Background:
    other = Background(background.logit * by.scale(slot) + by.shift(slot, slice(None)))
    other.mean = background.mean * by.scale(slot)
    return other


@dataclass(frozen=True)
class SparseLogits(Logits):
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

    @staticmethod
    def joined(parts: list["SparseLogits"]) -> "SparseLogits":
        """The queries of one after those of another. Each part has a single background."""
        if len(parts) == 1:
            return parts[0]
        first = offsets(np.array(list(map(len, parts)))).tolist()
        shared = {
            start + query: row
            for start, part in zip(first, parts, strict=False)
            for query, row in part.shared.items()
        }
        columns = ((np.diff(part.pointers), part.entity, part.logit) for part in parts)
        sizes, entity, logit = map(np.concatenate, zip(*columns, strict=True))
        which = np.arange(len(parts)).repeat(np.diff(first))
        backgrounds = [part.backgrounds[0] for part in parts]
        return SparseLogits(offsets(sizes), entity, logit, backgrounds, which, shared)

    def __len__(self) -> int:
        return len(self.which)

    @cached_property
    def _query(self) -> np.ndarray:
        return np.arange(len(self)).repeat(self.pointers[1:] - self.pointers[:-1])

    @cached_property
    def _runs(self) -> list[tuple[Background, slice]]:
        """Each background, with the span of its queries."""
        return [(self.backgrounds[which], span) for which, span in runs(self.which)]

    def _unlisted(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """The logits that these pairs, sorted by query, have or would have if not listed."""
        bounds = query.searchsorted(np.arange(len(self) + 1)).tolist()
        logit = np.empty(len(entity), np.float32)
        for background, run in self._runs:
            span = slice(bounds[run.start], bounds[run.stop])
            logit[span] = background.logit[entity[span]]
        for sharing, row in self.shared.items():
            span = slice(bounds[sharing], bounds[sharing + 1])
            logit[span] += row.bonus * row.holds(entity[span])
        return logit

    @cached_property
    def _covered(self) -> np.ndarray:
        return self._unlisted(self._query, self.entity)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        """The sum over each query's listed entities."""
        start, stop = self.pointers[:-1], self.pointers[1:]
        return np.where(stop > start, np.add.reduceat(np.concatenate([values, [0.0]]), start), 0)

    def adjusted(self, slot: np.ndarray, by: Adjustment) -> "SparseLogits":
        """The new backgrounds are kept for the next call."""
        logit, backgrounds, shared = np.empty_like(self.logit), [], {}
        for background, run in self._runs:
            asked = int(slot[run.start])
            span = slice(self.pointers[run.start], self.pointers[run.stop])
            logit[span] = self.logit[span] * by.scale(asked) + by.shift(asked, self.entity[span])
            make = partial(_adjusted, background, asked, by)
            backgrounds.append(background.derived(id(by), make, by))
        for query, row in self.shared.items():
            whole, bonus = backgrounds[self.which[query]], row.bonus * by.scale(int(slot[query]))
            shared[query] = SharedRow.over(whole, row.group, row.members, np.float32(bonus))
        return SparseLogits(self.pointers, self.entity, logit, backgrounds, self.which, shared)

    def replaced(self, query: np.ndarray, entity: np.ndarray, new: np.ndarray) -> "SparseLogits":
        (row, at), logit = self._find(query << 32 | entity), self.logit.copy()
        logit[row], unlisted = new[at], np.ones(len(query), bool)
        unlisted[at], pointers, entities = False, self.pointers, self.entity
        if len(query := query[unlisted]):
            entities = np.insert(entities, pointers[query], entity[unlisted])
            logit = np.insert(logit, pointers[query], new[unlisted])
            pointers = pointers + query.searchsorted(np.arange(len(self) + 1))
        return SparseLogits(pointers, entities, logit, self.backgrounds, self.which, self.shared)

    def without(self, excluded: Lists, spared: np.ndarray) -> Logits:
        if len(many := (excluded.sizes > MANY_EXCLUDED).nonzero()[0]):
            return Logits.without(*self._narrowed(many, excluded, spared), spared)
        return Logits.without(self, excluded, spared)

    def _narrowed(
        self, many: np.ndarray, excluded: Lists, spared: np.ndarray
    ) -> tuple["SparseLogits", Lists]:
        """A hub's queries get a background without its answers. Returns the lists that are left."""
        bases = [self.backgrounds[which] for which in self.which.tolist()]
        logit, shared, (start, stop, values) = self.logit.copy(), dict(self.shared), excluded
        repeats, stop = Counter(start[many].tolist()), stop.copy()
        for query in many.tolist():
            out, span = values[start[query] : stop[query]], slice(*self.pointers[query : query + 2])
            listed = spared[query] == ABSENT or spared[query] in self.entity[span]
            cost = _EXCLUSION_COST * repeats[start[query]] * len(out)
            if not listed or cost < len(bases[query].logit):
                continue
            key = id(values), start[query], stop[query]
            bases[query] = bases[query].derived(key, partial(bases[query].without, out), values)
            gone = np.isneginf(bases[query].logit[self.entity[span]])
            logit[span][gone & (self.entity[span] != spared[query])] = -np.inf
            if row := shared.get(query):
                shared[query] = SharedRow.over(bases[query], row.group, row.members, row.bonus)
            stop[query] = start[query]
        new = np.array([True, *(a is not b for a, b in pairwise(bases))])
        backgrounds, which = list(compress(bases, new)), np.cumsum(new) - 1
        narrowed = SparseLogits(self.pointers, self.entity, logit, backgrounds, which, shared)
        return narrowed, Lists(start, stop, values)

    def _find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The listed pairs among these distinct, ascending keys, and their places there."""
        # A small table of hashes rules most listed entities out, so that few are searched for.
        marks = np.zeros(_MARKS, bool)
        marks[((keys >> 32) * _STRIDE + keys) % _MARKS] = True
        maybe = marks[(self._query * _STRIDE + self.entity) & (_MARKS - 1)].nonzero()[0]
        listed = self._query[maybe] << 32 | self.entity[maybe]
        at = np.minimum(keys.searchsorted(listed), len(keys) - 1)
        return maybe[hit := keys[at] == listed], at[hit]

    def at(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        keys, back = np.unique(query << 32 | entity, return_inverse=True)
        logit, (row, at) = self._unlisted(*np.divmod(keys, 1 << 32)), self._find(keys)
        logit[at] = self.logit[row]
        return logit[back]

    def _unlisted_reaching(self, level: np.ndarray) -> np.ndarray:
        """For each query, how many entities that it does not list are at its level or above."""
        counts = np.concatenate([base.reaching(level[run]) for base, run in self._runs])
        for query, row in self.shared.items():
            counts[query] += row.reaching(level[query]) - row.background.reaching(level[query])
        return counts - self._count(self._covered >= level[self._query])

    def _count(self, mask: np.ndarray) -> np.ndarray:
        return np.diff(np.flatnonzero(mask).searchsorted(self.pointers))

    def ranks(self, answer: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
        if allowed is not None:
            return ranks_among(map(self.dense, range(len(self))), answer, allowed)
        level = self.of(answer)
        ranks = self._unlisted_reaching(level) + self._count(self.logit >= level[self._query])
        return np.where(answer == ABSENT, np.inf, ranks)

    @property
    def usual(self) -> np.ndarray:
        """The background's mean."""
        return np.array([background.mean for background in self.backgrounds])[self.which]

    def _log_unlisted(self, power: int) -> np.ndarray:
        """`log_normaliser`, if nothing were listed."""
        base = np.array([x.log_totals[power] for x in self.backgrounds])[self.which]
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
        base = self._log_unlisted(power)
        with np.errstate(over="ignore", invalid="ignore"):
            unit, changes = self._changes
            total = 1 + changes[power] * np.exp(power * unit - base)
        # Where the listed entities held nearly all of the background, the difference is noise.
        shaky = ~((total > 1e-5) & (total < np.inf))
        result = base + np.log(np.where(shaky, 1, total))
        for query in shaky.nonzero()[0].tolist():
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
        matrix = np.array([background.logit for background in self.backgrounds])[self.which]
        for query, row in self.shared.items():
            matrix[query, row.members] += row.bonus
        matrix[self._query, self.entity] = self.logit
        return matrix

    def reaching(self, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        listed, level = self._query << 32 | self.entity, np.maximum(level, np.finfo("f4").min)
        found = listed[self.logit >= level[self._query]]
        level = np.where(self._unlisted_reaching(level) > 0, level, np.inf)
        keys = [
            query << 32 | row.best(row.reaching(level[query])).astype(np.int64)
            for query, row in self.shared.items()
        ]
        for background, run in self._runs:
            counts = background.reaching(level[run])
            query, place = expand_ranges(np.zeros_like(counts), counts)
            if len(place):  # else the background need not be sorted
                keys.append((query + run.start) << 32 | background.best_first[place])
        unlisted = distinct(np.concatenate([listed[:0], *keys]))
        listed = listed[self._covered >= level[self._query]]
        return np.divmod(
            np.append(found, unlisted[~np.isin(unlisted, listed, assume_unique=True)]), 1 << 32
        )

    def best(
        self, count: int, allowed: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        listed = np.zeros(len(self.backgrounds[0].logit), bool)
        for background, run in self._runs:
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
