"""Fitting the numbers that turn logits into probabilities, on held-out facts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import logsigmoid, softplus

from ..evaluation import SHORTLIST, RankedQueries
from ..inference import (
    ClaimCalibration,
    QueryCalibration,
    Ranker,
    directions,
    join_directions,
    rank_in_batches,
    share_odds,
    top_answers,
)
from ..store import ABSENT, Claims, EncodedQueries, Facts
from ._validation_split import ValidationSplit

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


class CalibrationData(NamedTuple):
    """What the four regressions of a `QueryCalibration` are fitted to. Several can be joined."""

    # A row for each of the best answers of the held-out queries.
    answer_inputs: np.ndarray
    answer_weight: np.ndarray
    right: np.ndarray  # it is the query's held-out answer
    held: np.ndarray  # it is any held-out fact
    # A row for each claim, true or drawn at random.
    seen: np.ndarray
    claim_weight: np.ndarray
    arity: np.ndarray
    # A row for each direction of those.
    direction_inputs: np.ndarray
    answered: np.ndarray  # its query has a known answer

    @staticmethod
    def of(
        ranker: Ranker, ranked: RankedQueries, split: ValidationSplit, rng: np.random.Generator
    ) -> "CalibrationData":
        held_out, schema, (_, _, query, entity, inputs) = split.held_out, split.graph.schema, ranked
        once = 1 / held_out.expected_repeats(split.graph)
        weight = once[query] / once.mean() / ranked.place  # users read the first answers most
        right = entity == held_out.queries.answers(schema)[query]
        answers = inputs, weight, right, held_out.known.contains(query, entity)
        queries, weight = _random_queries(split, split.random_queries, rng)
        query, entity, count = _sample_answers(ranker, queries, rng)
        drawn = queries.take(query).answered(schema, entity)
        true_count = len(held_out) // 2 + 1  # a pair has two queries
        claims, seen, weight = _labelled_claims(split, true_count, drawn, weight[query] * count)
        _, _, inputs, known = directions(ranker, claims)
        return CalibrationData(
            *answers, seen, weight, schema.arity[claims.relation], inputs, known > 0
        )

    def fit(self, known_share: float) -> QueryCalibration:
        """`known_share` is that of the `ValidationSplit`."""
        claim, wrong = np.arange(len(self.arity)).repeat(self.arity), ~self.right
        which, values = claim[self.answered], torch.tensor(self.direction_inputs)

        def linear(inputs: np.ndarray, *labels: Any) -> Callable[[Tensor], Tensor]:
            matrix = torch.tensor(inputs)
            return lambda slopes: negative_log_likelihood(matrix @ slopes, *labels)

        def joined(slopes: Tensor) -> Tensor:
            logit = join_directions(values @ slopes, claim, torch)
            return negative_log_likelihood(logit, self.seen, self.claim_weight, known_share)

        own = linear(share_odds(self.answer_inputs[:, 0]), self.right, self.answer_weight)
        other = linear(
            self.answer_inputs[wrong], self.held[wrong], self.answer_weight[wrong], known_share
        )
        further = linear(
            self.direction_inputs[self.answered],
            self.seen[which],
            self.claim_weight[which],
            known_share,
        )
        losses = {
            own: [1.0, 0.0],
            other: _OTHER_SLOPES,
            joined: _CLAIM_SLOPES,
            further: _CLAIM_SLOPES,
        }
        return QueryCalibration(*map(fit_map, losses, losses.values())).shifted(_shift(known_share))  # type: ignore[arg-type]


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
    return regress(score(claims), seen, weight, split.known_share).shifted(
        _shift(split.known_share)
    )


def _shift(known_share: float) -> float:
    """The change in an unlisted claim's log-odds once the held-out facts are no longer missing."""
    return float(np.log(1 - known_share))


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
        query, entity, logit = top_answers(logits, SHORTLIST)
        chance = np.clip(1.5 * np.exp(logit - logits.log_normaliser()[query]), 0.5 / SHORTLIST, 1)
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
