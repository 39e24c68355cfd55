"""A ranker together with its calibration: the probabilities of a model without labels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..store import Claims, EncodedQueries, Facts, Lists
from ._calibration import (
    AnswerProbabilities,
    ClaimCalibration,
    QueryCalibration,
    share_odds,
    sigmoid,
)
from ._constrained import ConstrainedRanker
from ._constraints import Constraints, capped
from ._dense_logits import DenseLogits
from ._directions import SOFTNESS, QueryFeatures, directions, join_directions
from ._logits import Logits
from ._ranker import Ranker
from ._suspicion import Rivals, find_rivals

_SLACK = 1.5
"""The number of missing facts varies by chance, and a softmax is not exact."""

_LEAST_UNUSUAL = 0.1
"""An answer of the wrong type, or a self-loop, is worth listing only if it is still this likely."""


@dataclass(frozen=True)
class Scorer(ABC):
    """Probabilities of answers and of claims, within what each relation allows."""

    ranker: Any  # a FittedRanker
    calibration: Any
    network_calibration: Any  # for the queries that a blend leaves to its network
    constraints: Constraints
    missing_per_fact: float  # how many facts are taken to be missing, for each given one
    adjusts_logits: bool = True  # false in format 1, which was calibrated without the constraints

    @property
    def facts(self) -> Facts:
        return self.ranker.facts

    @cached_property
    def constrained(self) -> Ranker:
        """The ranker whose logits the calibration applies to."""
        if not self.adjusts_logits:
            return self.ranker
        return ConstrainedRanker(self.ranker, self.constraints, self.calibration.unlearned)

    @abstractmethod
    def uncapped_log_odds(self, claims: Claims) -> np.ndarray:
        """A claim that is among the facts is hidden from itself."""

    @abstractmethod
    def least_logit(self, queries: EncodedQueries, logits: Logits, log_odds: float) -> np.ndarray:
        """For each query, a logit below which an answer cannot make a claim of these log-odds."""

    @abstractmethod
    def answers(
        self, queries: EncodedQueries, logits: Logits, query: np.ndarray, logit: np.ndarray
    ) -> AnswerProbabilities:
        """For answers to the queries with the indexes `query`, which have these logits."""

    def log_odds(self, claims: Claims) -> np.ndarray:
        return capped(self.uncapped_log_odds(claims), self.constraints.ceilings(claims).lowest)

    def rivals(self, claims: Claims) -> Rivals | None:
        """None if there are no claims, or if ranking all answers for each would take too long."""
        return None

    def log_odds_without(self, claims: Claims, removed: Lists) -> np.ndarray:
        """`uncapped_log_odds` of each claim, in the graph without the facts that have these ids."""
        scores = np.empty(len(claims.relation))
        for i in range(len(scores)):
            ranker = self.ranker.on(self.facts.without(removed.take([i]).pairs()[1]))
            scores[i] = replace(self, ranker=ranker).uncapped_log_odds(claims.take([i]))[0]
        return scores

    def probabilities(
        self,
        queries: EncodedQueries,
        entity: np.ndarray,
        chances: AnswerProbabilities,
        listed: float = 1.0,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one answer to each query: `probability`, `probability_if_missing`, and a mask.

        The mask is of the answers that are worth listing. For `listed`, see `if_missing`.
        """
        schema, given = self.facts.schema, self.facts.answers(queries).sizes
        ceilings = self.constraints.ceilings(queries.answered(schema, entity))
        asked = np.arange(len(entity)), schema.slot_position[queries.slot]
        room = ceilings.answers[asked]
        ceilings.answers[asked] = (
            1  # to suppose that an answer is missing is to suppose room for it
        )
        if_missing = np.minimum(chances.if_missing(listed), ceilings.lowest)
        further = np.minimum(chances.further * room, if_missing)
        unusual = np.minimum(ceilings.self_loop[asked], ceilings.kind[asked]) < 1
        worth_listing = ~unusual | (if_missing >= _LEAST_UNUSUAL)
        return np.where(given > 0, further, if_missing), if_missing, worth_listing


class QueryScorer(Scorer):
    """For a ranker whose logits mean something only within one query, as inputs to a softmax."""

    calibration: QueryCalibration

    def uncapped_log_odds(self, claims: Claims, removed: Lists | None = None) -> np.ndarray:
        claim, queries, inputs, answers = directions(self.constrained, claims, removed)
        score = join_directions(
            (inputs * self._slopes("claim", self._case(queries))).sum(axis=1), claim
        )
        most = self._room(queries, answers) * np.exp(inputs[:, 0])
        np.minimum.at(score, claim[most < 1], share_odds(np.log(most[most < 1]))[:, 0])
        return score

    def rivals(self, claims: Claims) -> Rivals | None:
        return find_rivals(self.constrained, claims) if len(claims.relation) else None

    def log_odds_without(self, claims: Claims, removed: Lists) -> np.ndarray:
        if self.ranker.can_hide:  # which spares a new graph for each claim
            return self.uncapped_log_odds(claims, removed)
        return super().log_odds_without(claims, removed)

    def least_logit(self, queries: EncodedQueries, logits: Logits, log_odds: float) -> np.ndarray:
        schema, described = self.facts.schema, QueryFeatures.of(self.ranker, queries, logits)
        slopes = self._slopes("claim", self._case(queries))
        needed = log_odds - SOFTNESS * np.log(schema.slot_arity[queries.slot])
        from_features = (described.features * slopes[:, 1:]).sum(axis=1)
        return described.normaliser + (needed - from_features) / slopes[:, 0]

    def answers(
        self, queries: EncodedQueries, logits: Logits, query: np.ndarray, logit: np.ndarray
    ) -> AnswerProbabilities:
        described = QueryFeatures.of(self.ranker, queries, logits)
        inputs, case = described.inputs(query, logit), self._case(queries)[query]
        terms = {"own": share_odds(inputs[:, 0]), "other": inputs, "further": inputs}
        own, other, further = (
            sigmoid((term * self._slopes(name, case)).sum(axis=1)) for name, term in terms.items()
        )
        room = self._room(queries, described.answers)[query]
        most = room * np.exp(inputs[:, 0])
        own = np.minimum(own, most)
        other = np.where(room == 1, 0, np.minimum(other, most))
        return AnswerProbabilities(inputs[:, 0], own, other, np.minimum(further, most))

    def _room(self, queries: EncodedQueries, answers: np.ndarray) -> np.ndarray:
        """The most answers that each query can lack, or infinity if nothing limits them.

        No answer is likelier than that number times its share of the softmax. A unary relation has
        a single query, which lacks all of the relation's missing facts.
        """
        room, schema = np.full(len(answers), np.inf), self.facts.schema
        if self.adjusts_logits:
            unary = schema.slot_arity[queries.slot] == 1
            room[unary] = _SLACK * (1 + self.missing_per_fact * answers[unary])
            room[self.constraints.takes_one_more(queries.slot, answers)] = 1
        return room

    def _case(self, queries: EncodedQueries) -> np.ndarray:
        """Which calibration each query takes: 0 the network's, 1 the blend's, 2 the base rates."""
        return np.maximum(self.ranker.blended(queries), self._unlearned[queries.slot])

    def _slopes(self, name: str, case: np.ndarray) -> np.ndarray:
        if name not in self._slope_tables:  # a calibration may fit a regression only when asked
            base_rates = QueryCalibration.unfitted(self.missing_per_fact)
            cases = self.network_calibration, self.calibration, base_rates
            self._slope_tables[name] = np.array([getattr(each, name) for each in cases])
        return self._slope_tables[name][case]

    @cached_property
    def _unlearned(self) -> np.ndarray:
        return 2 * np.isin(np.arange(self.facts.schema.slots), self.calibration.unlearned)

    @cached_property
    def _slope_tables(self) -> dict[str, np.ndarray]:
        return {}


class ClaimScorer(Scorer):
    """For a ranker that has `score(claims)`, and whose logits are those scores."""

    calibration: ClaimCalibration

    @cached_property
    def constrained(self) -> Ranker:
        """Its logits are log-odds, to which the constraints' penalties can be added."""
        ranker = _LogOddsRanker(self.ranker, self.calibration)
        return ConstrainedRanker(ranker, self.constraints) if self.adjusts_logits else ranker

    def uncapped_log_odds(self, claims: Claims) -> np.ndarray:
        return self.calibration.log_odds(self.ranker.score(claims))

    def least_logit(self, queries: EncodedQueries, logits: Logits, log_odds: float) -> np.ndarray:
        return np.full(len(logits), log_odds)

    def answers(
        self, queries: EncodedQueries, logits: Logits, query: np.ndarray, logit: np.ndarray
    ) -> AnswerProbabilities:
        share = np.minimum(logit - logits.log_normaliser()[query], 0)
        return AnswerProbabilities(share, np.exp(share), sigmoid(logit), sigmoid(logit))


class _LogOddsRanker(Ranker):
    dense = True

    def __init__(self, ranker: Ranker, calibration: ClaimCalibration) -> None:
        self.facts, self._ranker, self._calibration = ranker.facts, ranker, calibration

    def logits(self, queries: EncodedQueries, hidden: Lists) -> DenseLogits:
        logit = self._ranker.logits(queries, hidden).matrix()
        return DenseLogits.over(self._calibration.log_odds(logit))

    def check_affordable(self, queries: int) -> None:
        self._ranker.check_affordable(queries)
