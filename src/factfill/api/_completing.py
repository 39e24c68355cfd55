"""The verbs of a model that was fitted to incomplete facts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..evaluation import AUC_PROTOCOLS, RANKING, HeldOut, auc_pr, calibration_error, ranking_metrics
from ..facts import ABSENT, Claims, Facts, Questions, ReadOptions, Source, read_facts
from ..kernels.relational import number_rows
from ..models import BlendRanker, Ranker, Scorer, answer, log_odds, shortlist, sigmoid
from ..progress import counted, log, progress, silence

_INFER_BATCH = 4096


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

    def answers(
        self, questions: Questions, top: int, allowed: np.ndarray | None
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of (query, entity, log-softmax, probability), each query's best first."""
        self._check_known(questions.arguments)
        for batch, logits in answer(self.ranker, questions):
            query, entity, logit = shortlist(logits, top, allowed)
            yield (
                batch[query],
                entity,
                *self.scorer.answers(questions.take(batch), logits, query, logit),
            )

    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        self._check_known(claims.arguments)
        score = self.scorer.score(claims)
        return score, sigmoid(score)

    def _check_known(self, entities: np.ndarray) -> None:
        if isinstance(self.ranker, BlendRanker):
            self.ranker.check_known(entities)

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
                    probability = sigmoid(self.scorer.score(claims))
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
        area = auc_pr(self.scorer, claims, AUC_PROTOCOLS[protocol], np.random.default_rng(seed))
        queries, method = 2 * len(claims.relation), AUC_PROTOCOLS[protocol].method
        return {"protocol": protocol, "queries": queries, "auc_pr": area, "method": method}

    def _rank(self, test: Facts, known: Facts | None, unseen: Facts) -> dict[str, Any]:
        held_out = HeldOut.prepare(self.facts, test, known)
        if given := held_out.hidden.sizes.sum():
            log.warning(
                f"{given:,} of the queries come from test facts that are also among the facts. "
                "Each is ranked with its own fact hidden."
            )
        ranked = held_out.rank_and_predict(self.scorer)
        asked = ranked.top != ABSENT
        ranks = np.append(ranked.rank, np.full(len(unseen.arguments), np.inf))
        return {
            "protocol": "ranking",
            "queries": len(ranks),
            **ranking_metrics(ranks),
            "calibration_error": calibration_error(ranked.probability[asked], ranked.right[asked]),
            "unrankable": int(np.isinf(ranks).sum()),
            "method": RANKING,
        }
