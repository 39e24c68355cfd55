"""The counts of a training graph, for graphs that have too few facts of a relation to count."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...files import under

PAIR_FEATURES, OWN_FEATURES = 18, 8
MOST_SLOTS = 1000  # each asked slot counts and encodes all, which beyond this takes too long
_PREFIX = "counts."
_ENOUGH = 32  # facts of a relation, from which a graph's own counts stand alone


class Remembered(NamedTuple):
    """Features by slot. They say nothing of any one entity."""

    facts: np.ndarray  # for each slot, of its relation
    own: np.ndarray  # [slots, OWN_FEATURES]
    asked: np.ndarray  # these three list the pairs of slots whose features are not all zero
    slot: np.ndarray
    features: np.ndarray  # [pairs, PAIR_FEATURES]

    @staticmethod
    def nothing() -> "Remembered":
        ids, rows = np.empty(0, np.int32), np.empty((0, PAIR_FEATURES), np.float16)
        return Remembered(ids, rows[:, :OWN_FEATURES], ids, ids, rows)

    @staticmethod
    def among(arrays: Mapping[str, np.ndarray]) -> "Remembered":
        """From the arrays of a part, which need not have any counts."""
        counts = under(_PREFIX, arrays)
        return Remembered(**counts) if counts else Remembered.nothing()

    def arrays(self) -> dict[str, np.ndarray]:
        """For a part, to keep beside its weights."""
        return {_PREFIX + name: array for name, array in self._asdict().items()}

    def share(self, facts_here: np.ndarray) -> np.ndarray:
        """For each slot, how far these counts stand in for those of a graph with so many facts.

        It is zero from half of the training facts on, so a fact that is hidden from the training
        graph does not come back through them.
        """
        enough = np.minimum(
            _ENOUGH, np.pad(self.facts, (0, len(facts_here) - len(self.facts))) // 2
        )
        return (np.maximum(enough - facts_here, 0) / np.maximum(enough, 1)).astype(np.float32)

    def renumbered(self, slots: np.ndarray, count: int) -> "Remembered":
        """For a schema of so many slots, in which the present ones have the numbers `slots`."""
        facts, own = np.zeros(count, np.int32), np.zeros((count, OWN_FEATURES), np.float16)
        facts[slots[: len(self.facts)]], own[slots[: len(self.own)]] = self.facts, self.own
        return Remembered(facts, own, slots[self.asked], slots[self.slot], self.features)


def weights_among(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of a part, without its counts."""
    return {name: array for name, array in arrays.items() if not name.startswith(_PREFIX)}
