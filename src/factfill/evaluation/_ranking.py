"""Filtered ranking of held-out facts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..facts import ABSENT, Facts, Lists, Questions
from ..models import Logits, Ranker, Scorer, answer, shortlist

RANKING = (
    "Each argument of each test fact is ranked against all entities. Other known answers are "
    "filtered out, ties count against the model, and a fact that cannot be ranked counts as a "
    "miss. Calibration error is that of the top answer of predict, over ten bins."
)


def ranking_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Mean reciprocal rank and hits. A miss has an infinite rank."""
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits}


def reliability(probability: np.ndarray, right: np.ndarray) -> list[dict[str, float]]:
    """For each tenth of the range that is used: its mean probability, share right, and count."""
    which = np.minimum((probability * 10).astype(int), 9)
    masks = (which == each for each in np.unique(which))
    return [
        {
            "probability": float(probability[m].mean()),
            "right": float(right[m].mean()),
            "count": int(m.sum()),
        }
        for m in masks
    ]


def calibration_error(probability: np.ndarray, right: np.ndarray) -> float:
    """The gap between mean probability and share right, averaged over bins of equal width."""
    gaps = (
        x["count"] * abs(x["probability"] - x["right"]) for x in reliability(probability, right)
    )
    return sum(gaps) / max(1, len(right))


class Ranked(NamedTuple):
    """For each held-out query: the rank of its answer, and what `predict` would put first."""

    rank: np.ndarray
    top: np.ndarray  # ABSENT if there is no candidate
    probability: np.ndarray
    right: np.ndarray


@dataclass(frozen=True)
class HeldOut:
    """The queries that a set of test facts puts to a graph, in the graph's numbering."""

    questions: Questions
    known: Lists  # true answers that are not in the graph
    hidden: Lists  # a test fact that is also in the graph is hidden from its own queries

    @staticmethod
    def prepare(graph: Facts, test: Facts, known: Facts | None = None) -> "HeldOut":
        """Entities are matched by name. Facts of relations that the graph lacks are left out."""
        schema = graph.schema
        if known is None:
            known = test
        else:
            known = Facts.from_rows(pl.concat([_in_frame(test, graph), _in_frame(known, graph)]))
        test, known = test.aligned(schema), known.aligned(schema)

        claims = test.claims()
        claim, questions = claims.questions(schema)
        in_known = test.renumbering(known)[questions.arguments]
        others = known.answers(questions._replace(arguments=in_known))
        others = others.mapped(known.renumbering(graph))
        to_graph = test.renumbering(graph)
        given = graph.find(claims._replace(arguments=to_graph[claims.arguments]))
        questions = questions._replace(arguments=to_graph[questions.arguments])
        return HeldOut(questions, others, Lists.at_most_one(given[claim]))

    def __len__(self) -> int:
        return len(self.questions.slot)

    def take(self, which: np.ndarray | slice) -> "HeldOut":
        return HeldOut(self.questions.take(which), self.known.take(which), self.hidden.take(which))

    def logits(self, ranker: Ranker) -> Iterator[tuple[np.ndarray, Logits, np.ndarray]]:
        """Batches of (indexes of queries, filtered logits, right answers)."""
        answers = self.questions.answers(ranker.facts.schema)
        for batch, logits in answer(ranker, self.questions, hidden=self.hidden, known=self.known):
            yield batch, logits, answers[batch]

    def ranks(self, ranker: Ranker) -> np.ndarray:
        ranks = np.empty(len(self))
        for batch, logits, answers in self.logits(ranker):
            ranks[batch] = logits.ranks(answers)
        return ranks

    def rank_and_predict(self, scorer: Scorer) -> Ranked:
        """`predict` does not know the other test facts, so its top answer is right if it is any."""
        count, answers = len(self), self.questions.answers(scorer.ranker.facts.schema)
        rank, top, probability = np.empty(count), np.full(count, ABSENT), np.zeros(count)
        for batch, logits in answer(scorer.ranker, self.questions, hidden=self.hidden):
            own = answers[batch]
            rank[batch] = logits.without(self.known.take(batch), own).ranks(own)
            query, entity, logit = shortlist(logits, 1)
            top[batch[query]], questions = entity, self.questions.take(batch)
            probability[batch[query]] = scorer.answers(questions, logits, query, logit)[1]
        return Ranked(rank, top, probability, self.known.contains(np.arange(count), top))


def _in_frame(facts: Facts, graph: Facts) -> pl.DataFrame:
    facts.aligned(graph.schema)  # refuses a relation whose arity differs
    return facts.to_frame()
