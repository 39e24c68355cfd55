"""What each relation allows, as the facts show it: how many answers, of which kind, and self-loops.

A constraint is no ban, because facts have errors and gaps. It gives a *ceiling* on the probability
of a claim that breaks it. The more cases keep it and the fewer break it, the lower the ceiling.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..store import (
    ABSENT,
    Claims,
    EncodedQueries,
    Facts,
    Lists,
    find_groups,
    indexes_by_key,
    offsets,
)
from ._cache import Cache, slot_cache
from ._entity_types import EntityTypes
from ._statistics import MOST_ANSWERS, GraphStatistics, repeated

_PRIOR_CASES = 5
"""With no exception, it takes more cases than this to make a constraint."""
_EXCEPTION_WEIGHT = 25
"""A model may find an exception this many times as likely as exceptions are in general.

So a constraint that 2% of the cases break is none.
"""
_NEVER = 1e-20  # the ceiling of a word as an answer; above zero, so that logits stay finite


def _ceiling(exceptions: Any, cases: Any) -> Any:
    """It is 1 where there is no constraint, and otherwise under one half."""
    bound = (_PRIOR_CASES + _EXCEPTION_WEIGHT * np.maximum(exceptions, 0)) / (cases + _PRIOR_CASES)
    return np.where(bound < 0.5, bound, 1.0)


class Ceilings(NamedTuple):
    """For each claim and position of an argument, what each constraint allows of it."""

    self_loop: np.ndarray  # the entity there is another argument too
    kind: np.ndarray  # its kind never stands there
    answers: np.ndarray  # the query for that position has all the answers that it can have

    @property
    def lowest(self) -> np.ndarray:
        """For each claim."""
        return np.minimum(np.minimum(self.self_loop, self.kind), self.answers).min(axis=1)


class _SlotTable(NamedTuple):
    """What the constraints say of each entity in one slot. Its code indexes the others."""

    code: np.ndarray
    kind_ceiling: np.ndarray
    ceiling: np.ndarray  # on any new fact that has it there
    penalty: np.ndarray  # on its logit as an answer


class Constraints:
    """Those of one graph. Where it has fewer cases and no exception, the training graph decides."""

    def __init__(self, facts: Facts, trained: GraphStatistics | None = None) -> None:
        self.facts, self._trained, self._kinds = facts, trained, EntityTypes(facts)
        self._tables: Cache[_SlotTable] = slot_cache(len(facts.entities))

    @cached_property
    def statistics(self) -> GraphStatistics:
        return GraphStatistics.of(self.facts)

    def ceilings(self, claims: Claims) -> Ceilings:
        """A claim that is among the facts is judged without itself."""
        facts, schema = self.facts, self.facts.schema
        claim, queries = claims.queries(schema)
        slot, entity = queries.slot, queries.answers(schema)
        at = claim, schema.slot_position[slot]
        given = facts.answers(queries)
        known = given.contains(np.arange(len(claim)), entity)
        result = Ceilings(*np.ones((3, *claims.arguments.shape)))

        if (loop := repeated(claims.arguments)[at]).any():
            result.self_loop[at] = np.where(loop, _ceiling(*self._loops[:, slot] - known), 1)
        further, cases = self._further[:, slot, np.minimum(given.sizes - known, MOST_ANSWERS + 1)]
        result.answers[at] = _ceiling(further - known, cases)
        result.kind[at] = self.kind_ceilings(slot, entity, known)
        return result

    def kind_ceilings(self, slot: np.ndarray, entity: np.ndarray, known: Any = False) -> np.ndarray:
        """For each entity in its slot. One that stands there in another fact is of the right kind.

        `known` is a mask of those whose claim is a fact itself.
        """
        judged = (entity != ABSENT) & (known | (find_groups(self.facts.graph, entity, slot) < 0))
        ceilings = np.ones(len(slot))
        if judged.any():
            ceilings[judged] = self._look_up("kind_ceiling", slot[judged], entity[judged])
        return ceilings

    def takes_one_more(self, slot: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """A mask of the queries with this many answers that have room for one more at the most."""
        return self._limited[slot, np.minimum(answers, MOST_ANSWERS) + 1]

    def admitted(self, slot: int, probability: float) -> np.ndarray:
        """The entities that can stand in the slot in a new fact that is at least this likely."""
        table = self._table(slot)
        return np.flatnonzero(
            (table.ceiling >= probability)[table.code[: self.facts.real_entities]]
        )

    def penalties(self, slot: int, entity: np.ndarray | slice) -> np.ndarray:
        """What to add to the logits of these entities, as answers to any query for the slot."""
        table = self._table(slot)
        return table.penalty[table.code[entity]]

    def penalties_of(self, slot: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """As `penalties`, with a slot for each entity."""
        return self._look_up("penalty", slot, entity)

    def never_repeats(self, relation: int) -> bool:
        """Whether no fact of the relation has its first argument in another position too."""
        return not self._loops[0, self.facts.schema.first_slot[relation]]

    def loops(self, queries: EncodedQueries) -> Lists:
        """For each query, its own arguments, if no fact has such an answer."""
        schema, (slot, arguments) = self.facts.schema, queries
        bound = np.arange(arguments.shape[1]) != schema.slot_position[slot, None]
        never = self._loops[0, slot, None] == 0
        listed = bound & never & (arguments != ABSENT)
        pointers = offsets(listed.sum(axis=1))
        return Lists(pointers[:-1], pointers[1:], arguments[listed])

    def _chosen(
        self, count: Callable[[GraphStatistics], tuple[np.ndarray, np.ndarray]]
    ) -> np.ndarray:
        """Exceptions and cases, as `count` reads them from these statistics or the model's."""
        here = np.array(count(self.statistics))
        trained = here if self._trained is None else np.array(count(self._trained))
        return np.where((here[0] == 0) & (trained[1] > here[1]), trained, here)

    @cached_property
    def _loops(self) -> np.ndarray:
        """For each slot: the facts that repeat its entity, and all facts."""
        relation = self.facts.schema.slot_relation
        return self._chosen(lambda counts: (counts.repeats, counts.facts[relation]))

    @cached_property
    def _further(self) -> np.ndarray:
        """For each slot and k: the queries with over k answers, and those with at least k.

        Both are 0, and so make no constraint, for k = 0 and for the last k, which stands for any.
        """
        counts = self._chosen(lambda counts: (counts.answered[:, 1:], counts.answered[:, :-1]))
        counts = np.pad(counts, ((0, 0), (0, 0), (1, 1)))
        for k in range(2, MOST_ANSWERS + 1):  # whoever has two fathers by mistake has no third
            few = (counts[1, :, k] <= _PRIOR_CASES) & (_ceiling(*counts[:, :, k - 1]) < 1)
            counts[:, few, k] = counts[:, few, k - 1]
        return counts

    @cached_property
    def _limited(self) -> np.ndarray:
        return _ceiling(*self._further) < 1

    def _look_up(self, column: str, slot: np.ndarray, entity: np.ndarray) -> np.ndarray:
        result = np.empty(len(slot))
        for asked, which in indexes_by_key(slot):
            table = self._table(asked)
            result[which] = getattr(table, column)[table.code[entity[which]]]
        return result

    def _table(self, slot: int) -> _SlotTable:
        return self._tables.get(slot, lambda: self._make_table(slot))

    def _make_table(self, slot: int) -> _SlotTable:
        """The two lowest bits of a code are the tests of kinds that the entity fails.

        The others count its facts in the slot. A word, or other evidence, has the last code.
        """
        schema, (members, sizes) = self.facts.schema, self._kinds.members(slot)
        relation, (first, second) = schema.slot_relation[slot], self._kinds.misfits(slot)
        exceptions = np.array([first.exceptions, second.exceptions])
        cases = self.statistics.facts[relation]
        # A fact that is judged without itself is no exception to count against it.
        kind, own_kind = (
            np.array([1, *by_test, by_test.min()])
            for by_test in (_ceiling(exceptions, cases), _ceiling(exceptions - 1, cases - 1))
        )
        # Among pairs, an entity's facts in this slot are its answers to the query for the other.
        full = np.ones(MOST_ANSWERS + 2)
        if schema.arities[relation] == 2:
            full = _ceiling(*self._further[:, schema.other_end[slot]])
        code = first.mask + 2 * second.mask.astype(np.uint8)
        code[members] += (len(kind) * np.minimum(sizes, len(full) - 1)).astype(np.uint8)
        ceiling = np.append(kind, np.repeat(full[1:], len(kind)))
        # However many entities break a constraint, at equal logits they share its ceiling.
        real = self.facts.real_entities
        breaking = int(np.bincount(code[:real], minlength=len(ceiling))[ceiling < 1].sum())
        crowd = max(1, breaking / max(1, real - breaking))
        code[real:], ceiling = len(ceiling), np.append(ceiling, _NEVER)
        penalty = np.where(ceiling < 1, np.log(ceiling / crowd), 0).astype(np.float32)
        kind_ceiling = np.r_[kind, np.tile(own_kind, len(full) - 1), _NEVER]
        return _SlotTable(code, kind_ceiling, ceiling, penalty)


def capped(score: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """Log-odds that approach their ceiling and never pass it. They keep their order."""
    with np.errstate(divide="ignore"):
        return -np.logaddexp(-score, np.log1p(-ceiling) - np.log(ceiling))
