"""Turning scores into probabilities, on held-out facts."""

from dataclasses import dataclass

import numpy as np

from ..evaluation import HeldOut
from ..facts import ABSENT, Claims, Questions
from ..models import Ranker, answer

_SHARPNESSES = np.geomspace(0.3, 1.8, 7)
_STRATA = np.array([0, 1, 2, 4, 8, 16, 32, 64])
"""Bounds of the ranks from each of which one false claim is drawn."""
CLAIMS_PER_PROBE = len(_STRATA)


@dataclass(frozen=True)
class ClaimOdds:
    """The log-odds that a claim which is not listed holds: `slope * score + intercept`."""

    slope: float
    intercept: float
    rest: float = 0.0  # with labels, the probability of a tuple that the network does not list

    def probability(self, score: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -(self.slope * score + self.intercept)))

    def score_for(self, probability: float) -> float:
        """The score that has this probability, less a little for rounding."""
        odds = probability / max(1 - probability, 1e-16)
        return (float(np.log(odds)) - self.intercept) / self.slope - 1e-6


def fit_sharpness(ranker: Ranker, held_out: HeldOut) -> float:
    """The factor on the logits that gives the held-out answers the highest likelihood."""
    loss = np.zeros(len(_SHARPNESSES))
    for _, logits, answers in held_out.logits(ranker):
        seen, right = answers != ABSENT, logits.of(answers)
        for i, factor in enumerate(_SHARPNESSES.tolist()):
            loss[i] += (logits.scaled(factor).log_normaliser() - factor * right)[seen].sum()
    # The loss is smooth and convex in the factor. The penalty matters only to a handful of queries.
    fine = np.geomspace(_SHARPNESSES[0], _SHARPNESSES[-1], 181)
    curve = np.polynomial.Polynomial.fit(np.log(_SHARPNESSES), loss, 5)(np.log(fine))
    return float(fine[np.argmin(curve + 4 * np.log(fine) ** 2)])


def fit_claim_odds(
    ranker: Ranker,
    targets: np.ndarray,
    true: Claims,
    missing: float,
    most_true: int,
    probes: int,
    rng: np.random.Generator,
    *,
    by_rank: bool = True,
) -> ClaimOdds:
    """Logistic regression of true against false claims, each weighted up to its real number.

    The first `most_true` of the held-out claims `true` stand for `missing` facts. A sample stands
    for all other tuples of the relations of the facts `targets`.
    """
    false, false_weight = _sample_unlisted(ranker, targets, probes, by_rank, rng)
    held = set(map(tuple, np.column_stack(true).tolist()))
    other = np.array([tuple(row) not in held for row in np.column_stack(false).tolist()], bool)
    true, false, false_weight = true.take(slice(most_true)), false.take(other), false_weight[other]
    score = np.concatenate([ranker.score(true), ranker.score(false)])
    count = len(true.relation)
    weight = np.concatenate([np.full(count, missing / max(count, 1)), false_weight])
    return regress(score, np.arange(len(score)) < count, weight * max(count, 1) / missing, 0.7)


def _sample_unlisted(
    ranker: Ranker, targets: np.ndarray, probes: int, by_rank: bool, rng: np.random.Generator
) -> tuple[Claims, np.ndarray]:
    """Tuples that are not facts, and how many each stands for.

    Uniform tuples would all be easy. So half of the probing queries take their anchors from real
    facts, and if ranking is affordable, most answers are drawn `by_rank` from near the top.
    """
    facts, schema, entities = ranker.facts, ranker.facts.schema, len(ranker.facts.entities)
    relation, arguments = facts.claims(rng.choice(targets, probes))
    arity = schema.arity[relation]
    position, rows = rng.integers(arity), np.arange(probes)
    redrawn = (rng.random((probes, 1)) < 0.5) & (arguments != ABSENT)
    arguments[redrawn] = rng.integers(entities, size=redrawn.sum())
    arguments[rows, position] = ABSENT
    questions = Questions(schema.first_slot[relation] + position, arguments)
    given = facts.answers(questions).sizes
    uniform = np.bincount(facts.relation)[relation] * float(entities) ** (1.0 - arity)
    # A tuple can be drawn through each of its positions, which cancels the choice of one.
    query_weight = 2 * len(targets) / (given + uniform) / probes

    drawn: list[tuple[int, int, int]] = []
    for batch, logits in answer(ranker, questions) if by_rank else ():
        for query, (best, _) in zip(batch, logits.best(int(_STRATA[-1])), strict=True):
            bounds = np.unique(np.minimum(_STRATA, len(best)))
            picks = best[rng.integers(bounds[:-1], bounds[1:])]
            drawn += zip([query] * len(picks), picks, np.diff(bounds), strict=True)
            if (anyone := int(rng.integers(entities))) not in best:
                drawn.append((query, anyone, entities))
    if not by_rank:
        drawn += zip(rows, rng.integers(entities, size=probes), [entities] * probes, strict=True)
    source, entity, weight = np.array(drawn, np.int64).reshape(-1, 3).T
    claims = Claims(relation[source], arguments[source])
    claims.arguments[np.arange(len(source)), position[source]] = entity
    unlisted = facts.find(claims) == ABSENT
    return claims.take(unlisted), (query_weight[source] * weight)[unlisted]


def regress(score: np.ndarray, true: np.ndarray, weight: np.ndarray, slope: float) -> ClaimOdds:
    """Weighted logistic regression, with a unit-variance prior around `slope` and no intercept."""
    from scipy.optimize import minimize  # slow to import, and only fitting needs it

    start, sign = np.array([slope, 0.0]), np.where(true, 1, -1)

    def objective(line: np.ndarray) -> tuple[float, np.ndarray]:
        margin = sign * (line[0] * score + line[1])
        pull = -weight * sign * np.exp(-np.logaddexp(0, margin))
        value = weight @ np.logaddexp(0, -margin) + 0.5 * np.sum((line - start) ** 2)
        return value, np.array([pull @ score, pull.sum()]) + line - start

    result = minimize(objective, start, jac=True, bounds=[(0.05, None), (None, None)])
    return ClaimOdds(*result.x.tolist())
