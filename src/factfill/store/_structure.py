"""An order of the facts that follows from the shape of the graph, and not from any name."""

from typing import Any

import numpy as np

from ._index import hash64
from ._numbering import places_in_runs, stable_sort

_ROUNDS = 2  # an entity's hash then sees three facts far, which tells nearly all facts apart


def shuffled_by_structure(facts: Any) -> np.ndarray:
    """The ids of some `Facts`, in an order that looks random and that renaming does not change.

    It is colour refinement (the Weisfeiler-Leman test) with hashes. Facts that it cannot tell
    apart have the same surroundings, and are numbered in the order of their names. That number is
    hashed too, or they would all stand together, and a sample would have nothing else.
    """
    slots, starts, arity = facts.slots, facts.pointers[:-1], facts.schema.arity[facts.relation]
    size = facts.sizes[facts.schema.slot_relation].astype(np.int64)
    slot_hash = hash64(size << 8 | facts.schema.slot_position)[slots]
    incidence = slot_hash
    for _ in range(_ROUNDS + 1):
        entity = np.zeros(len(facts.entities), np.uint64)
        np.add.at(entity, facts.arguments, incidence)
        fact = np.add.reduceat(hash64(entity[facts.arguments] ^ slot_hash), starts)
        incidence = hash64(fact.repeat(arity) + slot_hash)
    bits = np.uint64(len(fact).bit_length())
    hashes, order = stable_sort(fact >> bits)
    numbers = places_in_runs(hashes).view(np.uint64) << (np.uint64(64) - bits)
    return order[stable_sort(hash64(hashes + numbers) >> bits)[1]]
