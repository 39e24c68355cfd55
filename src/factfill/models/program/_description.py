"""Description lengths, in bits. The best program is the one that says the labels most briefly."""

import math
from typing import Any, NamedTuple

import numpy as np

EXACT_WEIGHT = 0.75
"""Of the bits of a program with no error. With clean labels, a rare case is worth a clause."""


class Counts(NamedTuple):
    """Of the examples: all true and false ones, and those of each that a program covers."""

    positives: float
    negatives: float
    hits: float
    false_alarms: float

    @property
    def errors(self) -> float:
        return self.positives - self.hits + self.false_alarms

    @property
    def bits(self) -> float:
        """To say which examples are true, knowing which are covered."""
        if not self.errors:
            return 0.0
        missed, rejected = self.positives - self.hits, self.negatives - self.false_alarms
        if self.hits * rejected <= missed * self.false_alarms:  # covering says nothing, or worse
            return self.bits_unaided
        return _label_bits(self.hits, self.false_alarms) + _label_bits(missed, rejected)

    def cost(self, program_bits: float) -> float:
        """The whole description: a program, and then the labels."""
        return program_bits + self.bits if self.errors else EXACT_WEIGHT * program_bits

    @property
    def bits_unaided(self) -> float:
        return _label_bits(self.positives, self.negatives)


def _label_bits(true: float, false: float) -> float:
    """The Krichevsky-Trofimov code, which needs no rate to be known beforehand."""
    nats = math.lgamma(true + false + 1) - math.lgamma(true + 0.5) - math.lgamma(false + 0.5)
    return (nats + math.log(math.pi)) / math.log(2)


class Savings:
    """The bits that a clause saves on so many examples, by the counts that it covers."""

    def __init__(self, positives: int, negatives: int) -> None:
        self.positives, self.negatives = positives, negatives
        counts = np.arange(positives + negatives + 1)
        self._log = np.log2(np.maximum(counts, 1)).astype(np.float32)
        self._weighted = (counts * self._log).astype(np.float32)

    def _entropy(self, true: np.ndarray | int, false: np.ndarray | int) -> Any:
        return self._weighted[true + false] - self._weighted[true] - self._weighted[false]

    def __call__(self, true: np.ndarray, false: np.ndarray | int) -> np.ndarray:
        """The information gain. It is negative if the covered ones are less often true."""
        rest = self._entropy(self.positives - true, self.negatives - false)
        gain = self._entropy(self.positives, self.negatives) - self._entropy(true, false) - rest
        return np.where(true * self.negatives >= false * self.positives, gain, -gain)

    def on_the_true(self, true: np.ndarray, false: np.ndarray) -> np.ndarray:
        """FOIL's gain, which counts only the true ones that are covered, and favours precision."""
        prior = self._log[self.positives] - self._log[self.positives + self.negatives]
        return true * (self._log[true] - self._log[true + false] - prior)
