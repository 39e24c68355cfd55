"""The verbs of a model that was fitted to incomplete facts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..evaluation import AUC_PROTOCOLS, RANKING, HeldOut, auc_pr, ranking_metrics
from ..facts import ABSENT, Claims, Facts, Questions, ReadOptions, Source, read_facts
from ..kernels.relational import number_rows
from ..models import Ranker, answer
from ..progress import counted, log, progress, silence
from ..training import ClaimOdds

_INFER_BATCH = 4096


@dataclass(frozen=True)
class Completing:
    ranker: Ranker
    targets: Sequence[str]
    odds: ClaimOdds

    @property
    def facts(self) -> Facts:
        return self.ranker.facts

    def answers(
        self, questions: Questions, top: int, allowed: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of (query, entity, log-probability), each query's best first."""
        for batch, logits in answer(self.ranker, questions):
            entities, values = zip(*logits.best(top, allowed), strict=True)
            query = np.repeat(np.arange(len(batch)), list(map(len, entities)))
            score = np.minimum(np.concatenate(values) - logits.log_normaliser()[query], 0)
            yield batch[query], np.concatenate(entities), score

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        score = self.ranker.score(claims)
        return score, self.odds.probability(score)

    def infer(self, targets: Sequence[int], least: float) -> Iterator[tuple[Claims, np.ndarray]]:
        """The missing facts of each relation in turn, most probable first."""
        sizes = [len(self._open_questions(target).slot) for target in targets]
        self.ranker.check_affordable(sum(sizes))
        with progress("Inferring", sum(sizes)) as bar:
            for target in targets:
                questions = self._open_questions(target)
                found = [questions.arguments[:0]]
                for start in range(0, len(questions.slot), _INFER_BATCH):
                    batch = questions.take(slice(start, start + _INFER_BATCH))
                    with silence():
                        found += self._candidates(batch, least)
                    bar.update(len(batch.slot))
                arguments = number_rows(np.concatenate(found))[0]
                claims = Claims(np.full(len(arguments), target, np.int32), arguments)
                with silence():
                    probability = self.score(claims)[1]
                order = np.argsort(-probability, kind="stable")[: (probability >= least).sum()]
                yield claims.take(order), probability[order]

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
        schema, needed = self.facts.schema, self.odds.score_for(least)
        for batch, logits in answer(self.ranker, questions):
            query, entity = logits.reaching(self.ranker.least_logit(logits, needed))
            slot, rows = questions.take(batch[query])
            rows[np.arange(len(slot)), schema.slot_position[slot]] = entity
            yield rows

    def evaluate(
        self,
        test: Source,
        known: Source,
        protocol: str | None,
        seed: int,
        reading: ReadOptions | None,
    ) -> dict[str, Any]:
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
        area = auc_pr(self.ranker, claims, AUC_PROTOCOLS[protocol], np.random.default_rng(seed))
        queries, method = 2 * len(claims.relation), AUC_PROTOCOLS[protocol].method
        return {"protocol": protocol, "queries": queries, "auc_pr": area, "method": method}

    def _rank(self, test: Facts, known: Facts | None, unseen: Facts) -> dict[str, Any]:
        held_out = HeldOut.prepare(self.facts, test, known)
        if given := held_out.hidden.sizes.sum():
            log.warning(
                f"{given:,} of the queries come from test facts that are also among the facts. "
                "Each is ranked with its own fact hidden."
            )
        ranks = np.append(held_out.ranks(self.ranker), np.full(len(unseen.arguments), np.inf))
        return {
            "protocol": "ranking",
            "queries": len(ranks),
            **ranking_metrics(ranks),
            "unrankable": int(np.isinf(ranks).sum()),
            "method": RANKING,
        }
