"""Which entities are of a kind that never stands in a slot.

Facts come with no types, so an entity's kind is the slots that it stands in. A disease is what
drugs treat and what has symptoms, and nothing that does either ever treats anything.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..store import Facts, Lists, expand_ranges

_RARE = 0.1
"""Two slots are unrelated if they share at most this part of the entities that chance would give.

It is above zero so that a few rows with swapped arguments do not relate them.
"""
_OPPOSED = -2.0
"""The log-likelihood ratio below which an entity's slots speak against it: about 1 to 7."""


class Misfits(NamedTuple):
    """The entities that one test finds to be of another kind than those of a slot."""

    mask: np.ndarray  # those with one fact in the slot are judged without it
    exceptions: int  # the slot's facts whose entity is in the mask


class EntityTypes:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def members(self, slot: int) -> tuple[np.ndarray, np.ndarray]:
        """The entities that stand in a slot, and how often each does."""
        groups = self._groups.values[self._groups.start[slot] : self._groups.stop[slot]]
        return self._owner[groups], self._facts.graph.group_size[groups]

    def misfits(self, slot: int) -> list[Misfits]:
        """By two tests: all of an entity's slots are unrelated to it, or together they oppose it.

        The first needs little data, but is often wrong on a sparse graph. Each test's exceptions
        say how far it can be trusted.
        """
        graph, count = self._facts.graph, len(self._facts.entities)
        members, sizes = self.members(slot)
        owner, groups = expand_ranges(
            graph.entity_groups[members], graph.entity_groups[members + 1]
        )
        slots = graph.group_slot[groups]
        shared = np.bincount(slots, minlength=self._facts.schema.slots)
        expected = self._groups.sizes * len(members) / self._facts.real_entities

        everyone = _two_tests(shared, expected, *self._telling, count)
        other = (slots != slot) & self._tells[slots]
        without_own = _two_tests(shared - 1, expected, owner[other], slots[other], len(members))
        result = []
        for mask, alone in zip(everyone, without_own, strict=True):
            mask[members] = alone & (sizes == 1)
            result.append(Misfits(mask, int(mask[members].sum())))
        return result

    @cached_property
    def _tells(self) -> np.ndarray:
        """A mask of the slots that say something of a kind. Things of all kinds have words."""
        return ~self._facts.schema.is_evidence[self._facts.schema.slot_relation]

    @cached_property
    def _telling(self) -> tuple[np.ndarray, np.ndarray]:
        """The entity and the slot of each group in those."""
        slot = self._facts.graph.group_slot
        which = slice(None) if self._tells.all() else self._tells[slot]
        return self._owner[which], slot[which]

    @cached_property
    def _owner(self) -> np.ndarray:
        """The entity of each group."""
        sizes = np.diff(self._facts.graph.entity_groups)
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @cached_property
    def _groups(self) -> Lists:
        """Those of each slot."""
        slots, group_slot = self._facts.schema.slots, self._facts.graph.group_slot
        narrow = group_slot.astype(np.min_scalar_type(slots))  # which NumPy sorts by radix
        return Lists.grouped(slots, narrow, np.arange(len(narrow), dtype=np.int32))


def _two_tests(
    shared: np.ndarray, expected: np.ndarray, entity: np.ndarray, slot: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The masks of both tests, for `count` entities that stand in these slots.

    For each slot, `shared` counts its entities that stand in the judged slot too.
    """
    shared = np.maximum(shared, 0)
    related, evidence = shared > _RARE * expected, np.log((shared + 1) / (expected + 1))
    unrelated = np.zeros(count, bool)
    unrelated[entity] = True
    unrelated[entity[related[slot]]] = False
    return unrelated, np.bincount(entity, evidence[slot], count) < _OPPOSED
