"""How well the numbers at the two ends of a claim go together."""

from typing import NamedTuple

import numpy as np

from ...inference import DensePart
from ...store import EncodedQueries, Facts


class EndNumber(NamedTuple):
    """A number for the entities at one end of a relation."""

    attribute: str
    logarithm: bool
    of_partners: bool  # the mean of those that it is linked to, such as a price class's products

    def own(self, facts: Facts) -> np.ndarray:
        attribute = facts.attributes.get(self.attribute)
        if attribute is None or not attribute.is_ordered:
            return np.full(len(facts.entities), np.nan)
        values = attribute.numbers(facts.entities)
        return np.log(np.where(values > 0, values, np.nan)) if self.logarithm else values

    def totals(self, facts: Facts, pairs: np.ndarray, end: int) -> tuple[np.ndarray, np.ndarray]:
        """For each entity at this end of the pairs: its partners' total value, and their count."""
        values, size = self.own(facts)[pairs[:, 1 - end]], len(facts.entities)
        owner, values = pairs[~np.isnan(values), end], values[~np.isnan(values)]
        return np.bincount(owner, values, size), np.bincount(owner, minlength=size)

    def of(self, facts: Facts, pairs: np.ndarray, end: int) -> np.ndarray:
        if not self.of_partners:
            return self.own(facts)
        total, count = self.totals(facts, pairs, end)
        return total / np.where(count > 0, count, np.nan)


class Term(NamedTuple):
    """The log-likelihood ratio of `tail - slope * head`, between facts and random pairs."""

    relation: int
    head: EndNumber
    tail: EndNumber
    slope: float
    edges: list[float]
    log_ratio: list[float]  # for each bin


def pairs_of(facts: Facts, relation: int) -> np.ndarray:
    return facts.claims(np.flatnonzero(facts.relation == relation)).arguments[:, :2]


class NumberPart(DensePart):
    """Its settings list the terms. An entity that lacks a term's number gets nothing from it."""

    basis, reads_facts = "numbers", True

    @property
    def terms(self) -> list[Term]:
        return [
            Term(relation, EndNumber(*head), EndNumber(*tail), *rest)
            for relation, head, tail, *rest in self.settings["terms"]
        ]

    @property
    def attributes(self) -> set[str]:
        return {number.attribute for term in self.terms for number in (term.head, term.tail)}

    def prepare(self, facts: Facts) -> "_Prepared":
        return _Prepared(facts, self.terms, {})

    def logits(self, prepared: "_Prepared", queries: EncodedQueries) -> np.ndarray:
        facts, schema = prepared.facts, prepared.facts.schema
        logit = np.zeros((len(queries.slot), len(facts.entities)), np.float32)
        for slot in np.unique(queries.slot).tolist():
            rows, asked = np.flatnonzero(queries.slot == slot), schema.slot_position[slot]
            for term, ends in prepared.of(int(schema.slot_relation[slot])):
                anchor = ends[1 - asked][queries.arguments[rows, 1 - asked]]
                some, candidates = ~np.isnan(anchor), np.flatnonzero(~np.isnan(ends[asked]))
                bins = np.searchsorted(term.edges, anchor[some, None] + ends[asked][candidates])
                logit[np.ix_(rows[some], candidates)] += np.array(term.log_ratio, np.float32)[bins]
        return logit


class _Prepared(NamedTuple):
    facts: Facts
    terms: list[Term]
    cache: dict[int, list[tuple[Term, np.ndarray]]]

    def of(self, relation: int) -> list[tuple[Term, np.ndarray]]:
        """The relation's terms. With each comes what every entity adds as a head, and as a tail."""
        if relation not in self.cache:
            facts, pairs = self.facts, pairs_of(self.facts, relation)
            self.cache[relation] = [
                (x, np.array([-x.slope * x.head.of(facts, pairs, 0), x.tail.of(facts, pairs, 1)]))
                for x in self.terms
                if x.relation == relation
            ]
        return self.cache[relation]
