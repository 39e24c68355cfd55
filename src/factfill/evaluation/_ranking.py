"""Filtered ranking of held-out facts, and the metrics of ranks and of calibration."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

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
_RESAMPLES = 200  # enough to place the ends of an interval within a tenth of its width
_BINS = 10  # of probability, as is baseline for calibration error


def _per_query(ranks: np.ndarray) -> dict[str, np.ndarray]:
    """Each ranking metric is the mean of a value from 0 to 1 for each query."""
    return {"mrr": 1 / ranks, **{f"hits@{k}": 1.0 * (ranks <= k) for k in (1, 3, 10)}}


def ranking_metrics(ranks: np.ndarray) -> dict[str, float]:
    """Mean reciprocal rank and hits. A miss has an infinite rank."""
    return {name: float(values.mean()) for name, values in _per_query(ranks).items()}


def ranking_figures(
    ranks: np.ndarray, baseline: np.ndarray, fact: np.ndarray
) -> tuple[dict[str, Figure], Assessment]:
    """All metrics, and the verdict on the MRR. `fact` numbers each query's test fact."""
    (facts, fact), baselines = np.unique(fact, return_inverse=True), ranking_metrics(baseline)
    figures = {
        name: Figure(float(values.mean()), *mean_interval(values, fact), baselines[name])
        for name, values in _per_query(ranks).items()
    }
    verdict = verdict_of(gain_is_clear(1 / ranks - 1 / baseline, fact), len(facts))
    return figures, Assessment(figures["mrr"], verdict, len(facts))


def assess_ranks(ranks: np.ndarray, baseline: np.ndarray, fact: np.ndarray) -> Assessment:
    return ranking_figures(ranks, baseline, fact)[1]


def reliability(
    probability: np.ndarray, right: np.ndarray, weight: np.ndarray | None = None
) -> list[dict[str, float]]:
    """For each bin that is not empty: its mean probability, share right, and count."""
    bins, weight = _bin(probability), np.ones(len(right)) if weight is None else weight
    return [
        {
            "probability": float(np.average(probability[inside], weights=weight[inside])),
            "right": float(np.average(right[inside], weights=weight[inside])),
            "count": int(inside.sum()),
        }
        for inside in (bins == number for number in np.unique(bins))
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
    gap, variance, by_chance = (np.bincount(_bin(probability), term, _BINS) for term in terms)
    error, draws = np.abs(gap).sum(), np.random.default_rng(0).normal(size=(_RESAMPLES, _BINS))
    errors = np.abs(gap + draws * variance**0.5).sum(axis=1)
    low, high = np.clip(error + np.quantile(errors, [0.025, 0.975]) - np.median(errors), 0, 1)
    baseline = np.abs(draws * by_chance**0.5).sum(axis=1).mean()
    return Figure(*map(float, (error, low, high, baseline)))


def _bin(probability: np.ndarray) -> np.ndarray:
    return np.minimum((probability * _BINS).astype(int), _BINS - 1)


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
    hidden: Lists  # a test fact that is also in the graph is hidden from its right queries

    @staticmethod
    def prepare(graph: Facts, test: Facts, known: Facts | None = None) -> "HeldOut":
        """Entities are matched by name. Facts of relations that the graph lacks are left out."""
        schema = graph.schema
        test = test.aligned(schema)
        known = test if known is None else test.joined(known.aligned(schema)).aligned(schema)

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
        """A number for each query, shared by the queries of one test fact."""
        slot, arguments = self.queries
        return number_rows(np.column_stack([schema.slot_relation[slot], arguments]))[1]

    def expected_repeats(self, graph: Facts) -> np.ndarray:
        """How often each query is expected to occur here, judging by its answers in the graph.

        `lives_in(?, Oslo)` occurs once for each test fact about Oslo, with one and the same top
        answer. Weighting by the actual count would favour queries that happen to lack few answers.
        """
        relation = graph.schema.slot_relation[self.queries.slot]
        given = np.bincount(graph.relation, minlength=len(graph.schema.names)) * graph.schema.arity
        held_per_given = len(self) / max(1, given[np.unique(relation)].sum())
        return 1 + held_per_given * graph.answers(self.queries).sizes

    def logits(self, ranker: Ranker) -> Iterator[tuple[np.ndarray, Logits, np.ndarray]]:
        """Batches of (indexes of queries, filtered logits, right answers)."""
        answers = self.queries.answers(ranker.facts.schema)
        batches = rank_in_batches(ranker, self.queries, hidden=self.hidden, known=self.known)
        for batch, logits in batches:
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
        """The top answer is unfiltered, as in `predict`, and is right if it is any true answer."""
        ranker = scorer.constrained
        count, answers = len(self), self.queries.answers(ranker.facts.schema)
        rank, top, chances = np.empty(count), np.full(count, ABSENT), np.zeros((4, count))
        for batch, logits in rank_in_batches(ranker, self.queries, hidden=self.hidden):
            right = answers[batch]
            rank[batch] = logits.without(self.known.take(batch), right).ranks(right, allowed)
            query, entity, logit = top_answers(logits, 1, allowed)
            top[batch[query]], queries = entity, self.queries.take(batch)
            chances[:, batch[query]] = scorer.answers(queries, logits, query, logit)
        is_known = self.known.contains(np.arange(count), top)
        return Ranked(rank, top, AnswerProbabilities(*chances), is_known)
