"""A ranker that keeps to what each relation allows, and to what it has really learned."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from ..store import ABSENT, EncodedQueries, Lists, distinct
from ._baseline import CountRanker
from ._constraints import Constraints
from ._logits import Logits
from ._ranker import Ranker

UNTRUSTED = 0.02
"""What logits are multiplied by if they have not been shown to mean anything. Their order stays."""


class ConstrainedRanker(Ranker):
    """An answer that breaks a constraint is lowered, and one that is a self-loop is left out.

    In the `unlearned` slots the ranker did no better than the baseline on held-out facts. There
    the baseline answers, as all that the ranker adds to it is noise.
    """

    def __init__(
        self, ranker: Ranker, constraints: Constraints, unlearned: Collection[int] = ()
    ) -> None:
        self.ranker, self.constraints, self.unlearned = ranker, constraints, set(unlearned)
        self.facts, self.dense = ranker.facts, ranker.dense

    def logits(self, queries: EncodedQueries, hidden: Lists) -> Logits:
        logits = self.ranker.logits(queries, hidden).adjusted(queries.slot, self)
        if len(keys := self._hidden_answers(queries, hidden) if hidden.sizes.any() else ()):
            query, entity = np.divmod(keys, 1 << 32)
            penalty = self.constraints.penalties_of(queries.slot[query], entity)
            logits = logits.replaced(query, entity, logits.at(query, entity) - penalty)
        return logits.without(self.constraints.loops(queries), np.full(len(logits), ABSENT))

    def _hidden_answers(self, queries: EncodedQueries, hidden: Lists) -> np.ndarray:
        """`query << 32 | entity` for each entity that a hidden fact has in the asked slot.

        The constraints count hidden facts too, and must not hold one against that entity.
        """
        schema, (query, fact) = self.facts.schema, hidden.pairs()
        slot, (relation, arguments) = queries.slot[query], self.facts.claims(fact)
        entity = EncodedQueries(slot, arguments).answers(schema)
        return distinct((query << 32 | entity)[relation == schema.slot_relation[slot]])

    def scale(self, slot: int) -> float:
        return UNTRUSTED if slot in self.unlearned else 1.0

    def shift(self, slot: int, entity: np.ndarray | slice) -> np.ndarray:
        penalties = self.constraints.penalties(slot, entity)
        if slot in self.unlearned:
            return penalties + self._counts.backgrounds([slot])[0].logit[entity]
        return penalties

    def batch_keys(self, hidden: Lists) -> np.ndarray:
        return self.ranker.batch_keys(hidden)

    def check_affordable(self, queries: int) -> None:
        self.ranker.check_affordable(queries)

    @cached_property
    def _counts(self) -> CountRanker:
        return CountRanker(self.facts)


def baseline(constraints: Constraints) -> Ranker:
    return ConstrainedRanker(CountRanker(constraints.facts), constraints)
