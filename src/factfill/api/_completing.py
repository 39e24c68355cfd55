"""The verbs of a model that was fitted to incomplete facts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from ..errors import InputError
from ..evaluation import (
    AUC_PROTOCOLS,
    RANKING,
    HeldOut,
    Ranked,
    auc_pr,
    calibration_error,
    ranking_metrics,
    reliability,
)
from ..facts import (
    ABSENT,
    Claims,
    Facts,
    Questions,
    ReadOptions,
    Source,
    format_query,
    query_keys,
    read_facts,
)
from ..kernels.relational import number_rows
from ..models import BlendRanker, Ranker, Scorer, answer, log_odds, shortlist, sigmoid
from ..progress import counted, log, progress
from ._evaluation import WORST, Evaluation
from ._sharding import Spread

_SHARD = 2048
"""Queries."""


@dataclass(frozen=True)
class Completing:
    scorer: Scorer
    targets: Sequence[str]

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
        self.facts.answers(claims.questions(self.facts.schema)[1])

    def answers(
        self, questions: Questions, top: int, allowed: np.ndarray | None, spread: Spread
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of (query, entity, log-softmax, probability), each query's best first."""
        self._check_known(questions.arguments)
        self.ranker.check_affordable(len(questions.slot))
        order = np.argsort(questions.slot, kind="stable")
        shards = np.split(order, range(_SHARD, len(order), _SHARD))
        results = spread("best_answers", ((questions.take(each), top, allowed) for each in shards))
        with progress("Ranking", len(order)) as bar:
            for shard, (query, *rest) in zip(shards, results, strict=True):
                yield shard[query], *rest
                bar.update(len(shard))

    def best_answers(
        self, questions: Questions, top: int, allowed: np.ndarray | None
    ) -> list[np.ndarray]:
        parts = []
        for batch, logits in answer(self.ranker, questions):
            query, entity, logit = shortlist(logits, top, allowed)
            figures = self.scorer.answers(questions.take(batch), logits, query, logit)
            parts.append((batch[query], entity, *figures))
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        self._check_known(claims.arguments)
        score = self.scorer.score(claims)
        return score, sigmoid(score)

    def _check_known(self, entities: np.ndarray) -> None:
        if isinstance(self.ranker, BlendRanker):
            self.ranker.check_known(entities)

    def infer(
        self, targets: Sequence[int], least: float, spread: Spread
    ) -> Iterator[tuple[Claims, np.ndarray]]:
        """The missing facts of each relation in turn, most probable first."""
        sizes = np.bincount(self.facts.relation, minlength=len(self.facts.schema.names))[targets]
        arity = self.facts.schema.arity[targets]
        most = np.where(arity == 2, len(self.facts.entities), np.where(arity > 2, sizes * arity, 1))
        self.ranker.check_affordable(int(most.sum()))

        def shards() -> Iterator[tuple[Questions, float]]:
            for questions in map(self._open_questions, targets):
                for first in range(0, len(questions.slot), _SHARD):
                    yield questions.take(slice(first, first + _SHARD)), least

        def counted_on(bar: Any) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for asked, *found in spread("likely", shards()):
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

    def likely(self, questions: Questions, least: float) -> tuple[int, int, np.ndarray, np.ndarray]:
        """For queries of one relation: their number, it, its likely tuples, and their chances."""
        relation = int(self.facts.schema.slot_relation[questions.slot[0]])
        rows = number_rows(np.concatenate(list(self._candidates(questions, least))))[0]
        probability = sigmoid(
            self.scorer.score(Claims(np.full(len(rows), relation, np.int32), rows))
        )
        return (
            len(questions.slot),
            relation,
            rows[probability >= least],
            probability[probability >= least],
        )

    def _open_questions(self, target: int) -> Questions:
        """One query per entity for pairs. Wider facts are sought one argument from given ones."""
        facts, schema = self.facts, self.facts.schema
        if schema.arities[target] == 2:
            arguments = np.full((len(facts.entities), schema.max_arity), ABSENT, np.int32)
            arguments[:, 0] = np.arange(len(arguments))
            return Questions(np.full(len(arguments), schema.first_slot[target] + 1), arguments)
        _, (slot, arguments) = facts.claims(np.flatnonzero(facts.relation == target)).questions(
            schema
        )
        arguments[np.arange(len(slot)), schema.slot_position[slot]] = ABSENT
        rows = number_rows(np.column_stack([slot, arguments]))[0]
        return Questions(rows[:, 0], rows[:, 1:])

    def _candidates(self, questions: Questions, least: float) -> Iterator[np.ndarray]:
        """The tuples whose score in this one direction leaves room for the probability `least`."""
        schema, needed = self.facts.schema, log_odds(least)
        for batch, logits in answer(self.ranker, questions):
            asked = questions.take(batch)
            query, entity = logits.reaching(self.scorer.least_logit(asked, logits, needed))
            yield asked.take(query).answered(schema, entity).arguments

    def evaluate(
        self,
        test: Source,
        known: Source,
        protocol: str | None,
        seed: int,
        reading: ReadOptions | None,
    ) -> Evaluation:
        if protocol not in (None, "ranking", *AUC_PROTOCOLS):
            raise InputError(
                f"--protocol is {protocol!r}; for this model it must be one of ranking, "
                f"{', '.join(AUC_PROTOCOLS)}."
            )
        given = read_facts(test, reading)
        seen, test = given.only(self.facts.schema.names), given.only(self.targets)
        if not len(test):
            raise InputError("The model predicts none of the relations in the test facts.")
        if len(seen) > len(test):
            count = counted(len(seen) - len(test), "test fact")
            log.warning(f"Left out {count} of relations other than the model's --target.")
        unseen = given.only(set(given.schema.names) - set(self.facts.schema.names))
        if len(unseen):
            count = counted(len(unseen), "test fact")
            log.warning(f"Counted as misses: {count} of relations that the model never saw.")
        if protocol not in AUC_PROTOCOLS:
            return self._rank(test, None if known is None else read_facts(known, reading), unseen)
        if known is not None:
            raise InputError("--known applies only to --protocol ranking.")
        test.aligned(self.facts.schema)  # refuses a relation whose arity differs
        claims = Claims.joined(self.facts.encode(each.to_frame()) for each in (test, unseen))
        area = auc_pr(self.scorer, claims, AUC_PROTOCOLS[protocol], np.random.default_rng(seed))
        queries, method = 2 * len(claims.relation), AUC_PROTOCOLS[protocol].method
        return Evaluation(protocol=protocol, queries=queries, auc_pr=area, method=method)

    def _rank(self, test: Facts, known: Facts | None, unseen: Facts) -> Evaluation:
        held_out = HeldOut.prepare(self.facts, test, known)
        if given := held_out.hidden.sizes.sum():
            log.warning(
                f"{given:,} of the queries come from test facts that are also among the facts. "
                "Each is ranked with its own fact hidden."
            )
        ranked = held_out.rank_and_predict(self.scorer)
        asked = ranked.top != ABSENT
        ranks = np.append(ranked.rank, np.full(len(unseen.arguments), np.inf))
        schema, tops = self.facts.schema, (ranked.probability[asked], ranked.right[asked])
        relation = schema.slot_relation[held_out.questions.slot]
        sizes = np.bincount(relation)
        relations = [
            {
                "relation": schema.names[r],
                "queries": int(sizes[r]),
                **ranking_metrics(ranked.rank[relation == r]),
            }
            for r in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
        ]
        result = Evaluation(
            protocol="ranking",
            queries=len(ranks),
            **ranking_metrics(ranks),
            calibration_error=calibration_error(*tops),
            unrankable=int(np.isinf(ranks).sum()),
            relations=relations,
            reliability=reliability(*tops),
            method=RANKING,
        )
        result.errors, result.mistaken = self._worst(held_out.questions, ranked)
        return result

    def _worst(self, questions: Questions, ranked: Ranked) -> tuple[list[dict[str, Any]], Claims]:
        """The surest of the wrong top answers, one for each query about known entities."""
        facts, schema = self.facts, self.facts.schema
        expected = Claims(schema.slot_relation[questions.slot], questions.arguments)
        wrong = np.flatnonzero(~ranked.right & (ranked.top != ABSENT) & expected.complete(schema))
        wrong = wrong[np.unique(query_keys(schema, *questions.take(wrong)), return_index=True)[1]]
        wrong = wrong[np.argsort(-ranked.probability[wrong], kind="stable")[:WORST]]
        errors = []
        for i, (relation, names) in zip(
            wrong.tolist(), facts.name(expected.take(wrong)).iter_rows(), strict=True
        ):
            position = schema.slot_position[questions.slot[i]]
            right, names[position] = names[position], None
            errors.append(
                {
                    "query": format_query(relation, names),
                    "top_answer": facts.entities[int(ranked.top[i])],
                    "probability": float(ranked.probability[i]),
                    "test_answer": right,
                    "its_rank": int(ranked.rank[i]),
                }
            )
        return errors, questions.take(wrong).answered(schema, ranked.top[wrong])
