"""Counts that describe each relation of a graph, and say nothing of any one entity."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..store import ABSENT, Facts, Schema

MOST_ANSWERS = 16
"""Answers to one query. No limit on them is sought beyond this many."""


@dataclass(frozen=True)
class GraphStatistics:
    """A model keeps that of its training graph, for graphs that are too small to tell as much."""

    entities: int
    facts: np.ndarray  # for each relation
    repeats: np.ndarray  # for each slot: the facts whose entity there is another argument too
    answered: np.ndarray  # [slot, k]: the queries with over k answers, for k up to MOST_ANSWERS
    withheld: int = 0  # validation facts that were given apart, and so are not counted here

    @staticmethod
    def of(facts: Facts, withheld: int = 0) -> "GraphStatistics":
        return GraphStatistics(
            len(facts.entities), facts.sizes, _repeats(facts), _answered(facts), withheld
        )

    def padded(self, schema: Schema) -> "GraphStatistics":
        """With zeros for the further relations of an extended schema."""
        relations, slots = len(schema.names) - len(self.facts), schema.slots - len(self.repeats)
        facts, repeats = np.pad(self.facts, (0, relations)), np.pad(self.repeats, (0, slots))
        return replace(
            self, facts=facts, repeats=repeats, answered=np.pad(self.answered, ((0, slots), (0, 0)))
        )

    def missing_per_fact(self, given: Facts, targets: list[int], share: float) -> float:
        """How many facts of the targets a graph is taken to lack, for each one that it has.

        It lacks this `share` of all. The training graph, which is recognised by its counts, also
        lacks the validation facts, for as long as those have not been added to it.
        """
        missing, count = share / (1 - share), given.sizes[targets].sum()
        if len(given.entities) != self.entities or (given.sizes < self.facts).any():
            return missing
        absent = max(0, self.facts[targets].sum() + self.withheld - count)
        return float(missing + (1 + missing) * absent / max(1, count))


def repeated(arguments: np.ndarray) -> np.ndarray:
    """A mask of the arguments that stand in another position of their row too."""
    mask = np.zeros(arguments.shape, bool)
    for i, j in combinations(range(arguments.shape[1]), 2):
        same = (arguments[:, i] == arguments[:, j]) & (arguments[:, i] != ABSENT)
        mask[:, i] |= same
        mask[:, j] |= same
    return mask


def _repeats(facts: Facts) -> np.ndarray:
    relation, arguments = facts.claims()
    row, position = repeated(arguments).nonzero()
    slot = facts.schema.first_slot[relation[row]] + position
    return np.bincount(slot, minlength=facts.schema.slots)


def _answered(facts: Facts) -> np.ndarray:
    schema, graph, width = facts.schema, facts.graph, MOST_ANSWERS + 1

    def tally(slot: np.ndarray, answers: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        cell = slot * width + np.minimum(answers, width) - 1
        return np.bincount(cell, weight, schema.slots * width).reshape(-1, width)

    # A group of pairs holds the answers to one query, which asks for the other end.
    pairs = graph.slot_arity == 2
    exactly = tally(graph.group_slot, graph.group_size, None)[schema.other_end] * pairs[:, None]
    if len(wide := np.flatnonzero(schema.arity[facts.relation] > 2)):
        queries = facts.claims(wide).queries(schema)[1]
        answers = facts.answers(queries).sizes  # each query comes up once for each answer
        exactly += np.rint(tally(queries.slot, answers, 1 / answers)).astype(int)
    return exactly[:, ::-1].cumsum(axis=1, dtype=np.int32)[:, ::-1]
