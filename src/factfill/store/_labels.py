"""Labelled tuples of the relations to be derived."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from ._facts import Claims, Facts

_LEAST_FALSE_SHARE, _ENOUGH_FALSE = 0.05, 100
"""False labels that are under this share of the true ones, and fewer than this, look like strays:
a model that derives every listed tuple would be all but perfect by them."""


@dataclass(frozen=True)
class Labels:
    """Of the `partial` relations only listed tuples count. Of any other, the unlisted are false."""

    true: Facts
    false: Facts | None
    partial: frozenset[str] = frozenset()  # those that were given with false labels

    def refuse_stray_false(self, origin: str) -> None:
        """Neither reading is safe for a relation with many true labels and hardly any false."""
        for name in sorted(self.partial):
            true, false = (len(x.only([name])) if x else 0 for x in (self.true, self.false))
            if false < (needed := min(_ENOUGH_FALSE, math.ceil(_LEAST_FALSE_SHARE * true))):
                raise InputError(
                    f"{origin}: {name!r} has {true:,} true labels and only {false:,} false. Once "
                    "some are false, only the listed tuples count, and so few cannot show what is "
                    "false. If every tuple that is not listed is false, remove the false labels. "
                    f"Otherwise list at least {needed:,}, and better as many as the true ones."
                )

    def listed(self) -> dict[int, np.ndarray]:
        """The padded rows of each partial relation's tuples, by id. Both sides share a schema."""
        claims = Claims.joined(x.claims() for x in (self.true, self.false) if x is not None)
        return {each: claims.arguments[claims.relation == each] for each in self.partial_ids}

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
        parts = (each for each in (self.true, self.false) if each is not None)
        return np.concatenate([each.arguments[each.pointers[:-1]] for each in parts])

    def joined(self, other: "Labels") -> "Labels":
        """The union with labels in the same numbering, which alone say what is partial."""
        false = [each for each in (self.false, other.false) if each is not None]
        true = _union([self.true, other.true])
        return Labels(true, _union(false) if false else None, other.partial)


def _union(parts: list[Facts]) -> Facts:
    rows = np.unique(np.column_stack(Claims.joined(each.claims() for each in parts)), axis=0)
    return Facts.from_claims(parts[0].schema, parts[0].entities, Claims(rows[:, 0], rows[:, 1:]))
