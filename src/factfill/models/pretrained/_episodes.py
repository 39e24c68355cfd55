"""What pre-training practises on: parts of real graphs, and generated ones, with facts held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...datasets._varied import SHAPES, facts_of_tuples, random_graph
from ...sampling import Negatives
from ...store import EncodedQueries, Facts, distinct, expand_ranges
from ._counts import GraphCounts

_GENERATED = 0.2  # of the episodes; enough for dense graphs, whose steps cost the most
_FACTS = 1000, 30_000  # in the part of a real graph; larger ones look the same from a query
_HELD = 0.05, 0.4  # the share that is held out: from a nearly complete graph to a very patchy one
_NEGATIVES = 256  # sampled entities that stand in the softmax for all that a query does not reach


@dataclass(frozen=True)
class Episode:
    """The counts are made without the held-out facts, so they cannot give an answer away."""

    whole: Facts
    counts: GraphCounts
    queries: EncodedQueries  # of the held-out facts, sorted by slot
    negatives: Negatives

    @staticmethod
    def of(whole: Facts, held: np.ndarray, rng: np.random.Generator) -> "Episode":
        given = whole.subset(~held)
        claims = whole.claims(np.flatnonzero(held))
        seen = np.append(given.degree > 0, True)[claims.arguments].all(axis=1)
        queries = claims.take(seen & (given.sizes[claims.relation] > 0)).queries(whole.schema)[1]
        counts = GraphCounts(given, rng.permutation(len(given)))
        return Episode(
            whole, counts, queries.take(queries.slot.argsort()), Negatives(given, _NEGATIVES)
        )

    def draw(self, most: int, rng: np.random.Generator) -> EncodedQueries:
        """Up to so many queries of one slot, which is drawn by its number of queries."""
        of_slot = np.flatnonzero(self.queries.slot == rng.choice(self.queries.slot))
        return self.queries.take(rng.permutation(of_slot)[:most])


def draw_episode(graphs: Sequence[Facts], rng: np.random.Generator) -> Episode:
    while True:
        generated = rng.random() < _GENERATED
        whole = (
            random_graph(str(rng.choice(list(SHAPES))), rng)
            if generated
            else draw_part(graphs, rng)
        )
        held = rng.random(len(whole)) < rng.uniform(*_HELD)
        if not held.all() and len((episode := Episode.of(whole, held, rng)).queries.slot):
            return episode


def draw_part(graphs: Sequence[Facts], rng: np.random.Generator) -> Facts:
    return _varied(_part_of(graphs[int(rng.integers(len(graphs)))], rng), rng)


def _part_of(facts: Facts, rng: np.random.Generator) -> Facts:
    """The facts among the entities that a few random walks with branches meet."""
    wanted, graph = np.exp(rng.uniform(*np.log(_FACTS))), facts.graph
    member, fanout = np.zeros(len(facts.entities), bool), rng.choice([2, 5, 15])
    inside, frontier = np.ones(len(facts), bool), np.empty(0, int)
    for _ in range(40 * (len(facts) > wanted)):
        seeds = facts.arguments[rng.integers(len(facts.arguments), size=10)]
        frontier = np.append(rng.permutation(frontier)[: int(wanted / 4 / fanout)], seeds)
        start, stop = (graph.group_links[graph.entity_groups[frontier + end]] for end in (0, 1))
        owner, link = expand_ranges(start, stop)
        met = graph.link_entity[link[rng.random(len(link)) * (stop - start)[owner] < fanout]]
        member[frontier] = True
        frontier = distinct(met[~member[met]])
        member[frontier] = True
        inside = np.logical_and.reduceat(member[facts.arguments], facts.pointers[:-1])
        if inside.sum() >= wanted:
            break
    return facts.subset(inside if inside.any() else ~inside).trimmed()


def _varied(facts: Facts, rng: np.random.Generator) -> Facts:
    """Half of the graphs lose some relations, and gain partial copies or inverses of others.

    Benchmarks have had such redundancy taken out, and users' graphs have not.
    """
    if rng.random() < 0.5:
        return facts
    dropped, copied = rng.uniform(0, 0.4), rng.uniform(0, 0.3)

    def relations() -> Iterator[np.ndarray]:
        for relation, arity in enumerate(facts.schema.arities):
            rows = facts.claims(np.flatnonzero(facts.relation == relation)).arguments[:, :arity]
            if rng.random() < copied:
                copy = rows[rng.random(len(rows)) < rng.random()][:, rng.permutation(arity)]
                rows = rows[rng.random(len(rows)) < rng.uniform(0.5, 1)]
                if rng.random() < 0.2:
                    rows = np.concatenate([rows, copy])
                else:
                    yield copy
            if rng.random() > dropped or relation == facts.sizes.argmax():
                yield rows

    return facts_of_tuples(relations())
