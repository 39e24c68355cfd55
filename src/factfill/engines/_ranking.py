"""The engine of a model without labels, which ranks the facts that a graph may lack."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl

from ..evaluation import EvaluationInput, EvaluationResult, evaluate_ranker
from ..explain import Evidence, lifted_rules, ranking_evidence
from ..inference import (
    FEWEST_JUDGED,
    Rivals,
    Scorer,
    given_log_odds,
    log_odds,
    rank_in_batches,
    sigmoid,
    top_answers,
)
from ..io import format_query
from ..kernels import number_rows
from ..printing import printable
from ..progress import Progress, counted, log
from ..store import ABSENT, Claims, EncodedQueries, distinct
from ._interface import Answers, Engine
from ._screening import by_promise, while_fruitful
from ._sharding import RunShards

_SHARD = 2048  # queries: about a second's work, so that a cluster's overhead is small beside it
_FEWEST_SCREENED, _SCREENED_SHARD = 10_000, 1 << 15
"""With fewer queries for a relation, `infer` asks them all. More are screened, in shards
that are large enough to show where the missing facts are."""
_SPARE = 12
"""Answers that are ranked beyond those wanted, to take the place of any that are not listed."""


class RankingEngine(Engine):
    def __init__(self, scorer: Scorer, targets: tuple[str, ...]) -> None:
        self.scorer, self.targets = scorer, targets
        self.facts = self.given = scorer.facts

    def build_indexes(self) -> None:
        claims = self.facts.claims(np.zeros(1, int))
        self.scorer.constraints.ceilings(claims)
        self.facts.find(claims)

    def answers(
        self, queries: EncodedQueries, top: int, allowed: np.ndarray | None, run_shards: RunShards
    ) -> Iterator[Answers]:
        self.scorer.ranker.check_known(queries.arguments)
        self.scorer.ranker.check_affordable(len(queries.slot))
        self._warn_of_kinds(
            Claims(self.facts.schema.slot_relation[queries.slot], queries.arguments)
        )
        order = queries.slot.argsort(kind="stable")
        shards = [order[first : first + _SHARD] for first in range(0, len(order), _SHARD)]
        jobs = ((queries.take(shard), top, allowed) for shard in shards)
        with Progress("Ranking", len(order)) as bar:
            for shard, batches in zip(shards, run_shards(RankingEngine._best, jobs), strict=True):
                yield from (found._replace(query=shard[found.query]) for found in batches)
                bar.update(len(shard))

    def _best(self, queries: EncodedQueries, top: int, allowed: np.ndarray | None) -> list[Answers]:
        batches = []
        for batch, logits in rank_in_batches(self.scorer.constrained, queries):
            query, entity, logit = top_answers(logits, top + _SPARE, allowed)
            chances = self.scorer.answers(queries.take(batch), logits, query, logit)
            query = batch[query]
            *probabilities, listed = self.scorer.probabilities(queries.take(query), entity, chances)
            listed |= allowed is not None  # whoever names a candidate wants to see it
            listed &= entity < self.facts.real_entities
            columns = query, entity, chances.score, *probabilities
            batches.append(Answers(*(column[listed] for column in columns)))
        return batches

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        self.scorer.ranker.check_known(claims.arguments)
        score = self.scorer.log_odds(claims)
        return score, sigmoid(score)

    def suspect(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        """Only a network that can hide a fact from itself can judge planted errors alike."""
        network = self.scorer.ranker.without_memory()
        if not (network and network.can_hide) or len(claims.relation) < FEWEST_JUDGED:
            return self.score(claims)
        score = given_log_odds(network, claims)
        return score, sigmoid(score)

    def rivals(self, claims: Claims) -> Rivals | None:
        return self.scorer.rivals(claims)

    def evidence(
        self, claims: Claims, score: np.ndarray, probability: np.ndarray
    ) -> Iterator[Evidence]:
        return ranking_evidence(self.scorer, claims, score)

    def rules(self, targets: Sequence[int]) -> pl.DataFrame:
        return lifted_rules(self.scorer, targets)

    def evaluate(self, test: EvaluationInput) -> EvaluationResult:
        return evaluate_ranker(self.scorer, self.targets, test)

    def warn_about(self, claims: Claims) -> None:
        self._warn_of_kinds(claims, self.facts.find(claims) != ABSENT)

    def _warn_of_kinds(self, claims: Claims, given: np.ndarray | None = None) -> None:
        """Tell the user if a query or a claim puts an entity where its kind never stands."""
        schema = self.facts.schema
        claim, directions = claims.queries(schema)
        known = False if given is None else given[claim]
        entity = directions.answers(schema)
        misplaced = self.scorer.constraints.kind_ceilings(directions.slot, entity, known) < 1
        if misplaced.any():
            first, others = misplaced.argmax(), len(distinct(claim[misplaced])) - 1
            relation = claims.relation[claim[first]]
            names = self.facts.all_names[entity[claim == claim[first]]].to_list()
            text = printable(format_query(schema.names[relation], names), one_line=True)
            log.warning(
                f"In {text}, {self.facts.entities[int(entity[first])]!r} stands where nothing of "
                "its kind ever does, so no probability is high. Are the arguments in the right "
                "order?" + f" The same holds for {counted(others, 'other')}." * (others > 0)
            )

    def infer(
        self, targets: Sequence[int], least: float, run_shards: RunShards
    ) -> Iterator[tuple[Claims, np.ndarray]]:
        """The missing facts of each relation in turn, most probable first."""
        total = sum(len(self._open_queries(target, least).slot) for target in targets)
        self.scorer.ranker.check_affordable(total)

        def shards() -> Iterator[tuple[EncodedQueries, float]]:
            for target in targets:
                queries = self._open_queries(target, least)
                size = _SCREENED_SHARD if self._screens(queries) else _SHARD
                count = -(-len(queries.slot) // size)
                yield from ((queries.take(slice(i, None, count)), least) for i in range(count))

        def counted_on(bar: Progress) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for asked, *found in run_shards(RankingEngine._likely, shards()):
                bar.update(asked)
                yield tuple(found)

        with Progress("Inferring", total) as bar:
            for target, parts in groupby(counted_on(bar), key=itemgetter(0)):
                rows, probability = map(np.concatenate, list(zip(*parts, strict=True))[1:])
                # A wide fact may be found from several of its queries.
                rows, number = number_rows(rows)
                probability = probability[np.unique(number, return_index=True)[1]]
                order = np.lexsort((*rows.T[::-1], -probability))
                yield Claims(np.full(len(rows), target, np.int32), rows[order]), probability[order]

    def _likely(
        self, queries: EncodedQueries, least: float
    ) -> tuple[int, int, np.ndarray, np.ndarray]:
        """For queries of one relation: their number, it, its likely tuples, and their chances."""
        relation = int(self.facts.schema.slot_relation[queries.slot[0]])

        def ask(which: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
            candidates = self._candidates(queries.take(which), least)
            query, rows = map(np.concatenate, zip(*candidates, strict=True))
            claims = Claims(np.full(len(rows), relation, np.int32), rows)
            probability = sigmoid(self.scorer.log_odds(claims))
            likely = probability >= least
            return query[likely], (rows[likely], probability[likely])

        if self._rough and self._screens(queries):
            found = list(while_fruitful(by_promise(self._rough, queries), ask))
        else:
            found = [ask(np.arange(len(queries.slot)))[1]]
        rows, probability = map(np.concatenate, zip(*found, strict=True))
        return len(queries.slot), relation, rows, probability

    @cached_property
    def _rough(self) -> Scorer | None:
        ranker = self.scorer.ranker.rough()
        return ranker and replace(self.scorer, ranker=ranker)

    def _screens(self, queries: EncodedQueries) -> bool:
        return len(queries.slot) >= _FEWEST_SCREENED and self._rough is not None

    def _open_queries(self, target: int, least: float) -> EncodedQueries:
        """Queries that between them reach every missing fact of at least this probability.

        Pairs are sought from the end where the constraints admit fewer entities. Wider facts are
        sought one argument from given ones.
        """
        facts, schema = self.facts, self.facts.schema
        if schema.arities[target] == 2:
            first = int(schema.first_slot[target])
            heads, tails = (self.scorer.constraints.admitted(first + i, least) for i in (0, 1))
            bound, anchors = (1, tails) if len(tails) < len(heads) else (0, heads)
            arguments = np.full((len(anchors), schema.max_arity), ABSENT, np.int32)
            arguments[:, bound] = anchors
            return EncodedQueries(np.full(len(anchors), first + 1 - bound), arguments)
        given = facts.claims(np.flatnonzero(facts.relation == target))
        slot, arguments = given.queries(schema)[1]
        arguments[np.arange(len(slot)), schema.slot_position[slot]] = ABSENT
        rows = number_rows(np.column_stack([slot, arguments]))[0]
        return EncodedQueries(rows[:, 0], rows[:, 1:])

    def _candidates(
        self, queries: EncodedQueries, least: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The tuples whose score in this one direction leaves room for the probability `least`.

        Each comes with the index of its query.
        """
        schema, needed = self.facts.schema, log_odds(least)
        for batch, logits in rank_in_batches(self.scorer.constrained, queries):
            asked = queries.take(batch)
            query, entity = logits.reaching(self.scorer.least_logit(asked, logits, needed))
            yield batch[query], asked.take(query).answered(schema, entity).arguments
