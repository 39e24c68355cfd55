"""Filtered ranking of held-out facts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..facts import Facts, Lists, Questions
from ..models import Logits, Ranker, answer

RANKING = (
    "Each argument of each test fact is ranked against all entities. Other known answers are "
    "filtered out, ties count against the model, and a fact that cannot be ranked counts as a miss."
)


def ranking_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Mean reciprocal rank and hits. A miss has an infinite rank."""
    hits = {f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits}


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


def _in_frame(facts: Facts, graph: Facts) -> pl.DataFrame:
    facts.aligned(graph.schema)  # refuses a relation whose arity differs
    return facts.to_frame()
