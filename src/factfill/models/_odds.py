"""From logits to probabilities. `training` fits the few numbers here to held-out facts.

A query's *traits* are what its logits and the graph say about whether, and how often, it lacks
an answer. The log-odds that one direction gives a claim are linear in those traits and in the
answer's log-softmax.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..facts import ABSENT, Claims, Lists, Questions, Schema
from ..kernels.relational import number_rows
from ._dense_logits import Logits
from ._ranker import Ranker, answer

TRAITS = 5
SOFTNESS = 4.0
"""The directions of a claim are joined by a soft minimum, so that any one of them can veto it."""
_LEAST_SHARE = -80.0


@dataclass(frozen=True)
class ClaimOdds:
    """The log-odds that a claim holds are `slope * logit + intercept`."""

    slope: float
    intercept: float
    rest: float = 0.0  # with labels, the probability of a tuple that the network does not list

    def probability(self, logit: np.ndarray) -> np.ndarray:
        return sigmoid(self.slope * logit + self.intercept)

    def score_for(self, probability: float) -> float:
        """The logit that has this probability, less a little for rounding."""
        return (log_odds(probability) - self.intercept) / self.slope


@dataclass(frozen=True)
class QueryOdds:
    """Each of `other` and `claim` is a slope on the log-softmax, and then one on each trait."""

    own: list[float]  # on the log-odds of the softmax: the answer is the one that was missed
    other: list[float]  # the answer is missing too
    claim: list[float]  # the claim holds, not knowing whether its query lacks anything


def sigmoid(score: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -score))


def log_odds(probability: float) -> float:
    """Less a little for rounding."""
    return math.log(probability / max(1 - probability, 1e-16)) - 1e-6


class Summary(NamedTuple):
    """Of each query's logits."""

    normaliser: np.ndarray
    traits: np.ndarray  # [queries, TRAITS]

    @staticmethod
    def of(ranker: Ranker, questions: Questions, logits: Logits, hidden: Any = 0) -> "Summary":
        """`hidden` counts each query's answers that are facts, and have been hidden from it."""
        facts = ranker.facts
        normaliser = logits.log_normaliser()
        anyone = np.isfinite(normaliser)  # else every entity is an answer already
        normaliser = np.where(anyone, normaliser, 0)
        lift = np.maximum(normaliser - logits.usual - math.log(len(facts.entities)), 0)
        spread = np.where(anyone, 2 * normaliser - logits.log_normaliser(2), 0)
        answers = facts.answers(questions).sizes - hidden
        crowding = np.log(facts.crowding.rate(questions, answers, np.equal(hidden, 1)))
        traits = np.log1p(lift), spread, np.log1p(answers), crowding, np.ones(len(answers))
        return Summary(normaliser, np.column_stack(traits))

    def inputs(self, query: np.ndarray, logit: np.ndarray) -> np.ndarray:
        """For answers to these queries: the log-softmax, and then the traits."""
        share = np.clip(logit - self.normaliser[query], _LEAST_SHARE, 0)
        return np.column_stack([share, self.traits[query]])


def share_odds(share: np.ndarray) -> np.ndarray:
    """The log-odds of a log-probability, and a column of ones."""
    return np.column_stack([share - np.log(1e-3 - np.expm1(share)), np.ones(len(share))])


def directions(
    ranker: Ranker, claims: Claims, removed: Lists | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each argument of each claim: the claim, its `Summary.inputs`, and whether it is tied.

    A claim that is among the facts is hidden from itself, and so are its `removed` facts.
    """
    facts = ranker.facts
    claim, questions = claims.questions(facts.schema)
    hidden, own = Lists.at_most_one(facts.find(claims)[claim]), questions.answers(facts.schema)
    inputs, freed = np.empty((len(claim), 1 + TRAITS)), None
    if removed is not None:  # a removed fact may be another answer to the same query
        query, fact = (hidden := hidden.joined(removed.take(claim))).pairs()
        asked, other = questions.take(query), facts.claims(fact)
        entity = asked._replace(arguments=other.arguments).answers(facts.schema)
        same = np.column_stack(asked.answered(facts.schema, entity)) == np.column_stack(other)
        own_query = np.flatnonzero(same.all(axis=1))
        own_query = own_query[np.argsort(entity[own_query])]
        freed = Lists.grouped(len(claim), query[own_query], entity[own_query])
    asked, first, sharers = _merged(facts.schema, questions, hidden.sizes > 0)
    hidden, freed = hidden.take(first), freed and freed.take(first)
    lost = (freed or hidden).sizes
    for batch, logits in answer(ranker, asked, hidden=hidden, freed=freed, label="Scoring"):
        summary = Summary.of(ranker, asked.take(batch), logits, lost[batch])
        query, each = sharers.take(batch).pairs()
        logit = logits.at(query, np.maximum(own[each], 0))
        inputs[each] = summary.inputs(query, np.where(own[each] == ABSENT, -np.inf, logit))
    return claim, inputs, ranker.tied(questions)


def _merged(
    schema: Schema, questions: Questions, apart: np.ndarray
) -> tuple[Questions, np.ndarray, Lists]:
    """The distinct queries, the first that each stands for, and all that it stands for.

    Those that are `apart` see a graph of their own, so they are not merged, and keep their answers.
    """
    index, arguments = np.arange(len(apart)), questions.arguments.copy()
    arguments[index[~apart], schema.slot_position[questions.slot[~apart]]] = ABSENT
    rows, number = number_rows(
        np.column_stack([questions.slot, np.where(apart, index, -1), arguments])
    )
    sharers = Lists.grouped(len(rows), number, index)
    first = sharers.values[sharers.start]
    return Questions(questions.slot[first], arguments[first]), first, sharers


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
    """A ranker with its odds: those for the network alone, and then those where parts apply."""

    ranker: Ranker
    odds: list[QueryOdds]

    def score(self, claims: Claims, removed: Lists | None = None) -> np.ndarray:
        """The log-odds that each claim holds, if the facts with its `removed` ids are left out."""
        claim, inputs, tied = directions(self.ranker, claims, removed)
        odds = torch.tensor((inputs * self._slopes("claim", tied)).sum(axis=1))
        return join_directions(odds, claim, len(claims.relation)).numpy()

    def least_logit(self, questions: Questions, logits: Logits, score: float) -> np.ndarray:
        """For each query, a logit below which an answer cannot make a claim of this score."""
        schema, summary = self.ranker.facts.schema, Summary.of(self.ranker, questions, logits)
        slopes = self._slopes("claim", self.ranker.tied(questions))
        needed = score - SOFTNESS * np.log(schema.arity[schema.slot_relation[questions.slot]])
        return (
            summary.normaliser + (needed - (summary.traits * slopes[:, 1:]).sum(1)) / slopes[:, 0]
        )

    def answers(
        self, questions: Questions, logits: Logits, query: np.ndarray, logit: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log-softmax of answers, and the chance that each is right if any is missing."""
        inputs = Summary.of(self.ranker, questions, logits).inputs(query, logit)
        tied = self.ranker.tied(questions)[query]
        own = sigmoid((share_odds(inputs[:, 0]) * self._slopes("own", tied)).sum(axis=1))
        return inputs[:, 0], either(
            own, sigmoid((inputs * self._slopes("other", tied)).sum(axis=1))
        )

    def _slopes(self, name: str, tied: np.ndarray) -> np.ndarray:
        return np.array([getattr(each, name) for each in self.odds])[np.where(tied, -1, 0)]


def either(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """An answer is right if it is the one that the query was known to lack, or another."""
    return own + (1 - own) * other
