"""Negatives: the false answers and claims that true ones are compared with."""

import numpy as np

from ..store import ABSENT, Claims, Facts

_REDRAWS = 100  # ends the search for a claim whose variants are nearly all facts


class Negatives:
    """Entities for a sampled softmax, whose cost does not grow with the graph.

    Half are drawn uniformly and half by degree, since the busy ones have the high priors.
    """

    def __init__(self, facts: Facts, draws: int) -> None:
        self._facts, self._draws = facts, draws

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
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


def corrupt(
    facts: Facts, claims: Claims, rng: np.random.Generator, *, every: bool = False
) -> Claims:
    """One negative per claim, with one argument replaced at random, or `every` argument.

    It is drawn again if it is among the facts, or if it repeats the new entity.
    """
    arity, columns = facts.schema.arity[claims.relation], np.arange(claims.arguments.shape[1])
    result, todo = claims.arguments.copy(), np.arange(len(arity))
    for _ in range(_REDRAWS):
        position = rng.integers(arity[todo])[:, None]
        changed = columns < arity[todo, None] if every else columns == position
        drawn = rng.integers(facts.real_entities, size=changed.shape)
        result[todo] = rows = np.where(changed, drawn, claims.arguments[todo])
        repeats = ((rows[:, :, None] == rows[:, None, :]).sum(axis=2) > 1) & changed
        wrong = repeats.any(axis=1) | (rows == claims.arguments[todo]).all(axis=1)
        todo = todo[wrong | (facts.find(Claims(claims.relation[todo], rows)) != ABSENT)]
        if not len(todo):
            break
    return Claims(claims.relation, result)
