"""A sampled softmax normaliser, so that a step costs the same on a graph of any size."""

import numpy as np
from jaxtyping import Float32, Integer

from ..facts import Facts


class Negatives:
    """Draws entities, half uniformly and half by degree, as the busy ones have the high priors."""

    def __init__(self, facts: Facts, draws: int) -> None:
        self._facts, self._draws = facts, draws

    def draw(
        self, rng: np.random.Generator
    ) -> tuple[Integer[np.ndarray, " drawn"], Float32[np.ndarray, " drawn"]]:
        """Distinct entities, and the log of the number that each stands for.

        The weights are inverse chances of being drawn, so weighted sums are unbiased.
        """
        entities, incidences = len(self._facts.entities), self._facts.arguments
        if entities <= self._draws:
            return np.arange(entities), np.zeros(entities, np.float32)
        half = self._draws // 2
        by_degree = incidences[rng.integers(len(incidences), size=half)]
        drawn = np.union1d(rng.integers(entities, size=half), by_degree)
        share = np.minimum(self._facts.degree[drawn] / len(incidences), 1 - 1e-9)
        log_missed = half * (np.log1p(-1 / entities) + np.log1p(-share))
        return drawn, -np.log(-np.expm1(log_missed)).astype(np.float32)
