"""What the facts say about a pair of entities."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from ..kernels.additive import count_two_hops
from ..store import Facts, expand_ranges, offsets


class Context:
    """The links of a graph, sorted by their two ends. A link has the slot of the end it leaves.

    So `father(ann, bob)` is a link from ann in father's first slot, and one from bob in its
    second. A wider fact links each of its arguments to each other one.
    """

    def __init__(self, facts: Facts) -> None:
        graph, self.facts, self.size = facts.graph, facts, len(facts.entities)
        self.pointers = graph.group_links[graph.entity_groups]
        self.source = np.repeat(np.arange(self.size), np.diff(self.pointers))
        keys = self.source * self.size + graph.link_entity
        order = np.argsort(keys, kind="stable")
        self.keys, self.target = keys[order], graph.link_entity[order]
        self.slot = np.repeat(graph.group_slot, np.diff(graph.group_links))[order]

    def slots_between(self, heads: np.ndarray, tails: np.ndarray) -> sparse.csr_array:
        """For each pair, a one in the slot of each link from its head to its tail."""
        keys = heads.astype(np.int64) * self.size + tails
        start, stop = self.keys.searchsorted(keys), self.keys.searchsorted(keys, side="right")
        slots = self.slot[expand_ranges(start, stop)[1]]
        arrays = np.ones(len(slots), np.float32), slots, offsets(stop - start)
        return sparse.csr_array(arrays, shape=(len(keys), self.facts.schema.slots))

    def two_hops(
        self, heads: np.ndarray, tails: np.ndarray, column: np.ndarray
    ) -> Iterator[sparse.csr_array]:
        """Path counts for consecutive runs of the pairs; see `count_two_hops`."""
        width = int(column.max(initial=-1)) + 1
        for arrays in count_two_hops((self.pointers, self.target, self.slot), heads, tails, column):
            yield sparse.csr_array(arrays, shape=(len(arrays[2]) - 1, width))

    def pairs(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """The heads and the tails of a relation of two arguments, sorted."""
        forward = self.slot == self.facts.schema.first_slot[relation]
        return self.source[forward], self.target[forward]

    def near(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All (index into `entities`, entity) that at most two facts join."""
        return (self._step[entities] @ self._step).nonzero()

    @cached_property
    def _step(self) -> sparse.csr_array:
        arrays = np.ones(len(self.target), bool), self.target, self.pointers
        links = sparse.csr_array(arrays, shape=(self.size, self.size), copy=True)
        links.sum_duplicates()
        return links + sparse.eye_array(self.size, dtype=bool, format="csr")
