"""The verbs of a model that was fitted to labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..evaluation import (
    LABELS,
    LabelCounts,
    LabelledPredictions,
    Predictions,
    calibration_error,
    entity_kinds,
    flat,
    joint_verdict,
    judge,
    mean_figure,
    reliability,
)
from ..io import ReadOptions, Source, format_query, read_labels
from ..kernels import number_rows
from ..models import FALSE, LOWEST, AnchoredRules, ClaimCalibration, RuleNetwork
from ..progress import counted, log, progress
from ..store import ABSENT, Claims, EncodedQueries, Facts, Labels, Lookup, query_keys
from ._evaluation import WORST, Evaluation
from ._sharding import RunShards, here

_LEAST_JUDGED = 0.1
_LEAST_RANKED = 1e-3
"""Less likely tuples tie for the last place in AUC-PR, as there may be too many to keep."""
_SHARD = 1 << 14
"""First arguments. SpaLoc and the NLM take the whole graph in one pass."""


@dataclass(frozen=True)
class Deriving:
    network: RuleNetwork
    facts: Facts
    odds: dict[int, ClaimCalibration]  # by target
    theories: dict[int, Any] = field(default_factory=dict)  # the rules found so far, by target
    wanted: dict[int, np.ndarray] | None = None  # by target, the only tuples that matter

    def build_indexes(self) -> None:
        _ = self.facts.graph

    def derive(
        self,
        targets: Sequence[int],
        first: np.ndarray | None,
        least: float = 0,
        run_shards: RunShards | None = None,
    ) -> Iterator[tuple[Claims, np.ndarray, np.ndarray]]:
        """Batches of (tuples, logits, probabilities), for these first arguments or for all."""
        entities = np.arange(len(self.facts.entities)) if first is None else np.unique(first)
        shards = [(targets, entities, least)]
        if isinstance(self.network, AnchoredRules):
            pieces = np.split(entities, range(_SHARD, len(entities), _SHARD))
            shards = [([target], piece, least) for target in targets for piece in pieces]
        with progress("Deriving", len(shards)) as bar:
            for batches in (run_shards or here(self))("derive_shard", shards):
                yield from batches
                bar.update()

    def derive_shard(
        self, targets: Sequence[int], first: np.ndarray, least: float
    ) -> list[tuple[Claims, np.ndarray, np.ndarray]]:
        lowest = min(self.odds[target].score_for(least) for target in targets) if least else LOWEST
        batches = []
        for claims, logit in self.network.derive(
            self.facts, targets, first, max(lowest, LOWEST), self.wanted
        ):
            probability = np.empty(len(logit))
            for target in targets:
                own = claims.relation == target
                probability[own] = self.odds[target].probability(logit[own].astype(np.float64))
            kept = probability >= least
            batches.append((claims.take(kept), logit[kept], probability[kept]))
        return batches

    def infer(
        self, targets: Sequence[int], least: float, run_shards: RunShards
    ) -> Iterator[tuple[Claims, np.ndarray]]:
        return (
            (claims, chance) for claims, _, chance in self.derive(targets, None, least, run_shards)
        )

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        distinct, back = number_rows(np.column_stack(claims))
        score = np.full(len(distinct), FALSE)
        probability = np.array([self.odds[target].rest for target in distinct[:, 0].tolist()])
        asked = Facts.from_claims(
            self.facts.schema, self.facts.entities, Claims(distinct[:, 0], distinct[:, 1:])
        )
        wanted = {r: distinct[distinct[:, 0] == r, 1:] for r in np.unique(claims.relation).tolist()}
        for found, logit, chance in replace(self, wanted=wanted).derive(
            list(wanted), distinct[:, 1]
        ):
            at = asked.find(found)
            score[at[at >= 0]], probability[at[at >= 0]] = logit[at >= 0], chance[at >= 0]
        return score[back], probability[back]

    def answers(
        self, queries: EncodedQueries, top: int, allowed: np.ndarray | None, run_shards: RunShards
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """(query, entity, score, probability) of the listed tuples, each query's best first."""
        schema = self.facts.schema
        asking = Lookup(query_keys(schema, *queries), np.arange(len(queries.slot)))
        first = None if (queries.arguments[:, 0] == ABSENT).any() else queries.arguments[:, 0]
        parts = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))]
        for claims, logit, probability in self.derive(
            np.unique(schema.slot_relation[queries.slot]).tolist(), first, 0, run_shards
        ):
            claim, holes = claims.queries(schema)
            hole, query = asking[query_keys(schema, *holes)].pairs()
            parts.append(
                (query, holes.answers(schema)[hole], logit[claim[hole]], probability[claim[hole]])
            )
        query, entity, logit, probability = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((entity, -logit))
        order = order if allowed is None else order[allowed[entity[order]]]
        chance = probability[order]
        yield query[order], entity[order], np.log(np.maximum(chance, 1e-300)), chance

    def evaluate(
        self,
        test: Source,
        known: Source,
        protocol: str | None,
        seed: int,
        reading: ReadOptions | None,
    ) -> Evaluation:
        if protocol not in (None, "labels") or known is not None:
            raise InputError(
                "A model fitted with --labels takes --protocol labels only, and no --known."
            )
        schema, given = self.facts.schema, read_labels(test, reading)
        targets = [target for target in self.odds if len(given.true.only([schema.names[target]]))]
        if not targets:
            raise InputError("The model predicts none of the relations in the test facts.")
        labels = given.only(schema.names[target] for target in targets)
        if other := len(given.true) - len(labels.true):
            log.warning(
                f"Left out {counted(other, 'test fact')} of relations that are not targets."
            )
        labels.refuse_stray_false("--test")
        outcomes, mistaken = self._outcomes(labels.within(self.facts), targets)
        kinds, rows, figures, chances, queries = entity_kinds(self.facts), [], [], [], 0
        for target in targets:
            # Entities that only the labels mention have no facts, so their true tuples are misses.
            tally = LabelCounts.of(labels, schema.names[target], self.facts, kinds)
            judged = LabelledPredictions(outcomes.take(outcomes.relation == target), tally)
            chance = self.odds[target].probability(judged.outcomes.logit.astype(np.float64))
            confusion, verdict = judged.confusion(taken := chance >= 0.5), judged.verdict(taken)
            figures.append(judged.figures(taken))
            row: dict[str, Any] = {"relation": schema.names[target], **flat(figures[-1])}
            rows.append({**row, **confusion.errors(), "verdict": verdict})
            chances.append((chance[kept := chance >= _LEAST_JUDGED], judged.outcomes.true[kept]))
            queries += confusion.true + confusion.false
        listed = [np.concatenate(each) for each in zip(*chances, strict=True)]
        result = Evaluation(
            protocol="labels",
            queries=queries,
            **flat({name: mean_figure([each[name] for each in figures]) for name in figures[0]}),
            **{name: sum(row[name] for row in rows) for name in confusion.errors()},
            verdict=joint_verdict([row["verdict"] for row in rows]),
            calibration_error=calibration_error(*listed),
            relations=rows,
            reliability=reliability(*listed),
            method=LABELS,
        )
        result.errors, result.mistaken = self._worst(mistaken)
        return result

    def _outcomes(self, labels: Labels, targets: list[int]) -> tuple[Predictions, Claims]:
        """What becomes of the labelled tuples, and some of the mistakes among them."""
        engine, parts, wrong = replace(self, wanted=labels.listed()), [], []
        first = labels.first_arguments() if len(labels.partial) == len(targets) else None
        found = np.zeros(len(labels.true), bool)
        for claims, logit, probability in engine.derive(targets, first, _LEAST_RANKED):
            parts.append(Predictions.of(labels, claims, logit))
            taken = claims.take(probability >= 0.5)
            true, false = judge(labels, taken)
            found[labels.true.find(taken.take(true))] = True
            wrong.append(taken.take(false).take(slice(WORST)))
        missed = labels.true.claims(np.flatnonzero(~found)[:WORST])
        return Predictions.joined(parts), Claims.joined([*wrong, missed])

    def _worst(self, mistaken: Claims) -> tuple[list[dict[str, Any]], Claims]:
        probability = self.score(mistaken)[1] if len(mistaken.relation) else np.empty(0)
        order = np.argsort(-np.abs(probability - 0.5), kind="stable")[:WORST]
        rows = zip(
            self.facts.name(mistaken.take(order)).iter_rows(),
            probability[order].tolist(),
            strict=True,
        )
        errors = [
            {"claim": format_query(*fact), "probability": p, "label": str(p < 0.5).lower()}
            for fact, p in rows
        ]
        return errors, mistaken.take(order)
