"""How many more answers a query is likely to have, given how many it has."""

from collections.abc import Callable

import numpy as np

from ._numbering import indexes_by_key
from ._schema import Schema

_PRIOR_QUERIES = 2  # added to each count, so that a rare number of answers gives no wild ratio


class GoodTuring:
    """The Good-Turing estimate, for each slot of one graph.

    If a share s of the facts is missing at random, a query with k answers lacks about
    `s / (1 - s) * (k + 1) * n[k + 1] / n[k]` more, where n[k] queries of its slot have k. So
    whoever has a father lacks no other.
    """

    def __init__(
        self, schema: Schema, entities: int, queries_of: Callable[[int], tuple[np.ndarray, ...]]
    ) -> None:
        """`queries_of` is that of `Facts`."""
        self._schema, self._entities, self._queries_of = schema, entities, queries_of
        self._queries: dict[int, np.ndarray] = {}

    def rates(
        self, slots: np.ndarray, answers: np.ndarray, hidden: np.ndarray | int = 0
    ) -> np.ndarray:
        """`(k + 1) * n[k + 1] / n[k]`, smoothed towards k + 1, for two values of k.

        The first row has it for each query's `answers`, and the second for one more. `hidden` is 1
        for a query that has one more in the graph, and is counted without it.
        """
        k = answers + np.arange(3)[:, None]
        counts = np.empty(k.shape)
        for slot, which in indexes_by_key(slots):
            counts[:, which] = self._of_slot(slot)[k[:, which]] + _PRIOR_QUERIES
        counts[0] += hidden
        counts[1] -= hidden
        return k[1:] * counts[1:] / counts[:-1]

    def _of_slot(self, slot: int) -> np.ndarray:
        if slot not in self._queries:
            schema = self._schema
            relation = schema.slot_relation[slot]
            sizes = np.bincount(self._queries_of(slot)[0])
            queries = np.append(np.bincount(sizes, minlength=1), [0, 0]).astype(float)
            # Of the countless empty queries of a wide relation, only those near a fact are asked.
            queries[0] = max(self._entities - len(sizes), len(sizes) * (schema.arity[relation] > 2))
            self._queries[slot] = queries
        return self._queries[slot]
