"""Holding facts out."""

import numpy as np

from ._store import Facts


def hold_out(
    facts: Facts, eligible: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A mask of up to `count` of the facts with the ids `eligible`, drawn at random.

    Every entity and every relation keeps at least one fact outside the mask.
    """
    degree, uses = facts.degree.copy(), np.bincount(facts.relation)
    held = np.zeros(len(facts), bool)
    for fact in rng.choice(eligible, min(len(eligible), 20 * count), replace=False):
        entities = facts.arguments[facts.pointers[fact] : facts.pointers[fact + 1]]
        np.subtract.at(degree, entities, 1)
        if degree[entities].min() > 0 and uses[facts.relation[fact]] > 1:
            uses[facts.relation[fact]] -= 1
            held[fact] = True
            count -= 1
            if not count:
                break
        else:
            np.add.at(degree, entities, 1)
    return held
