"""The baseline that a model has to beat: the commonest answers, whatever the query."""

import numpy as np

from ..store import ABSENT, Claims, EncodedQueries, Facts, Lists, find_groups, offsets
from ._background import Background
from ._cache import slot_cache
from ._ranker import Ranker
from ._sparse_logits import SparseLogits

BASELINE = (
    "The baseline answers every query with the entities that most often stand in that position, "
    "within what the relation allows."
)
_SMOOTHING = 0.25
"""Facts in a slot that the typical entity is credited with. It is under 1, to settle ties."""


class CountRanker(Ranker):
    """Ranks entities by their facts in the asked slot, and then by all their facts.

    A tie would count against it, so remaining ties are broken at random.
    """

    def __init__(self, facts: Facts) -> None:
        self.facts, self._backgrounds = facts, slot_cache(len(facts.entities))
        degree = facts.degree + np.random.default_rng(0).random(len(facts.entities))
        self._credit = _SMOOTHING * degree / degree.mean()

    def logits(self, queries: EncodedQueries, hidden: Lists) -> SparseLogits:
        slots, which = queries.slot_runs()
        backgrounds, answer = self.backgrounds(slots), queries.answers(self.facts.schema)
        # A query lists its own answer, so that a hub's many others can be taken out all at once.
        listed = answer != ABSENT
        pairs = zip(which[listed].tolist(), answer[listed].tolist(), strict=True)
        logit = np.array([backgrounds[slot].logit[entity] for slot, entity in pairs], np.float32)
        return SparseLogits(offsets(listed * 1), answer[listed], logit, backgrounds, which)

    def backgrounds(self, slots: list[int]) -> list[Background]:
        return self._backgrounds.get_many(slots, lambda new: map(self._count, new))

    def score(self, claims: Claims) -> np.ndarray:
        """The sum of the logits of each claim's arguments."""
        claim, queries = claims.queries(self.facts.schema)
        graph, entity = self.facts.graph, queries.answers(self.facts.schema)
        group = find_groups(graph, entity, queries.slot)
        logit = np.log(graph.group_size[group] * (group >= 0) + self._credit[entity])
        return np.bincount(claim, logit, len(claims.relation))

    def _count(self, slot: int) -> Background:
        graph, counts = self.facts.graph, self._credit.copy()
        groups = np.flatnonzero(graph.group_slot == slot)
        counts[graph.entity_groups.searchsorted(groups, "right") - 1] += graph.group_size[groups]
        return Background(np.log(counts).astype(np.float32))
