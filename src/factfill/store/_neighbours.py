"""A hypergraph seen as a plain graph: two entities are neighbours if they share a fact."""

import numpy as np

from ._index import Graph, Lookup
from ._ranges import Lists, offsets


class Neighbours:
    """Sorted adjacency lists. `links[k]` counts the links behind `lists.values[k]`."""

    def __init__(self, graph: Graph, arguments: np.ndarray) -> None:
        self.entities = len(graph.entity_groups) - 1
        per_entity = np.diff(graph.group_links[graph.entity_groups])
        source = np.repeat(np.arange(self.entities), per_entity)
        keys = self._key(source, graph.link_entity)
        self._keys, self.links = np.unique(keys[source != graph.link_entity], return_counts=True)
        owner, other = np.divmod(self._keys, self.entities)
        pointers = offsets(np.bincount(owner, minlength=self.entities))
        self.lists = Lists(pointers[:-1], pointers[1:], other.astype(np.int32))
        self.degree = self.lists.sizes
        self._graph, self._arguments = graph, arguments
        self._by_ends: Lookup | None = None

    def _key(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first.astype(np.int64) * self.entities + second

    def count(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The number of links between each pair."""
        if not len(self._keys):
            return np.zeros(len(first), np.int64)
        keys = self._key(first, second)
        at = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.where(self._keys[at] == keys, self.links[at], 0)

    def facts_spanning(self, lowest: np.ndarray, highest: np.ndarray) -> Lists:
        """The facts whose lowest-numbered and highest-numbered entities are these."""
        if self._by_ends is None:
            starts = self._graph.fact_incidences[:-1]
            ends = (pick.reduceat(self._arguments, starts) for pick in (np.minimum, np.maximum))
            self._by_ends = Lookup(self._key(*ends), np.arange(len(starts)))
        return self._by_ends[self._key(lowest, highest)]
