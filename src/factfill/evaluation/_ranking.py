"""Filtered ranking of held-out facts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ..inference import AnswerProbabilities, Logits, Ranker, Scorer, rank_in_batches, top_answers
from ..kernels import number_rows
from ..store import ABSENT, EncodedQueries, Facts, Lists, Schema
from ._figures import Assessment, Figure, gain_is_clear, mean_interval, verdict_of

RANKING = (
    "Each argument of each test fact is ranked against all entities. Other known answers are "
    "filtered out, ties count against the model, and a fact that cannot be ranked counts as a "
    "miss. Calibration error is that of the top answer of predict, over ten bins, against its "
    "chance of being among the test facts or the known ones. A query that many test facts share "
    "counts about once. Its baseline is what exact probabilities would show by chance."
)
_RESAMPLES = 200
"""Enough to place the ends of an interval within a tenth of its width."""


def _merits(ranks: np.ndarray) -> dict[str, np.ndarray]:
    return {"mrr": 1 / ranks, **{f"hits@{k}": 1.0 * (ranks <= k) for k in (1, 3, 10)}}


def ranking_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Mean reciprocal rank and hits. A miss has an infinite rank."""
    return {name: float(each.mean()) for name, each in _merits(ranks).items()}


def ranking_figures(ranks: np.ndarray, baseline: np.ndarray, fact: np.ndarray) -> dict[str, Figure]:
    """The metrics, beside those of the baseline's ranks. `fact` numbers each query's test fact."""
    fact, usual = np.unique(fact, return_inverse=True)[1], ranking_metrics(baseline)
    return {
        name: Figure(float(each.mean()), *mean_interval(each, fact), usual[name])
        for name, each in _merits(ranks).items()
    }


def assess_ranks(ranks: np.ndarray, baseline: np.ndarray, fact: np.ndarray) -> Assessment:
    facts, fact = np.unique(fact, return_inverse=True)
    verdict = verdict_of(gain_is_clear(1 / ranks - 1 / baseline, fact), len(facts))
    return Assessment(ranking_figures(ranks, baseline, fact)["mrr"], verdict, len(facts))


def reliability(
    probability: np.ndarray, right: np.ndarray, weight: np.ndarray | None = None
) -> list[dict[str, float]]:
    """For each tenth of the range that is used: its mean probability, share right, and count."""
    tenth, weight = _tenth(probability), np.ones(len(right)) if weight is None else weight
    return [
        {
            "probability": float(np.average(probability[m], weights=weight[m])),
            "right": float(np.average(right[m], weights=weight[m])),
            "count": int(m.sum()),
        }
        for m in (tenth == each for each in np.unique(tenth))
    ]


def calibration_error(probability: np.ndarray, right: np.ndarray) -> float:
    """The gap between mean probability and share right, averaged over bins of equal width."""
    return calibration_figure(probability, right, np.ones(len(right))).value


def calibration_figure(probability: np.ndarray, right: np.ndarray, weight: np.ndarray) -> Figure:
    """Its baseline is the error that exact probabilities would show by chance, on these cases.

    The interval comes from drawing each bin's gap again, by its standard error.
    """
    weight = weight / (weight.sum() or 1)
    miss = weight * (probability - right)
    terms = miss, miss**2, weight**2 * probability * (1 - probability)
    gap, variance, by_chance = (np.bincount(_tenth(probability), each, 10) for each in terms)
    error, draws = np.abs(gap).sum(), np.random.default_rng(0).normal(size=(_RESAMPLES, 10))
    errors = np.abs(gap + draws * variance**0.5).sum(axis=1)
    low, high = np.clip(error + np.quantile(errors, [0.025, 0.975]) - np.median(errors), 0, 1)
    usual = np.abs(draws * by_chance**0.5).sum(axis=1).mean()
    return Figure(*map(float, (error, low, high, usual)))


def _tenth(probability: np.ndarray) -> np.ndarray:
    return np.minimum((probability * 10).astype(int), 9)


class Ranked(NamedTuple):
    """For each held-out query: the rank of its answer, and what `predict` would put first."""

    rank: np.ndarray
    top: np.ndarray  # ABSENT if there is no candidate
    chances: AnswerProbabilities
    right: np.ndarray


@dataclass(frozen=True)
class HeldOut:
    """The queries that a set of test facts puts to a graph, in the graph's numbering."""

    queries: EncodedQueries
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
        claim, queries = claims.queries(schema)
        in_known = test.renumbering(known)[queries.arguments]
        others = known.answers(queries._replace(arguments=in_known))
        others = others.mapped(known.renumbering(graph))
        to_graph = test.renumbering(graph)
        given = graph.find(claims._replace(arguments=to_graph[claims.arguments]))
        queries = queries._replace(arguments=to_graph[queries.arguments])
        return HeldOut(queries, others, Lists.at_most_one(given[claim]))

    def __len__(self) -> int:
        return len(self.queries.slot)

    def take(self, which: np.ndarray | slice) -> "HeldOut":
        return HeldOut(self.queries.take(which), self.known.take(which), self.hidden.take(which))

    def facts(self, schema: Schema) -> np.ndarray:
        """A number for each query, which those of one test fact share."""
        slot, arguments = self.queries
        return number_rows(np.column_stack([schema.slot_relation[slot], arguments]))[1]

    def expected_repeats(self, graph: Facts) -> np.ndarray:
        """How often each query can be expected among these, from the answers that it is given.

        A hub's query comes up for each of its test facts, though its top answer is a single case.
        Dividing by the real number of repeats would favour queries that happen to lack little.
        """
        relation = graph.schema.slot_relation[self.queries.slot]
        given = np.bincount(graph.relation, minlength=len(graph.schema.names)) * graph.schema.arity
        held_per_given = len(self) / max(1, given[np.unique(relation)].sum())
        return 1 + held_per_given * graph.answers(self.queries).sizes

    def logits(self, ranker: Ranker) -> Iterator[tuple[np.ndarray, Logits, np.ndarray]]:
        """Batches of (indexes of queries, filtered logits, right answers)."""
        answers = self.queries.answers(ranker.facts.schema)
        for batch, logits in rank_in_batches(
            ranker, self.queries, hidden=self.hidden, known=self.known
        ):
            yield batch, logits, answers[batch]

    def ranks(self, ranker: Ranker, allowed: np.ndarray | None = None) -> np.ndarray:
        """Among the entities that the mask allows. Any other answer is a miss."""
        ranks = np.empty(len(self))
        for batch, logits, answers in self.logits(ranker):
            ranks[batch] = logits.ranks(answers, allowed)
        return ranks

    def mrr(self, ranker: Ranker) -> float:
        return ranking_metrics(self.ranks(ranker))["mrr"]

    def rank_and_predict(self, scorer: Scorer, allowed: np.ndarray | None = None) -> Ranked:
        """`predict` does not know the other test facts, so its top answer is right if it is any."""
        ranker = scorer.constrained
        count, answers = len(self), self.queries.answers(ranker.facts.schema)
        rank, top, chances = np.empty(count), np.full(count, ABSENT), np.zeros((4, count))
        for batch, logits in rank_in_batches(ranker, self.queries, hidden=self.hidden):
            own = answers[batch]
            rank[batch] = logits.without(self.known.take(batch), own).ranks(own, allowed)
            query, entity, logit = top_answers(logits, 1, allowed)
            top[batch[query]], queries = entity, self.queries.take(batch)
            chances[:, batch[query]] = scorer.answers(queries, logits, query, logit)
        return Ranked(
            rank, top, AnswerProbabilities(*chances), self.known.contains(np.arange(count), top)
        )


def _in_frame(facts: Facts, graph: Facts) -> pl.DataFrame:
    facts.aligned(graph.schema)  # refuses a relation whose arity differs
    return facts.to_frame()
