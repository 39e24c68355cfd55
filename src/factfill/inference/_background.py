"""The logits that many queries share, with their sums and their order kept."""

import math
from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..store import stable_sort
from ._cache import Cache

_LEAST_KEPT = 1 << 22
"""The logits that a background keeps of those derived from it: 16 MB, or five times its own."""


class Background:
    """The logit of each entity for one slot, where no path reaches it. Its sums are kept."""

    def __init__(self, logit: np.ndarray) -> None:
        self.logit = logit
        self._derived = Cache[tuple[Background, Any]](max(_LEAST_KEPT, 5 * len(logit)), _length)

    def derived(
        self, key: Hashable, make: Callable[[], "Background"], owner: Any = None
    ) -> "Background":
        """One that is made from this one. If the key has an `id`, `owner` keeps that alive."""
        return self._derived.get(key, lambda: (make(), owner))[0]

    def without(self, entities: np.ndarray) -> "Background":
        other = Background(self.logit.copy())
        other.logit[entities], other.mean = -np.inf, self.mean
        return other

    def reaching(self, level: Any) -> Any:
        """How many logits are at least each level."""
        return len(self.logit) - self.ascending.searchsorted(level)

    @cached_property
    def mean(self) -> float:
        return float(self.logit.mean(dtype=np.float64))

    @cached_property
    def ascending(self) -> np.ndarray:
        return np.sort(self.logit)

    @cached_property
    def best_first(self) -> np.ndarray:
        return stable_sort(_descending(self.logit))[1].astype(np.int32)

    @cached_property
    def log_totals(self) -> dict[int, float]:
        return log_totals(self.logit.astype(float))


def _length(entry: tuple[Background, Any]) -> int:
    return len(entry[0].logit)


def _descending(logit: np.ndarray) -> np.ndarray:
    """Integers that rise as the logits fall. Those sort much faster."""
    bits = (logit + np.float32(0)).view(np.uint32)  # adding zero turns -0.0 into 0.0
    return np.where(bits >> 31, bits, ~bits & 0x7FFFFFFF)


def log_totals(logit: np.ndarray) -> dict[int, float]:
    """For the powers 1 and 2, the log of the sum of exp(power * logit); -inf if all are."""
    if (highest := float(logit.max())) == -math.inf:
        return {1: highest, 2: highest}
    terms = logit - highest
    np.exp(terms, out=terms)
    plain, squares = float(terms.sum()), float(np.square(terms, out=terms).sum())
    return {1: highest + math.log(plain), 2: 2 * highest + math.log(squares)}


class SharedRow(NamedTuple):
    """The far ends of a group that is too large to follow. A query raises them all by one bonus."""

    members: np.ndarray  # ascending
    background: Background  # theirs alone
    bonus: np.float32
    group: int

    @staticmethod
    def over(whole: Background, group: int, members: np.ndarray, bonus: np.float32) -> "SharedRow":
        background = whole.derived(group, lambda: Background(whole.logit[members]))
        return SharedRow(members, background, bonus, group)

    def holds(self, entity: np.ndarray) -> np.ndarray:
        entity = entity.astype(self.members.dtype)  # or NumPy would convert all the members
        return self.members.take(self.members.searchsorted(entity), mode="clip") == entity

    def reaching(self, level: np.floating) -> int:
        ascending = self.background.ascending
        return len(ascending) - bisect_left(ascending, level, key=lambda x: x + self.bonus)

    def best(self, count: int) -> np.ndarray:
        return self.members[self.background.best_first[:count]]
