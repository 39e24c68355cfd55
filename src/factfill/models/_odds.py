"""From logits to probabilities. `training` fits the few numbers here to held-out facts.

A query's *traits* are what its logits and the graph say about whether, and how often, it lacks
an answer. The log-odds that one direction gives a claim are linear in those traits and in the
answer's log-softmax.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..kernels import number_rows
from ..store import ABSENT, Claims, EncodedQueries, Lists, Schema
from ._constrained import ConstrainedRanker
from ._constraints import Constraints
from ._dense_logits import Logits
from ._ranker import Ranker, answer

QUERY_FEATURES = 6
SOFTNESS = 4.0
"""The directions of a claim are joined by a soft minimum, so that any one of them can veto it."""
_LEAST_SHARE = -80.0
_SLACK = 1.5
"""The number of missing facts varies by chance, and a softmax is not exact."""


@dataclass(frozen=True)
class ClaimCalibration:
    """The log-odds that a claim holds are `slope * logit + intercept`."""

    slope: float
    intercept: float
    rest: float = 0.0  # with labels, the probability of a tuple that the network does not list

    def probability(self, logit: np.ndarray) -> np.ndarray:
        return sigmoid(self.slope * logit + self.intercept)

    def score_for(self, probability: float) -> float:
        """The logit that has this probability, less a little for rounding."""
        return (log_odds(probability) - self.intercept) / self.slope

    def shifted(self, shift: float) -> "ClaimCalibration":
        """The odds where exp(shift) times as many facts are missing."""
        return replace(self, intercept=self.intercept + shift)


@dataclass(frozen=True)
class QueryCalibration:
    """All but `own` have a slope on the log-softmax, and then one on each trait."""

    own: list[float]  # on the log-odds of the softmax: the answer is the one that was missed
    other: list[float]  # the answer is missing too
    claim: list[float]  # the claim holds, not knowing whether its query lacks anything
    further: list[float]  # likewise, from one direction alone, whose query has an answer already
    unlearned: list[int] = field(default_factory=list)  # slots in which the baseline answers

    @staticmethod
    def unfitted(missing_per_fact: float) -> "QueryCalibration":
        """The softmax divides the number of answers that, by Good-Turing, a query lacks."""
        rate = math.log(missing_per_fact)
        claim = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, rate]
        return QueryCalibration([1.0, 0.0], [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, rate], claim, claim)

    def shifted(self, shift: float) -> "QueryCalibration":
        """The odds where exp(shift) times as many facts are missing."""
        slopes = {"other": self.other, "claim": self.claim, "further": self.further}
        moved: dict[str, Any] = {name: [*x[:-1], x[-1] + shift] for name, x in slopes.items()}
        return replace(self, **moved)


class AnswerProbabilities(NamedTuple):
    """Of some answers to queries."""

    score: np.ndarray  # the log-softmax
    own: np.ndarray  # given that the query lacks an answer: the chance that this is the one
    other: np.ndarray  # given that it is not that one: the chance that it is missing too
    further: np.ndarray  # the chance that it holds, not knowing whether the query lacks any

    def if_missing(self, listed: float = 1.0) -> np.ndarray:
        """The chance that an answer is right, given that its query lacks one.

        With `listed`, it counts as right only if it is that one, or among this share of the other
        missing facts.
        """
        return self.own + (1 - self.own) * self.other * listed


def sigmoid(score: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -score))


def log_odds(probability: float) -> float:
    """Less a little for rounding."""
    return math.log(probability / max(1 - probability, 1e-16)) - 1e-6


class QueryFeatures(NamedTuple):
    """Of each query's logits."""

    normaliser: np.ndarray
    features: np.ndarray  # [queries, TRAITS]
    answers: np.ndarray  # how many it has

    @staticmethod
    def of(
        ranker: Ranker, queries: EncodedQueries, logits: Logits, hidden: Any = 0
    ) -> "QueryFeatures":
        """`hidden` counts each query's answers that are facts, and have been hidden from it."""
        facts = ranker.facts
        normaliser = logits.log_normaliser()
        anyone = np.isfinite(normaliser)  # else every entity is an answer already
        normaliser = np.where(anyone, normaliser, 0)
        lift = np.maximum(normaliser - logits.usual - math.log(len(facts.entities)), 0)
        spread = np.where(anyone, 2 * normaliser - logits.log_normaliser(2), 0)
        answers = facts.answers(queries).sizes - hidden
        good_turing = np.log(facts.good_turing.rates(queries, answers, np.equal(hidden, 1)))
        features = np.log1p(lift), spread, np.log1p(answers), *good_turing, np.ones(len(answers))
        return QueryFeatures(normaliser, np.column_stack(features), answers)

    def inputs(self, query: np.ndarray, logit: np.ndarray) -> np.ndarray:
        """For answers to these queries: the log-softmax, and then the traits."""
        share = np.clip(logit - self.normaliser[query], _LEAST_SHARE, 0)
        return np.column_stack([share, self.features[query]])


def share_odds(share: np.ndarray) -> np.ndarray:
    """The log-odds of a log-probability, and a column of ones."""
    return np.column_stack([share - np.log(1e-3 - np.expm1(share)), np.ones(len(share))])


class Directions(NamedTuple):
    """A row for each argument of each claim."""

    claim: np.ndarray
    queries: EncodedQueries
    inputs: np.ndarray  # from `QueryFeatures.inputs`
    answers: np.ndarray  # how many others the query has


def directions(ranker: Ranker, claims: Claims, removed: Lists | None = None) -> Directions:
    """A claim that is among the facts is hidden from itself, and so are its `removed` facts."""
    facts = ranker.facts
    claim, queries = claims.queries(facts.schema)
    hidden, own = Lists.at_most_one(facts.find(claims)[claim]), queries.answers(facts.schema)
    inputs, answers, freed = (
        np.empty((len(claim), 1 + QUERY_FEATURES)),
        np.empty(len(claim), int),
        None,
    )
    if removed is not None:  # a removed fact may be another answer to the same query
        query, fact = (hidden := hidden.joined(removed.take(claim))).pairs()
        asked, other = queries.take(query), facts.claims(fact)
        entity = asked._replace(arguments=other.arguments).answers(facts.schema)
        same = np.column_stack(asked.answered(facts.schema, entity)) == np.column_stack(other)
        own_query = np.flatnonzero(same.all(axis=1))
        own_query = own_query[np.argsort(entity[own_query])]
        freed = Lists.grouped(len(claim), query[own_query], entity[own_query])
    asked, first, sharers = _merged(facts.schema, queries, hidden.sizes > 0)
    hidden, freed = hidden.take(first), freed and freed.take(first)
    lost = (freed or hidden).sizes
    for batch, logits in answer(ranker, asked, hidden=hidden, freed=freed, label="Scoring"):
        summary = QueryFeatures.of(ranker, asked.take(batch), logits, lost[batch])
        query, each = sharers.take(batch).pairs()
        logit = logits.at(query, np.maximum(own[each], 0))
        inputs[each] = summary.inputs(query, np.where(own[each] == ABSENT, -np.inf, logit))
        answers[each] = summary.answers[query]
    return Directions(claim, queries, inputs, answers)


def _merged(
    schema: Schema, queries: EncodedQueries, apart: np.ndarray
) -> tuple[EncodedQueries, np.ndarray, Lists]:
    """The distinct queries, the first that each stands for, and all that it stands for.

    Those that are `apart` see a graph of their own, so they are not merged, and keep their answers.
    """
    index, arguments = np.arange(len(apart)), queries.arguments.copy()
    arguments[index[~apart], schema.slot_position[queries.slot[~apart]]] = ABSENT
    rows, number = number_rows(
        np.column_stack([queries.slot, np.where(apart, index, -1), arguments])
    )
    sharers = Lists.grouped(len(rows), number, index)
    first = sharers.values[sharers.start]
    return EncodedQueries(queries.slot[first], arguments[first]), first, sharers


def join_directions(odds: Tensor, claim: np.ndarray, claims: int) -> Tensor:
    """The soft minimum of each claim's directions."""
    index, zeros = torch.tensor(claim), odds.new_zeros(claims)
    lowest = zeros.scatter_reduce(0, index, odds.detach(), "amin", include_self=False)
    terms = ((lowest[index] - odds) / SOFTNESS).exp()
    return (
        lowest - SOFTNESS * zeros.scatter_reduce(0, index, terms, "mean", include_self=False).log()
    )


@dataclass(frozen=True)
class Calibrated:
    """A ranker with its odds: those for the network alone, and then, with parts, the blend's."""

    ranker: Ranker
    odds: list[QueryCalibration]
    missing_per_fact: float  # how many facts the odds take to be missing, for each given one
    constraints: Constraints | None  # if the odds were fitted to logits that respect them

    @cached_property
    def constrained(self) -> Ranker:
        """The ranker whose logits the odds apply to."""
        if self.constraints is None:
            return self.ranker
        return ConstrainedRanker(self.ranker, self.constraints, self.odds[-1].unlearned)

    def score(self, claims: Claims, removed: Lists | None = None) -> np.ndarray:
        """The log-odds that each claim holds, if the facts with its `removed` ids are left out."""
        claim, queries, inputs, answers = directions(self.constrained, claims, removed)
        odds = (inputs * self._slopes("claim", queries)).sum(axis=1)
        score = join_directions(torch.tensor(odds), claim, len(claims.relation)).numpy()
        most = self._room(queries, answers) * np.exp(inputs[:, 0])
        np.minimum.at(score, claim[most < 1], share_odds(np.log(most[most < 1]))[:, 0])
        return score

    def least_logit(self, queries: EncodedQueries, logits: Logits, score: float) -> np.ndarray:
        """For each query, a logit below which an answer cannot make a claim of this score."""
        schema, summary = self.ranker.facts.schema, QueryFeatures.of(self.ranker, queries, logits)
        slopes = self._slopes("claim", queries)
        needed = score - SOFTNESS * np.log(schema.arity[schema.slot_relation[queries.slot]])
        return (
            summary.normaliser + (needed - (summary.features * slopes[:, 1:]).sum(1)) / slopes[:, 0]
        )

    def answers(
        self, queries: EncodedQueries, logits: Logits, query: np.ndarray, logit: np.ndarray
    ) -> AnswerProbabilities:
        summary = QueryFeatures.of(self.ranker, queries, logits)
        inputs = summary.inputs(query, logit)
        terms = {"own": share_odds(inputs[:, 0]), "other": inputs, "further": inputs}
        own, other, further = (
            sigmoid((x * self._slopes(name, queries)[query]).sum(axis=1))
            for name, x in terms.items()
        )
        room = self._room(queries, summary.answers)[query]
        most = room * np.exp(inputs[:, 0])
        own = np.minimum(own, most)
        other = np.where(room == 1, 0, np.minimum(other, most))
        return AnswerProbabilities(inputs[:, 0], own, other, np.minimum(further, most))

    def _room(self, queries: EncodedQueries, answers: np.ndarray) -> np.ndarray:
        """The most answers that each query can lack, or infinity if nothing limits them.

        No answer is likelier than that number times its share of the softmax. A unary relation has
        a single query, which lacks all of the relation's missing facts.
        """
        room, schema = np.full(len(answers), np.inf), self.ranker.facts.schema
        if self.constraints:
            unary = schema.arity[schema.slot_relation[queries.slot]] == 1
            room[unary] = _SLACK * (1 + self.missing_per_fact * answers[unary])
            room[self.constraints.takes_one_more(queries.slot, answers)] = 1
        return room

    def _slopes(self, name: str, queries: EncodedQueries) -> np.ndarray:
        base_rates = QueryCalibration.unfitted(self.missing_per_fact)
        which = np.where(self.ranker.tied(queries), len(self.odds) - 1, 0)
        which[np.isin(queries.slot, self.odds[-1].unlearned)] = len(self.odds)
        return np.array([getattr(each, name) for each in (*self.odds, base_rates)])[which]
