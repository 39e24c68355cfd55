"""Labelled tuples of the relations to be derived."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ._claims import Claims
from ._facts import Facts
from ._numbering import ABSENT, distinct_rows

# False labels that are under this share of the true ones, and fewer than this number, look like
# strays: a model that derives every listed tuple would score almost perfectly on them.
_MIN_FALSE_SHARE, _ENOUGH_FALSE = 0.05, 100


@dataclass(frozen=True)
class Labels:
    """An unlisted tuple is false, unless its relation is `partial`: then it is unknown."""

    true: Facts
    false: Facts | None
    partial: frozenset[str] = frozenset()  # those that were given with false labels

    def refuse_stray_false(self, origin: str) -> None:
        """Refuse a relation with many true labels and so few false that they may be a mistake."""
        for name in sorted(self.partial):
            true = len(self.true.only([name]))
            false = len(self.false.only([name])) if self.false else 0
            if false < (needed := min(_ENOUGH_FALSE, math.ceil(_MIN_FALSE_SHARE * true))):
                raise InputError(
                    f"{origin}: {name!r} has {true:,} true labels and only {false:,} false. Once "
                    "some are false, only the listed tuples count, and so few cannot show what is "
                    "false. If every tuple that is not listed is false, remove the false labels. "
                    f"Otherwise list at least {needed:,}, and better as many as the true ones."
                )

    def listed(self) -> dict[int, np.ndarray]:
        """The padded rows of each partial relation's tuples, by id. Both sides share a schema."""
        claims = Claims.joined(side.claims() for side in self._sides)
        return {r: claims.arguments[claims.relation == r] for r in self.partial_ids}

    @property
    def _sides(self) -> list[Facts]:
        return [self.true] if self.false is None else [self.true, self.false]

    @cached_property
    def partial_ids(self) -> list[int]:
        ids = self.true.schema.ids
        return sorted(ids[name] for name in self.partial if name in ids)

    def only(self, relations: Iterable[str]) -> "Labels":
        names = list(relations)
        partial = self.partial.intersection(names)
        false = self.false.only(names) if self.false is not None and partial else None
        return Labels(self.true.only(names), false, partial)

    def within(self, graph: Facts) -> "Labels":
        """The labels whose entities are all in the graph, in its numbering."""
        false = None if self.false is None else self.false.within(graph)
        return Labels(self.true.within(graph), false, self.partial)

    def first_arguments(self) -> np.ndarray:
        return np.concatenate([side.arguments[side.pointers[:-1]] for side in self._sides])

    def joined(self, other: "Labels") -> "Labels":
        """The union with labels in the same numbering. `partial` is taken from `other`."""
        false = [side for side in (self.false, other.false) if side is not None]
        true = _union([self.true, other.true])
        return Labels(true, _union(false) if false else None, other.partial)


def _union(parts: list[Facts]) -> Facts:
    relation, arguments = Claims.joined(part.claims() for part in parts)
    rows = distinct_rows([relation, *(arguments - ABSENT).T])  # which takes no negative numbers
    claims = Claims(rows[:, 0], rows[:, 1:] + ABSENT)
    return Facts.from_claims(parts[0].schema, parts[0].entities, claims)
