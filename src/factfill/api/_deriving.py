"""The verbs of a model that was fitted to labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..evaluation import LABELS, Confusion, judge
from ..facts import (
    ABSENT,
    Claims,
    Facts,
    Labels,
    Lookup,
    Questions,
    ReadOptions,
    Source,
    query_keys,
)
from ..kernels.relational import number_rows
from ..models import FALSE, LOWEST, ClaimOdds, RuleNetwork
from ..progress import counted, log


@dataclass(frozen=True)
class Deriving:
    network: RuleNetwork
    facts: Facts
    odds: dict[int, ClaimOdds]  # by target

    def _derive(
        self, targets: Sequence[int], first: np.ndarray | None, least: float = 0
    ) -> Iterator[tuple[Claims, np.ndarray, np.ndarray]]:
        """Batches of (tuples, logits, probabilities), for these first arguments or for all."""
        lowest = min(self.odds[target].score_for(least) for target in targets) if least else LOWEST
        entities = np.arange(len(self.facts.entities)) if first is None else np.unique(first)
        for claims, logit in self.network.derive(
            self.facts, targets, entities, max(lowest, LOWEST)
        ):
            probability = np.empty(len(logit))
            for target in targets:
                own = claims.relation == target
                probability[own] = self.odds[target].probability(logit[own].astype(np.float64))
            kept = probability >= least
            yield claims.take(kept), logit[kept], probability[kept]

    def infer(self, targets: Sequence[int], least: float) -> Iterator[tuple[Claims, np.ndarray]]:
        return (
            (claims, probability) for claims, _, probability in self._derive(targets, None, least)
        )

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        distinct, back = number_rows(np.column_stack(claims))
        score = np.full(len(distinct), FALSE)
        probability = np.array([self.odds[target].rest for target in distinct[:, 0].tolist()])
        asked = Facts.from_claims(
            self.facts.schema, self.facts.entities, Claims(distinct[:, 0], distinct[:, 1:])
        )
        for found, logit, chance in self._derive(
            np.unique(claims.relation).tolist(), distinct[:, 1]
        ):
            at = asked.find(found)
            score[at[at >= 0]], probability[at[at >= 0]] = logit[at >= 0], chance[at >= 0]
        return score[back], probability[back]

    def answers(
        self, questions: Questions, top: int, allowed: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """(query, entity, score, probability) of the listed tuples, each query's best first."""
        schema = self.facts.schema
        asking = Lookup(query_keys(schema, *questions), np.arange(len(questions.slot)))
        first = None if (questions.arguments[:, 0] == ABSENT).any() else questions.arguments[:, 0]
        parts = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))]
        for claims, logit, probability in self._derive(
            np.unique(schema.slot_relation[questions.slot]).tolist(), first
        ):
            claim, holes = claims.questions(schema)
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
    ) -> dict[str, Any]:
        if protocol not in (None, "labels") or known is not None:
            raise InputError(
                "A model fitted with --labels takes --protocol labels only, and no --known."
            )
        schema, given = self.facts.schema, Labels.read(test, reading)
        targets = [target for target in self.odds if len(given.true.only([schema.names[target]]))]
        if not targets:
            raise InputError("The model predicts none of the relations in the test facts.")
        labels = given.only(schema.names[target] for target in targets)
        if other := len(given.true) - len(labels.true):
            log.warning(
                f"Left out {counted(other, 'test fact')} of relations that are not targets."
            )
        inside, hits = labels.within(self.facts), np.zeros((2, len(schema.names)), np.int64)
        for claims, _ in self.infer(targets, 0.5):
            for row, mask in zip(hits, judge(inside, claims), strict=True):
                row += np.bincount(claims.relation[mask], minlength=len(row))

        # Entities that only the labels mention have no facts, so their true tuples are misses.
        entities = len(self.facts.entities) + int(
            (given.true.renumbering(self.facts)[:-1] == ABSENT).sum()
        )
        rows: list[dict[str, Any]] = []
        judged = 0
        for target in targets:
            name = schema.names[target]
            true = len(labels.true.only([name]))
            false = (
                entities ** schema.arities[target] - true
                if labels.false is None
                else len(labels.false.only([name]))
            )
            rows.append(
                {"relation": name, **Confusion(true, false, *hits[:, target].tolist()).figures()}
            )
            judged += true + false
        means = {
            key: float(np.mean([row[key] for row in rows]))
            for key in ("accuracy", "precision", "recall")
        }
        sums = {
            key: sum(row[key] for row in rows) for key in ("false_positives", "false_negatives")
        }
        return {
            "protocol": "labels",
            "queries": judged,
            **means,
            **sums,
            "relations": rows,
            "method": LABELS,
        }
