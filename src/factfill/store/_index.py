"""The indexes that let a query touch only the facts near it."""

from typing import NamedTuple

import numpy as np

from ._numbering import run_starts, stable_sort
from ._ranges import Lists, expand_ranges, offsets
from ._schema import Schema


class Graph(NamedTuple):
    """Facts arranged for walking.

    An *incidence* is one argument of one fact. A *group* is all the incidences of one entity in
    one slot, such as the facts `father(ann, _)`. A *link* leads from an incidence to another
    argument of the same fact, so a triple has two links and a fact of arity r has r(r - 1).
    """

    entity_groups: np.ndarray  # CSR pointers from entities to groups
    group_slot: np.ndarray
    group_size: np.ndarray  # number of facts
    group_log_size: np.ndarray  # log(1 + size)
    group_links: np.ndarray  # CSR pointers from groups to links
    link_fact: np.ndarray
    link_entity: np.ndarray
    link_slot: np.ndarray  # the slot of link_entity in link_fact
    fact_incidences: np.ndarray  # CSR pointers from facts to incidences
    incidence_group: np.ndarray
    slot_relation: np.ndarray
    slot_arity: np.ndarray


def build_graph(
    schema: Schema, entities: int, pointers: np.ndarray, entity: np.ndarray, slot: np.ndarray
) -> Graph:
    """Index the incidences (`entity`, `slot`), which `pointers` divides into facts."""
    key, order = stable_sort(entity.astype(np.int64) * schema.slots + slot)
    starts = run_starts(key)
    first = np.flatnonzero(starts)
    group_entity, group_slot = (ids.astype(np.int32) for ids in np.divmod(key[first], schema.slots))
    size = np.diff(first, append=len(key)).astype(np.int32)
    incidence_group = np.empty(len(key), np.int32)
    incidence_group[order] = np.cumsum(starts, dtype=np.int32) - 1
    del key, starts, first

    slot_arity = schema.slot_arity
    if schema.only_pairs:
        fact, other = (order >> 1).astype(np.int32), order ^ 1
    else:
        fact = np.repeat(np.arange(len(pointers) - 1, dtype=np.int32), np.diff(pointers))[order]
        source, other = expand_ranges(pointers[fact], pointers[fact + 1] - 1)
        other += other >= order[source]  # step over the incidence that the link starts from
        fact = fact[source]
    del order
    return Graph(
        entity_groups=offsets(np.bincount(group_entity, minlength=entities)),
        group_slot=group_slot,
        group_size=size,
        group_log_size=np.log1p(size).astype(np.float32),
        group_links=offsets(size * (slot_arity[group_slot] - 1)),
        link_fact=fact,
        link_entity=entity[other],
        link_slot=slot[other],
        fact_incidences=pointers,
        incidence_group=incidence_group,
        slot_relation=schema.slot_relation,
        slot_arity=slot_arity,
    )


def find_groups(graph: Graph, entity: np.ndarray, slot: np.ndarray) -> np.ndarray:
    """The group of each entity in its slot, or ABSENT."""
    from ._bisection import locate_in_lists

    locate_in_lists(graph.group_slot, graph.entity_groups, entity, found := slot.astype(np.int64))
    return found


def hash64(key: np.ndarray) -> np.ndarray:
    """A one-to-one hash of 64-bit integers (the SplitMix64 finaliser)."""
    key = key.astype(np.uint64)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


def query_keys(schema: Schema, slot: np.ndarray, arguments: np.ndarray) -> np.ndarray:
    """One key per query, from its slot and its other arguments.

    Keys of triples cannot collide. Two different wider queries do so with probability 2^-64.
    """
    position, arity = schema.slot_position[slot], schema.slot_arity[slot]
    key = (slot.astype(np.uint64) + np.uint64(1)) << np.uint64(32)
    for column in range(arguments.shape[1]):
        bound = np.flatnonzero((position != column) & (column < arity))
        key[bound] = hash64(key[bound] + arguments[bound, column].astype(np.uint32))
    return key


class Lookup:
    """Lists of values by key. Values with equal keys keep the order they were given in."""

    def __init__(self, keys: np.ndarray, values: np.ndarray) -> None:
        self._keys, order = stable_sort(keys)
        self._values = values[order].astype(np.int32)

    def __getitem__(self, keys: np.ndarray) -> Lists:
        start, stop = self._keys.searchsorted(keys), self._keys.searchsorted(keys, side="right")
        return Lists(start, stop, self._values)
