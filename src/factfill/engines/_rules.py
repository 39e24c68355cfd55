"""The engine of a model with labels, which derives its targets from the other relations."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from ..evaluation import EvaluationInput, EvaluationResult, evaluate_deriver
from ..explain import Evidence, Imitator, Prover
from ..inference import CalibratedDeriver, safe_log
from ..progress import Progress
from ..store import ABSENT, Claims, EncodedQueries, Facts, Lookup, distinct, query_keys
from ._interface import Answers, Engine
from ._sharding import RunShards

_SHARD = 1 << 14  # first arguments: enough work to be worth sending to a cluster


class RuleEngine(Engine):
    takes_facts_as_incomplete = False

    def __init__(self, deriver: CalibratedDeriver, given: Facts) -> None:
        self.deriver, self.facts, self.given = deriver, deriver.facts, given
        self.targets = tuple(self.facts.schema.names[target] for target in deriver.calibrations)
        is_program = deriver.deriver.program(next(iter(deriver.calibrations))) is not None
        self._explainer = (Prover if is_program else Imitator)(deriver)

    def answers(
        self, queries: EncodedQueries, top: int, allowed: np.ndarray | None, run_shards: RunShards
    ) -> Iterator[Answers]:
        """All the derived tuples that answer a query, whatever `top` is."""
        schema, first = self.facts.schema, distinct(queries.arguments[:, 0])
        asking = Lookup(query_keys(schema, *queries), np.arange(len(queries.slot)))
        targets = distinct(schema.slot_relation[queries.slot]).tolist()
        parts = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))]
        for claims, logit, probability in self._derive(
            targets, None if first[0] == ABSENT else first, 0.0, run_shards
        ):
            claim, directions = claims.queries(schema)
            direction, query = asking[query_keys(schema, *directions)].pairs()
            entity, claim = directions.answers(schema)[direction], claim[direction]
            parts.append((query, entity, logit[claim], probability[claim]))
        query, entity, logit, probability = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((entity, -logit))
        order = order if allowed is None else order[allowed[entity[order]]]
        order = order[~self.given.answers(queries).contains(query[order], entity[order])]
        probability = probability[order]
        yield Answers(query[order], entity[order], safe_log(probability), probability, probability)

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        return self.deriver.score(claims)

    def infer(
        self, targets: Sequence[int], least: float, run_shards: RunShards
    ) -> Iterator[tuple[Claims, np.ndarray]]:
        for claims, _, probability in self._derive(targets, None, least, run_shards):
            yield claims, probability

    def evidence(
        self, claims: Claims, score: np.ndarray, probability: np.ndarray
    ) -> Iterator[Evidence]:
        return self._explainer.evidence(claims, probability)

    def rules(self, targets: Sequence[int]) -> pl.DataFrame:
        return self._explainer.rules(targets, self.given)

    def evaluate(self, test: EvaluationInput) -> EvaluationResult:
        return evaluate_deriver(self.deriver, test)

    def layer_sizes(self) -> list[tuple[int, int, int, int]] | None:
        return self.deriver.deriver.layer_sizes()

    def _derive(
        self, targets: Sequence[int], first: np.ndarray | None, least: float, run_shards: RunShards
    ) -> Iterator[tuple[Claims, np.ndarray, np.ndarray]]:
        """`CalibratedDeriver.derive` in shards, for these first arguments or for all."""
        first = np.arange(self.facts.real_entities) if first is None else first
        shards = [(targets, first, least)]
        if not self.deriver.deriver.one_pass:
            pieces = np.split(first, range(_SHARD, len(first), _SHARD))
            shards = [([target], piece, least) for target in targets for piece in pieces]
        with Progress("Deriving", len(shards)) as bar:
            for batches in run_shards(RuleEngine._derive_shard, shards):
                yield from batches
                bar.update()

    def _derive_shard(self, *shard: Any) -> list[tuple[Claims, np.ndarray, np.ndarray]]:
        return list(self.deriver.derive(*shard))
