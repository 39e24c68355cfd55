"""Fitting the numbers that turn logits into probabilities, on held-out facts."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from ..evaluation import HeldOut
from ..inference import (
    ClaimCalibration,
    Logits,
    QueryCalibration,
    QueryFeatures,
    Ranker,
    directions,
    join_directions,
    rank_in_batches,
    share_odds,
    top_answers,
)
from ..store import ABSENT, Claims, EncodedQueries, Facts

CLAIMS_PER_PROBE = 2
_SHORTLIST = 24
_CLAIM_SLOPES = [1.0, 0.5, 0.0, 0.0, 0.5, 0.0, -1.0]
_OTHER_SLOPES = [1.0, 0.5, 0.0, 0.0, 0.0, 1.0, -2.0]
"""Where the slopes of `QueryCalibration` start, and stay if there is little to go on."""
_LEAST_SLOPE = 0.05


class Missing(NamedTuple):
    """How many true facts the graph that is calibrated on lacks."""

    held: int  # those that are known, having been held out
    unknown: float
    returned: bool  # whether the held-out facts came out of those that `fit` was given

    @property
    def known_share(self) -> float:
        return self.held / (self.held + self.unknown)

    @property
    def shift(self) -> float:
        """What the return of the held-out facts adds to the log-odds of an unlisted claim."""
        return float(np.log(1 - self.known_share))


def fit_map(
    loss: Callable[[Tensor], Tensor], start: Sequence[float], positive: int = 1, steps: int = 80
) -> list[float]:
    """Minimise `loss` with a unit-variance prior around `start`. The first stay positive."""
    centre = torch.tensor(start, dtype=torch.float64)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        line = torch.tensor(point, requires_grad=True)
        value = loss(line) + (line - centre).square().sum() / 2
        return value.item(), torch.autograd.grad(value, line)[0].numpy()

    bounds = [(_LEAST_SLOPE if i < positive else None, None) for i in range(len(start))]
    options = {"ftol": 1e-7, "maxiter": steps}
    return minimize(objective, start, jac=True, bounds=bounds, options=options).x.tolist()


def negative_log_likelihood(
    odds: Tensor, seen: np.ndarray, weight: np.ndarray, share: float = 1.0
) -> Tensor:
    """Minus the log-likelihood, where only this `share` of the true claims is `seen` to be."""
    unseen = softplus(odds) - softplus(odds + float(np.log(max(1 - share, 1e-300))))
    return torch.tensor(weight, dtype=odds.dtype) @ torch.where(
        torch.tensor(seen), -logsigmoid(odds), unseen
    )


def regress(
    logit: np.ndarray, true: np.ndarray, weight: np.ndarray, share: float = 1.0
) -> ClaimCalibration:
    values = torch.tensor(logit, dtype=torch.float64)
    return ClaimCalibration(
        *fit_map(
            lambda w: negative_log_likelihood(w[0] * values + w[1], true, weight, share), [1, 0]
        )
    )


class Answered(NamedTuple):
    """What a ranker makes of the held-out queries."""

    held_out: HeldOut
    rank: np.ndarray  # of each one's answer, filtered
    share: np.ndarray  # its log-softmax, likewise
    query: np.ndarray  # this and the rest are of the best answers, as `predict` would list them
    entity: np.ndarray
    inputs: np.ndarray

    @staticmethod
    def by(ranker: Ranker, held_out: HeldOut) -> "Answered":
        answers, parts = held_out.queries.answers(ranker.facts.schema), []
        rank, share = np.empty((2, len(held_out)))
        for batch, logits in rank_in_batches(ranker, held_out.queries, hidden=held_out.hidden):
            some, own = held_out.take(batch), answers[batch]
            rank[batch], share[batch] = rank_and_share(logits.without(some.known, own), own)
            query, entity, logit = top_answers(logits, _SHORTLIST)
            summary = QueryFeatures.of(ranker, some.queries, logits, some.hidden.sizes)
            parts.append((batch[query], entity, summary.inputs(query, logit)))
        return Answered(held_out, rank, share, *map(np.concatenate, zip(*parts, strict=True)))


def rank_and_share(logits: Logits, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return logits.ranks(answers), logits.of(answers) - np.nan_to_num(logits.log_normaliser())


def fit_query_calibration(
    ranker: Ranker,
    answered: Answered,
    targets: np.ndarray,
    true: Claims,
    missing: Missing,
    probes: int,
    rng: np.random.Generator,
) -> QueryCalibration:
    """`answered` and the first of the claims `true` sample the held-out facts.

    `targets` are the ids of the facts of the relations to predict.
    """
    own, other = _fit_answer_odds(ranker.facts, answered, missing)
    queries, weight = _probe(ranker.facts, targets, probes, rng)
    query, entity, count = _near_the_top(ranker, queries, rng)
    claims, seen, weight = _contrast(
        ranker.facts,
        true,
        len(answered.held_out) // 2 + 1,
        queries.take(query),
        entity,
        weight[query] * count,
        missing,
    )
    claim, _, inputs, answers = directions(ranker, claims)
    values, which = torch.tensor(inputs), claim[answers > 0]
    of_answered = torch.tensor(inputs[answers > 0])

    def joined(slopes: Tensor) -> Tensor:
        odds = join_directions(values @ slopes, claim, torch)
        return negative_log_likelihood(odds, seen, weight, missing.known_share)

    def alone(slopes: Tensor) -> Tensor:
        return negative_log_likelihood(
            of_answered @ slopes, seen[which], weight[which], missing.known_share
        )

    both, further = (fit_map(loss, _CLAIM_SLOPES) for loss in (joined, alone))
    return QueryCalibration(own, other, both, further).shifted(missing.shift)


def fit_claim_calibration(
    ranker: Any,
    targets: np.ndarray,
    true: Claims,
    count: int,
    missing: Missing,
    rng: np.random.Generator,
) -> ClaimCalibration:
    """From `count` true claims and three times as many others, by the ranker's `score`."""
    facts, entities = ranker.facts, len(ranker.facts.entities)
    queries, weight = _probe(facts, targets, 3 * count, rng)
    anyone = rng.integers(entities, size=len(weight))
    claims, seen, weight = _contrast(
        facts, true, count, queries, anyone, weight * entities, missing
    )
    return regress(ranker.score(claims), seen, weight, missing.known_share).shifted(missing.shift)


def _fit_answer_odds(
    facts: Facts, answered: Answered, missing: Missing
) -> tuple[list[float], list[float]]:
    """On each query's best answers. The first counts the most."""
    held_out, _, _, query, entity, inputs = answered
    answers, once = held_out.queries.answers(facts.schema), 1 / held_out.expected_repeats(facts)
    first = np.maximum.accumulate(np.arange(len(query)) * (np.diff(query, prepend=-1) != 0))
    weight = once[query] / once.mean() / (np.arange(len(query)) - first + 1)
    own, held = entity == answers[query], held_out.known.contains(query, entity)
    shares, others = torch.tensor(share_odds(inputs[:, 0])), torch.tensor(inputs[~own])
    return (
        fit_map(lambda w: negative_log_likelihood(shares @ w, own, weight), [1, 0]),
        fit_map(
            lambda w: negative_log_likelihood(
                others @ w, held[~own], weight[~own], missing.known_share
            ),
            _OTHER_SLOPES,
        ),
    )


def _probe(
    facts: Facts, targets: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[EncodedQueries, np.ndarray]:
    """Random queries, and how many tuples each of their candidates stands for.

    Uniform ones would nearly all be easy, so half take their anchors from real facts.
    """
    schema, entities = facts.schema, len(facts.entities)
    relation, arguments = facts.claims(rng.choice(targets, count))
    arity = schema.arity[relation]
    position, uniform = rng.integers(arity), rng.random(count) < 0.5
    redrawn = uniform[:, None] & (arguments != ABSENT)
    arguments[redrawn] = rng.integers(entities, size=redrawn.sum())
    arguments[np.arange(count), position] = ABSENT
    queries = EncodedQueries(schema.first_slot[relation] + position, arguments)
    by_chance = np.bincount(facts.relation)[relation] * float(entities) ** (1.0 - arity)
    # A tuple can be drawn through each of its positions, which cancels the choice of one.
    return queries, 2 * len(targets) / (facts.answers(queries).sizes + by_chance) / count


def _near_the_top(
    ranker: Ranker, queries: EncodedQueries, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """A few answers, most of them likely: (query, entity, how many answers it stands for)."""
    entities, parts = len(ranker.facts.entities), []
    for batch, logits in rank_in_batches(ranker, queries):
        query, entity, logit = top_answers(logits, _SHORTLIST)
        chance = np.clip(1.5 * np.exp(logit - logits.log_normaliser()[query]), 0.5 / _SHORTLIST, 1)
        drawn = rng.random(len(query)) < chance
        parts.append((batch[query[drawn]], entity[drawn], 1 / chance[drawn]))
        anyone = rng.integers(entities, size=len(batch))
        drawn = rng.random(len(batch)) < 0.25
        drawn[query[entity == anyone[query]]] = False
        parts.append((batch[drawn], anyone[drawn], np.full(drawn.sum(), 4.0 * entities)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _contrast(
    facts: Facts,
    true: Claims,
    count: int,
    queries: EncodedQueries,
    entity: np.ndarray,
    weight: np.ndarray,
    missing: Missing,
) -> tuple[Claims, np.ndarray, np.ndarray]:
    """The first `count` true claims, and those of the answers that are not known to be true.

    Returns them, a mask of the true ones, and weights that restore the real proportion.
    """
    others = queries.answered(facts.schema, entity)
    held = Facts.from_claims(facts.schema, facts.entities, true)
    unlisted = (facts.find(others) == ABSENT) & (held.find(others) == ABSENT)
    true = true.take(slice(count))
    count = len(true.relation)
    weight = np.append(np.ones(count), weight[unlisted] * count / missing.held)
    return Claims.joined([true, others.take(unlisted)]), np.arange(len(weight)) < count, weight
