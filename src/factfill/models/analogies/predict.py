"""Counting analogies in the graph at hand. There is nothing to learn."""

from typing import Any

import numpy as np

from ...inference import Cache, DensePart
from ...store import EncodedQueries, Facts

_UNIT = 0.01  # a weighted count is mostly far below 1, where log1p of it alone would be linear


class AnalogyPart(DensePart):
    """A claim is likely if it turns into a fact when one argument is swapped for a peer.

    Two entities are *peers* in a slot as far as they answer the same queries, like teammates in
    `placed(?, tournament, rank)`. The anchored network sends messages from one entity at a time,
    so it cannot tell that two facts agree in all their other arguments. This part learns nothing:
    it counts in the graph at hand. For pairs that count is a path, and is left to the network.
    """

    basis, reads_facts = "analogies", True

    def prepare(self, facts: Facts) -> "_Analogies":
        return _Analogies(facts)

    def logits(self, prepared: "_Analogies", queries: EncodedQueries) -> np.ndarray:
        return prepared.logits(queries)


class _Analogies:
    def __init__(self, graph: Facts) -> None:
        self.graph, self._by_slot = graph, Cache[Any](graph.schema.slots)

    def logits(self, queries: EncodedQueries) -> np.ndarray:
        schema = self.graph.schema
        logit = np.zeros((len(queries.slot), len(self.graph.entities)), np.float32)
        for slot in np.unique(queries.slot).tolist():
            if (arity := schema.arities[schema.slot_relation[slot]]) < 3:
                continue
            which = np.flatnonzero(queries.slot == slot)
            asked, position = queries.take(which), int(schema.slot_position[slot])
            bound = (other for other in range(arity) if other != position)
            swapped: Any = sum(self._by_anchor(asked, slot - position + p, p) for p in bound)
            for counts in (self._by_answer(asked, slot), swapped):
                row, entity = (counts := counts.tocoo()).coords
                logit[which[row], entity] += np.log1p(counts.data / _UNIT)
        return logit

    def _incidence(self, slot: int) -> Any:
        return self._by_slot.get(slot, lambda: _incidence(self.graph, slot))

    def _by_answer(self, asked: EncodedQueries, slot: int) -> Any:
        """The peers of each query's known answers. A query that has several of them counts more."""
        queries, entities, share, rarity = self._incidence(slot)
        row, known = self.graph.answers(asked).pairs()
        overlap = _matrix(rarity[known], row, known, (len(asked.slot), len(rarity))) @ entities
        overlap.data = overlap.data**2 * share[overlap.indices]
        return overlap @ queries

    def _by_anchor(self, asked: EncodedQueries, slot: int, position: int) -> Any:
        """The answers that each query would have with a peer in place of one anchor."""
        queries, entities, share, rarity = self._incidence(slot)
        anchor = asked.arguments[:, position]
        of_anchor = entities[np.maximum(anchor, 0)]
        of_anchor.data = share[of_anchor.indices]
        row, peer = (peers := (of_anchor @ queries).tocoo()).coords
        swapped = asked.take(row)
        swapped.arguments[:, position] = peer
        pair, entity = self.graph.answers(swapped).pairs()
        likeness = peers.data * rarity[peer] * rarity[anchor[row]] * (anchor[row] >= 0)
        return _matrix(likeness[pair], row[pair], entity, (len(anchor), len(rarity)))


def _incidence(graph: Facts, slot: int) -> tuple[Any, Any, np.ndarray, np.ndarray]:
    """Which entities answer which of a slot's queries, and the transpose of that.

    Then one over each query's number of answers, and one over the root of each entity's queries.
    """
    query, entity = graph.queries_of(slot)
    sizes = np.bincount(query)
    shape = len(sizes), len(graph.entities)
    queries = _matrix(np.ones(len(query)), query, entity, shape)
    rarity = np.maximum(np.bincount(entity, minlength=shape[1]), 1) ** -0.5
    return queries, queries.T.tocsr(), 1 / sizes, rarity


def _matrix(
    values: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> Any:
    from scipy import sparse  # slow to import

    return sparse.csr_array((values, (rows, columns)), shape)
