"""A weighted sum of the anchored network's logits and those of parts that are tied to entities."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from ..errors import InputError
from ..progress import log
from ..store import ABSENT, Claims, EncodedQueries, Facts, Fingerprint, Lists, Schema, name_hashes
from ._dense_logits import DenseLogits
from ._ranker import NetworkRanker, Ranker

MOST_BLENDED = 100_000
"""Entities, for `auto` to try parts. Those score every entity for every query."""
_LEAST_FOUND = 0.6
"""Of the training facts, for a graph to count as the same one. Two dense graphs over the same names
can share nearly half of their facts by chance."""
_RELATED = 0.1
"""A graph with this share of the training facts was probably meant to be the same one."""


@runtime_checkable
class Part(Protocol):
    """A component that knows the entities of one graph, by their numbers in it."""

    kind: str
    schema: Schema
    settings: dict[str, Any]

    @property
    def arrays(self) -> Mapping[str, np.ndarray]:
        """What a model file stores, beside the settings."""

    def logits(self, graph: Facts, queries: EncodedQueries) -> np.ndarray:
        """A new array with a row for each query, and a logit for each entity."""


@dataclass(frozen=True)
class Blend:
    """The parts of a model that are tied to entities, and the graph that they belong to."""

    parts: list[Part]
    weights: dict[str, list[float]]  # for each slot, by kind; that of `anchored` where parts apply
    entities: np.ndarray  # the hashes of their names, in the order of their numbers
    fingerprint: Fingerprint

    def ranker(self, facts: Facts, network: NetworkRanker | None) -> Ranker:
        """On another graph, or a huge one, only the network is left. Without one it is an error."""
        if network and len(facts.entities) > 2 * MOST_BLENDED:
            log.warning(
                f"With over {2 * MOST_BLENDED:,} entities, the parts that are tied to entities "
                "would be too slow, so the network answers alone."
            )
            return network
        if (found := self.fingerprint.share_in(facts)) >= _LEAST_FOUND:
            return BlendRanker(self, facts, network)
        if network is None:
            raise InputError(
                f"A model of the kind {self.parts[0].kind} knows only the entities of the graph "
                f"that it was fitted to, and these facts are not that graph: they have {found:.0%} "
                "of it. Pass those facts too, or fit --model auto, which works on new entities."
            )
        if found >= _RELATED:
            log.warning(
                f"These facts have only {found:.0%} of those that the model was fitted to, so its "
                "parts that are tied to entities are left out. For the best answers, fit it again."
            )
        else:
            log.info("This is another graph than the model's own, so only its rules apply.")
        return network


class PartRanker:
    """One part alone, on the graph that it is being fitted to."""

    def __init__(self, part: Part, facts: Facts) -> None:
        self.part, self.facts, self.cells = part, facts, len(facts.entities)

    def logits(self, queries: EncodedQueries, hidden: Lists) -> DenseLogits:
        return DenseLogits.over(self.part.logits(self.facts, queries))

    def tied(self, queries: EncodedQueries) -> np.ndarray:
        return np.ones(len(queries.slot), bool)

    def check_affordable(self, queries: int) -> None:
        """Any number is."""


def _scaled(logit: np.ndarray, weight: Any) -> np.ndarray:
    return np.multiply(logit, weight, out=logit)


class BlendRanker:
    """A blend on its own graph, which may have grown or lost some facts.

    A query goes to the network alone if the parts do not know one of its anchors, or if its answer
    is a given fact, which they have learned and cannot unlearn. An answer that they do not know
    keeps the probability that the network gives it.
    """

    def __init__(self, blend: Blend, facts: Facts, network: NetworkRanker | None) -> None:
        self.blend, self.facts, self.network = blend, facts, network
        self.cells = len(facts.entities)
        self._weights = {kind: np.array(each, np.float32) for kind, each in blend.weights.items()}
        hashes, order = name_hashes(facts.entities), np.argsort(blend.entities)
        theirs = order.take(blend.entities.searchsorted(hashes, sorter=order), mode="clip")
        self._theirs = np.append(np.where(blend.entities[theirs] == hashes, theirs, ABSENT), ABSENT)
        self._same = np.array_equal(hashes, blend.entities)
        self._graph = facts if self._same else self._renumbered()

    def without(self, ids: list[int]) -> "BlendRanker":
        """The same blend, on its graph without the facts that have these ids."""
        other = copy.copy(self)
        other.facts = self.facts.without(ids)
        other.network = self.network and NetworkRanker(self.network.network, other.facts)
        other._graph = other.facts if self._same else other._renumbered()
        return other

    def _renumbered(self) -> Facts:
        """The facts among the parts' entities, in their numbering. One that is gone has no name."""
        facts, known = self.facts, np.flatnonzero(self._theirs != ABSENT)
        names = pl.repeat(None, len(self.blend.entities), dtype=pl.String, eager=True)
        names.scatter(self._theirs[known], facts.entities.gather(known))
        relation, arguments = facts.claims()
        claims = Claims(relation, self._theirs[arguments].astype(np.int32))
        return Facts.from_claims(facts.schema, names, claims.take(claims.complete(facts.schema)))

    def tied(self, queries: EncodedQueries) -> np.ndarray:
        schema, theirs = self.facts.schema, self._theirs[queries.arguments]
        claims = queries._replace(arguments=theirs).answered(schema, np.zeros(len(theirs)))
        applies = claims.complete(schema)
        if self.network:
            applies &= self.facts.find(Claims(claims.relation, queries.arguments)) == ABSENT
        return applies

    def logits(self, queries: EncodedQueries, hidden: Lists) -> DenseLogits:
        count, rows = len(queries.slot), np.flatnonzero(self.tied(queries))
        logit, usual = np.zeros((count, self.cells), np.float32), np.zeros(count)
        if self.network:
            alone = self.network.logits(queries, hidden)
            logit, usual = alone.matrix(), alone.usual
        if len(rows) == count:
            return DenseLogits.over(self._mix(queries, logit))
        if len(rows):
            logit[rows] = mixed = self._mix(queries.take(rows), logit[rows])
            usual[rows] = mixed.mean(axis=1)
        return DenseLogits(logit, usual)

    def _mix(self, asked: EncodedQueries, logit: np.ndarray) -> np.ndarray:
        weights = {kind: each[asked.slot, None] for kind, each in self._weights.items()}
        theirs = asked._replace(arguments=self._theirs[asked.arguments])
        terms = (_scaled(x.logits(self._graph, theirs), weights[x.kind]) for x in self.blend.parts)
        added = reduce(iadd, terms)
        if self._same:
            return iadd(added, _scaled(logit, weights.get("anchored", 0)))
        # The known entities divide among them the share that the network gives them all.
        columns = np.flatnonzero(self._theirs != ABSENT)
        alone = logit[:, columns]
        mixed = weights.get("anchored", 0) * alone + np.take(added, self._theirs[columns], axis=1)
        place = np.where(self._theirs != ABSENT, np.cumsum(self._theirs != ABSENT) - 1, ABSENT)
        given = self.facts.answers(asked).mapped(place)
        nobody = np.full(len(logit), ABSENT)
        before, after = (
            DenseLogits.over(x).without(given, nobody).log_normaliser() for x in (alone, mixed)
        )
        shift = np.subtract(before, after, out=np.zeros(len(logit)), where=np.isfinite(after))
        logit[:, columns] = mixed + shift[:, None]
        return logit

    def lifts(self, queries: EncodedQueries, answers: np.ndarray) -> dict[str, np.ndarray]:
        """By kind of part: how far it raises each answer's logit above the mean."""
        applies, rows = (
            self.tied(queries) & (self._theirs[answers] != ABSENT),
            np.arange(len(answers)),
        )
        theirs, lifts = queries._replace(arguments=self._theirs[queries.arguments]), {}
        for part in self.blend.parts:
            logit = part.logits(self._graph, theirs)
            lift = logit[rows, self._theirs[answers]] - logit.mean(axis=1)
            lifts[part.kind] = applies * self._weights[part.kind][queries.slot] * lift
        return lifts

    def check_affordable(self, queries: int) -> None:
        """Any number is, as the parts are fitted only to graphs that they can afford."""

    def check_known(self, entities: np.ndarray) -> None:
        """Without a network there is nothing to say about a new entity."""
        new = entities[(self._theirs[entities] == ABSENT) & (entities != ABSENT)]
        if len(new) and not self.network:
            raise InputError(
                f"{self.facts.entities[int(new[0])]!r} is new to this {self.blend.parts[0].kind} "
                "model. Fit it again, or fit --model auto, which works on new entities."
            )
