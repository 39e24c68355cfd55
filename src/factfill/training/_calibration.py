"""Fitting the numbers that turn logits into probabilities, on held-out facts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from ..evaluation import HeldOut
from ..inference import (
    ClaimCalibration,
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
from ._validation_split import ValidationSplit, rank_and_log_softmax

_SHORTLIST = 24  # best answers of each query; the rest are too unlikely to matter one by one
# The prior means of the slopes of `QueryCalibration`. With few held-out facts they stay near these.
_CLAIM_SLOPES = [1.0, 0.5, 0.0, 0.0, 0.5, 0.0, -1.0]
_OTHER_SLOPES = [1.0, 0.5, 0.0, 0.0, 0.0, 1.0, -2.0]
_LEAST_SLOPE = 0.05  # above zero, so that a higher logit always gives a higher probability


def fit_map(
    loss: Callable[[Tensor], Tensor], start: Sequence[float], positive: int = 1, steps: int = 80
) -> list[float]:
    """The maximum a posteriori point: `loss` is minimised with a unit normal prior at `start`.

    The first `positive` numbers stay positive. `steps` bounds the time of a badly scaled problem.
    """
    centre = torch.tensor(start, dtype=torch.float64)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        line = torch.tensor(point, requires_grad=True)
        value = loss(line) + (line - centre).square().sum() / 2
        return value.item(), torch.autograd.grad(value, line)[0].numpy()

    bounds = [(_LEAST_SLOPE if i < positive else None, None) for i in range(len(start))]
    options = {"ftol": 1e-7, "maxiter": steps}
    return minimize(objective, start, jac=True, bounds=bounds, options=options).x.tolist()


def negative_log_likelihood(
    logit: Tensor, seen: np.ndarray, weight: np.ndarray, share: float = 1.0
) -> Tensor:
    """Weighted logistic loss, where only this `share` of the true claims is `seen` to be true."""
    unseen = softplus(logit) - softplus(logit + float(np.log(max(1 - share, 1e-300))))
    losses = torch.where(torch.tensor(seen), -logsigmoid(logit), unseen)
    return torch.tensor(weight, dtype=logit.dtype) @ losses


def regress(
    logit: np.ndarray, true: np.ndarray, weight: np.ndarray, share: float = 1.0
) -> ClaimCalibration:
    """Logistic regression of the truth on the logit (Platt scaling)."""
    values = torch.tensor(logit, dtype=torch.float64)
    loss = partial(negative_log_likelihood, seen=true, weight=weight, share=share)
    return ClaimCalibration(*fit_map(lambda w: loss(w[0] * values + w[1]), [1, 0]))


class RankedQueries(NamedTuple):
    """A ranker's results for held-out queries. The last three fields list their best answers."""

    rank: np.ndarray  # the filtered rank of each query's right answer
    log_softmax: np.ndarray  # of that answer, also filtered
    query: np.ndarray
    entity: np.ndarray
    inputs: np.ndarray  # of the calibration

    @staticmethod
    def of(ranker: Ranker, held_out: HeldOut) -> "RankedQueries":
        answers, parts = held_out.queries.answers(ranker.facts.schema), []
        results = np.empty((2, len(held_out)))
        for batch, logits in rank_in_batches(ranker, held_out.queries, hidden=held_out.hidden):
            asked, right = held_out.take(batch), answers[batch]
            results[:, batch] = rank_and_log_softmax(logits.without(asked.known, right), right)
            query, entity, logit = top_answers(logits, _SHORTLIST)
            features = QueryFeatures.of(ranker, asked.queries, logits, asked.hidden.sizes)
            parts.append((batch[query], entity, features.inputs(query, logit)))
        return RankedQueries(*results, *map(np.concatenate, zip(*parts, strict=True)))


def fit_query_calibration(
    ranker: Ranker, ranked: RankedQueries, split: ValidationSplit, rng: np.random.Generator
) -> QueryCalibration:
    """Four regressions: two on the best answers of the held-out queries, and two on claims."""
    right_slopes, other_slopes = _fit_answer_slopes(ranked, split)
    queries, weight = _random_queries(split, split.random_queries, rng)
    query, entity, count = _sample_answers(ranker, queries, rng)
    drawn = queries.take(query).answered(split.graph.schema, entity)
    true_count = len(split.held_out) // 2 + 1  # a pair has two queries
    claims, seen, weight = _labelled_claims(split, true_count, drawn, weight[query] * count)
    claim, _, inputs, answers = directions(ranker, claims)
    values, which, share = torch.tensor(inputs), claim[answers > 0], split.known_share
    answered = torch.tensor(inputs[answers > 0])  # the directions whose query has a known answer

    def joined(slopes: Tensor) -> Tensor:
        logit = join_directions(values @ slopes, claim, torch)
        return negative_log_likelihood(logit, seen, weight, share)

    def alone(slopes: Tensor) -> Tensor:
        return negative_log_likelihood(answered @ slopes, seen[which], weight[which], share)

    both, further = (fit_map(loss, _CLAIM_SLOPES) for loss in (joined, alone))
    return QueryCalibration(right_slopes, other_slopes, both, further).shifted(_shift(split))


def fit_claim_calibration(
    score: Callable[[Claims], np.ndarray],
    split: ValidationSplit,
    count: int,
    rng: np.random.Generator,
) -> ClaimCalibration:
    """From the scores of `count` held-out facts, and of three times as many random claims."""
    entities = len(split.graph.entities)
    queries, weight = _random_queries(split, 3 * count, rng)
    drawn = queries.answered(split.graph.schema, rng.integers(entities, size=len(weight)))
    claims, seen, weight = _labelled_claims(split, count, drawn, weight * entities)
    return regress(score(claims), seen, weight, split.known_share).shifted(_shift(split))


def _shift(split: ValidationSplit) -> float:
    """The change in an unlisted claim's log-odds once the held-out facts are no longer missing."""
    return float(np.log(1 - split.known_share))


def _fit_answer_slopes(ranked: RankedQueries, split: ValidationSplit) -> list[list[float]]:
    """Slopes for "it is the query's held-out answer", and for "it is another missing fact".

    An answer is weighted by its reciprocal rank, as users read the first ones most.
    """
    held_out, (_, _, query, entity, inputs) = split.held_out, ranked
    answers = held_out.queries.answers(split.graph.schema)
    once = 1 / held_out.expected_repeats(split.graph)
    first = np.maximum.accumulate(np.arange(len(query)) * (np.diff(query, prepend=-1) != 0))
    weight = once[query] / once.mean() / (np.arange(len(query)) - first + 1)
    right = entity == answers[query]
    shares, others = torch.tensor(share_odds(inputs[:, 0])), torch.tensor(inputs[~right])
    labels = held_out.known.contains(query, entity)[~right], weight[~right], split.known_share
    return [
        fit_map(lambda w: negative_log_likelihood(shares @ w, right, weight), [1, 0]),
        fit_map(lambda w: negative_log_likelihood(others @ w, *labels), _OTHER_SLOPES),
    ]


def _random_queries(
    split: ValidationSplit, count: int, rng: np.random.Generator
) -> tuple[EncodedQueries, np.ndarray]:
    """Random queries, and their importance weights: how many tuples each candidate stands for.

    Uniform ones would nearly all be easy, so half take their anchors from real facts.
    """
    facts, targets = split.graph, split.targets
    schema, entities = facts.schema, len(facts.entities)
    relation, arguments = facts.claims(rng.choice(targets, count))
    arity = schema.arity[relation]
    position, uniform = rng.integers(arity), rng.random(count) < 0.5
    redrawn = uniform[:, None] & (arguments != ABSENT)
    arguments[redrawn] = rng.integers(entities, size=redrawn.sum())
    arguments[np.arange(count), position] = ABSENT
    queries = EncodedQueries(schema.first_slot[relation] + position, arguments)
    by_chance = facts.sizes[relation] * float(entities) ** (1.0 - arity)
    # A tuple can be drawn through each of its positions, which cancels the choice of one.
    return queries, 2 * len(targets) / (facts.answers(queries).sizes + by_chance) / count


def _sample_answers(
    ranker: Ranker, queries: EncodedQueries, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """An importance sample of the answers: (query, entity, how many answers it stands for).

    Each query gives about 1.5 answers by their softmax, half of one evenly from its shortlist, and
    a quarter of one from all entities. The weights undo these rates, which affect only the noise.
    """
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


def _labelled_claims(
    split: ValidationSplit, count: int, drawn: Claims, weight: np.ndarray
) -> tuple[Claims, np.ndarray, np.ndarray]:
    """The first `count` held-out facts, and the `drawn` claims that are not known to be true.

    Returns them, a mask of the true ones, and weights that restore the real proportion.
    """
    facts, true = split.graph, split.held_claims.take(slice(count))
    held = Facts.from_claims(facts.schema, facts.entities, split.held_claims)
    unlisted = (facts.find(drawn) == ABSENT) & (held.find(drawn) == ABSENT)
    count = len(true.relation)
    weight = np.append(np.ones(count), weight[unlisted] * count / len(held))
    return Claims.joined([true, drawn.take(unlisted)]), np.arange(len(weight)) < count, weight
