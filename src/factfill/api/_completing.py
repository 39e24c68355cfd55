"""The verbs of a model that was fitted to incomplete facts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from ..io import format_query
from ..kernels import number_rows
from ..models import (
    AnswerProbabilities,
    BlendRanker,
    Constraints,
    Ranker,
    Scorer,
    answer,
    capped,
    log_odds,
    sigmoid,
    top_answers,
)
from ..printing import printable
from ..progress import counted, log, progress
from ..store import ABSENT, Claims, EncodedQueries, Facts
from ._sharding import RunShards

_SHARD = 2048
"""Queries."""
_SPARE = 12
"""Answers that are ranked beyond those wanted, to take the place of any that are not listed."""
_LEAST_ODD = 0.1
"""An answer of the wrong kind, or a self-loop, is worth listing only if it is still this likely."""


@dataclass(frozen=True)
class Completing:
    scorer: Scorer
    targets: Sequence[str]
    constraints: Constraints
    missing_per_fact: float  # how many facts the odds take to be missing, for each given one

    @property
    def ranker(self) -> Ranker:
        return self.scorer.ranker

    @property
    def facts(self) -> Facts:
        return self.ranker.facts

    def build_indexes(self) -> None:
        _ = self.facts.graph
        claims = self.facts.claims(np.zeros(1, int))
        self.facts.find(claims)
        self.facts.answers(claims.queries(self.facts.schema)[1])

    def answers(
        self, queries: EncodedQueries, top: int, allowed: np.ndarray | None, run_shards: RunShards
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of each query's best answers, best first. There may be more than `top`.

        Each has the arrays query, entity, log-softmax, probability and probability if missing.
        """
        self._check_known(queries.arguments)
        self.ranker.check_affordable(len(queries.slot))
        self.warn_of_kinds(Claims(self.facts.schema.slot_relation[queries.slot], queries.arguments))
        order = np.argsort(queries.slot, kind="stable")
        shards = np.split(order, range(_SHARD, len(order), _SHARD))
        results = run_shards(
            "best_answers", ((queries.take(each), top, allowed) for each in shards)
        )
        with progress("Ranking", len(order)) as bar:
            for shard, (query, *rest) in zip(shards, results, strict=True):
                yield shard[query], *rest
                bar.update(len(shard))

    def best_answers(
        self, queries: EncodedQueries, top: int, allowed: np.ndarray | None
    ) -> list[np.ndarray]:
        parts = []
        for batch, logits in answer(self.scorer.constrained, queries):
            query, entity, logit = top_answers(logits, top + _SPARE, allowed)
            chances = self.scorer.answers(queries.take(batch), logits, query, logit)
            parts.append((batch[query], entity, *chances))
        query, entity, *figures = map(np.concatenate, zip(*parts, strict=True))
        *probabilities, possible = self.probabilities(
            queries.take(query), entity, AnswerProbabilities(*figures)
        )
        listed = possible | (allowed is not None)  # whoever names a candidate wants to see it
        return [each[listed] for each in (query, entity, figures[0], *probabilities)]

    def probabilities(
        self,
        queries: EncodedQueries,
        entity: np.ndarray,
        chances: AnswerProbabilities,
        listed: float = 1.0,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one answer to each query: `probability`, `probability_if_missing`, and a mask.

        The mask is of those that the relation allows, or may. `listed` is as for
        `AnswerProbabilities.if_missing`.
        """
        schema, given = self.facts.schema, self.facts.answers(queries).sizes
        ceilings = self.constraints.ceilings(queries.answered(schema, entity))
        own = np.arange(len(entity)), schema.slot_position[queries.slot]
        room = ceilings.answers[own]
        ceilings.answers[own] = 1  # to suppose that an answer is missing is to suppose room for it
        if_missing = np.minimum(chances.if_missing(listed), ceilings.lowest)
        further = np.minimum(chances.further * room, if_missing)
        odd = np.minimum(ceilings.self_loop[own], ceilings.kind[own]) < 1
        possible = ~odd | (if_missing >= _LEAST_ODD)
        return np.where(given > 0, further, if_missing), if_missing, possible

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        self._check_known(claims.arguments)
        score = self.log_odds(claims)
        return score, sigmoid(score)

    def log_odds(self, claims: Claims) -> np.ndarray:
        return capped(self.scorer.score(claims), self.constraints.ceilings(claims).lowest)

    def warn_of_kinds(self, claims: Claims) -> None:
        """Tell the user if a query or a claim puts an entity where its kind never stands."""
        claim, position = (self.constraints.ceilings(claims).kind < 1).nonzero()
        if len(claim):
            relation, arguments = claims.take(claim[0])
            entities = arguments[: self.facts.schema.arities[relation]].tolist()
            names = [None if each == ABSENT else self.facts.entities[each] for each in entities]
            others = len(np.unique(claim)) - 1
            text = format_query(self.facts.schema.names[relation], names)
            log.warning(
                f"In {printable(text, one_line=True)}, {names[position[0]]!r} stands where nothing "
                "of its kind ever does, so no probability is high. Are the arguments in the right "
                "order?" + f" The same holds for {counted(others, 'other')}." * (others > 0)
            )

    def _check_known(self, entities: np.ndarray) -> None:
        if isinstance(self.ranker, BlendRanker):
            self.ranker.check_known(entities)

    def infer(
        self, targets: Sequence[int], least: float, run_shards: RunShards
    ) -> Iterator[tuple[Claims, np.ndarray]]:
        """The missing facts of each relation in turn, most probable first."""
        sizes = np.bincount(self.facts.relation, minlength=len(self.facts.schema.names))[targets]
        arity = self.facts.schema.arity[targets]
        most = np.where(arity == 2, len(self.facts.entities), np.where(arity > 2, sizes * arity, 1))
        self.ranker.check_affordable(int(most.sum()))

        def shards() -> Iterator[tuple[EncodedQueries, float]]:
            for queries in map(self._open_questions, targets):
                for first in range(0, len(queries.slot), _SHARD):
                    yield queries.take(slice(first, first + _SHARD)), least

        def counted_on(bar: Any) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for asked, *found in run_shards("likely", shards()):
                bar.update(asked)
                yield tuple(found)

        with progress("Inferring", int(most.sum())) as bar:
            for target, parts in groupby(counted_on(bar), key=itemgetter(0)):
                rows, probability = map(np.concatenate, list(zip(*parts, strict=True))[1:])
                # A wide fact may be found from several of its queries.
                rows, first = np.unique(rows, axis=0, return_index=True)
                order = np.argsort(-probability[first], kind="stable")
                yield (
                    Claims(np.full(len(rows), target, np.int32), rows[order]),
                    probability[first[order]],
                )

    def likely(
        self, queries: EncodedQueries, least: float
    ) -> tuple[int, int, np.ndarray, np.ndarray]:
        """For queries of one relation: their number, it, its likely tuples, and their chances."""
        relation = int(self.facts.schema.slot_relation[queries.slot[0]])
        rows = number_rows(np.concatenate(list(self._candidates(queries, least))))[0]
        probability = sigmoid(self.log_odds(Claims(np.full(len(rows), relation, np.int32), rows)))
        return (
            len(queries.slot),
            relation,
            rows[probability >= least],
            probability[probability >= least],
        )

    def _open_questions(self, target: int) -> EncodedQueries:
        """One query per entity for pairs. Wider facts are sought one argument from given ones."""
        facts, schema = self.facts, self.facts.schema
        if schema.arities[target] == 2:
            arguments = np.full((len(facts.entities), schema.max_arity), ABSENT, np.int32)
            arguments[:, 0] = np.arange(len(arguments))
            return EncodedQueries(np.full(len(arguments), schema.first_slot[target] + 1), arguments)
        _, (slot, arguments) = facts.claims(np.flatnonzero(facts.relation == target)).queries(
            schema
        )
        arguments[np.arange(len(slot)), schema.slot_position[slot]] = ABSENT
        rows = number_rows(np.column_stack([slot, arguments]))[0]
        return EncodedQueries(rows[:, 0], rows[:, 1:])

    def _candidates(self, queries: EncodedQueries, least: float) -> Iterator[np.ndarray]:
        """The tuples whose score in this one direction leaves room for the probability `least`."""
        schema, needed = self.facts.schema, log_odds(least)
        for batch, logits in answer(self.scorer.constrained, queries):
            asked = queries.take(batch)
            query, entity = logits.reaching(self.scorer.least_logit(asked, logits, needed))
            yield asked.take(query).answered(schema, entity).arguments
