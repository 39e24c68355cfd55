"""A weighted sum of a network's logits and those of parts that are tied to entities."""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError
from ..kernels.anchored import Trace
from ..options import option
from ..progress import log
from ..store import ABSENT, Claims, EncodedQueries, Facts, Fingerprint, Lists
from ._dense_logits import DenseLogits
from ._parts import DensePart
from ._ranker import FittedRanker

MOST_BLENDED = 100_000
"""Entities, for `auto` to try parts. Those score every entity for every query."""
_LEAST_FOUND = 0.6
"""Of the training facts, for a graph to count as the same one. Two dense graphs over the same names
can share nearly half of their facts by chance."""
_RELATED = 0.1
"""A graph with this share of the training facts was probably meant to be the same one."""


@dataclass(frozen=True)
class Blend:
    """The parts of a model that are tied to entities, and the graph that they belong to."""

    parts: list[DensePart]
    weights: dict[str, list[float]]  # for each slot, by the kind of part; the network has some too
    entities: np.ndarray  # the hashes of their names, in the order of their numbers
    fingerprint: Fingerprint

    def numbers_of(self, facts: Facts) -> np.ndarray:
        """The parts' number for each entity of the graph, or ABSENT. ABSENT (-1) maps to itself."""
        hashes, order = facts.name_hashes, np.argsort(self.entities)
        numbers = order.take(self.entities.searchsorted(hashes, sorter=order), mode="clip")
        return np.append(np.where(self.entities[numbers] == hashes, numbers, ABSENT), ABSENT)

    def ranker(self, facts: Facts, network: FittedRanker | None) -> FittedRanker:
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
                f"of it. Pass those facts too, or fit {option('model', 'auto')}, which works on "
                "new entities."
            )
        if found >= _RELATED:
            log.warning(
                f"These facts have only {found:.0%} of those that the model was fitted to, so its "
                "parts that are tied to entities are left out. For the best answers, fit it again."
            )
        else:
            log.info("This is another graph than the model's own, so only its rules apply.")
        return network


def _scaled(logit: np.ndarray, weight: Any) -> np.ndarray:
    return np.multiply(logit, weight, out=logit)


class BlendRanker(FittedRanker):
    """A blend on its own graph, which may have grown or lost some facts.

    A query goes to the network alone if the parts do not know one of its anchors, or if its answer
    is a given fact, which they have learned and cannot unlearn. An answer that they do not know
    keeps the probability that the network gives it.
    """

    dense = True

    def __init__(self, blend: Blend, facts: Facts, network: FittedRanker | None) -> None:
        self.blend, self.facts, self.network = blend, facts, network
        parts_read = any(part.reads_facts for part in blend.parts)
        self.reads_facts = parts_read or network is not None
        self.can_hide = not parts_read and (network is None or network.can_hide)
        weights = {kind: np.array(by_slot, np.float32) for kind, by_slot in blend.weights.items()}
        self._same_entities = np.array_equal(facts.name_hashes, blend.entities)
        self._trained_ids = blend.numbers_of(facts)
        self._schema = blend.parts[0].schema  # the facts may have further relations
        graph = (facts if self._same_entities else self._renumbered_facts()).aligned(self._schema)
        self._parts = [(part.bind(graph), weights.pop(part.kind)) for part in blend.parts]
        self._network_weight = next(iter(weights.values()), np.zeros(facts.schema.slots, "f4"))

    def on(self, facts: Facts) -> "BlendRanker":
        return BlendRanker(self.blend, facts, self.network and self.network.on(facts))

    def _renumbered_facts(self) -> Facts:
        """The facts among the parts' entities, in their numbering. One that is gone has no name."""
        facts, known = self.facts, np.flatnonzero(self._trained_ids != ABSENT)
        names = pl.repeat(None, len(self.blend.entities), dtype=pl.String, eager=True)
        names.scatter(self._trained_ids[known], facts.entities.gather(known))
        relation, arguments = facts.claims()
        claims = Claims(relation, self._trained_ids[arguments].astype(np.int32))
        kept = Facts.from_claims(facts.schema, names, claims.take(claims.complete(facts.schema)))
        kept.attributes = facts.attributes
        return kept

    def _renumbered(self, queries: EncodedQueries) -> EncodedQueries:
        arguments = queries.arguments[:, : self._schema.max_arity]
        return EncodedQueries(queries.slot, self._trained_ids[arguments])

    def blended(self, queries: EncodedQueries) -> np.ndarray:
        schema, (slot, arguments) = self.facts.schema, queries
        trained = self._trained_ids[arguments] != ABSENT
        asked = np.arange(len(slot)), schema.slot_position[slot]
        trained[asked] = True
        applies = trained.sum(axis=1) == schema.slot_arity[slot]
        applies &= slot < self._schema.slots
        if self.network and arguments[asked].max(initial=ABSENT) != ABSENT:
            applies &= self.facts.find(Claims(schema.slot_relation[slot], arguments)) == ABSENT
        return applies

    def logits(self, queries: EncodedQueries, hidden: Lists) -> DenseLogits:
        count, rows = len(queries.slot), self.blended(queries).nonzero()[0]
        if self.network:
            alone = self.network.logits(queries, hidden)
            logit, usual = alone.matrix(), alone.usual
        else:
            logit, usual = np.zeros((count, len(self.facts.entities)), np.float32), np.zeros(count)
        if len(rows) == count:
            return DenseLogits.over(self._mix(queries, logit))
        if len(rows):
            logit[rows] = mixed = self._mix(queries.take(rows), logit[rows])
            usual[rows] = mixed.mean(axis=1)
        return DenseLogits(logit, usual)

    def batch_keys(self, hidden: Lists) -> np.ndarray:
        return self.network.batch_keys(hidden) if self.network else super().batch_keys(hidden)

    def _mix(self, asked: EncodedQueries, logit: np.ndarray) -> np.ndarray:
        network_weight = self._network_weight[asked.slot, None]
        renumbered = self._renumbered(asked)
        terms = (
            _scaled(part.matrix(renumbered), weight[asked.slot, None])
            for part, weight in self._parts
        )
        added = reduce(iadd, terms)
        if self._same_entities:
            return iadd(added, _scaled(logit, network_weight))
        # The known entities divide among them the share that the network gives them all.
        columns = np.flatnonzero(self._trained_ids != ABSENT)
        alone = logit[:, columns]
        mixed = network_weight * alone + np.take(added, self._trained_ids[columns], axis=1)
        place = np.where(
            self._trained_ids != ABSENT, np.cumsum(self._trained_ids != ABSENT) - 1, ABSENT
        )
        given = Lists.grouped(len(logit), *self.facts.answers(asked).pairs()).mapped(place)
        nobody = np.full(len(logit), ABSENT)
        before, after = (
            DenseLogits.over(matrix).without(given, nobody).log_normaliser()
            for matrix in (alone, mixed)
        )
        shift = np.subtract(before, after, out=np.zeros(len(logit)), where=np.isfinite(after))
        logit[:, columns] = mixed + shift[:, None]
        return logit

    def contributions(self, queries: EncodedQueries, hidden: Lists) -> dict[str, np.ndarray]:
        totals = self.network.contributions(queries, hidden) if self.network else {}
        answers = self._trained_ids[queries.answers(self.facts.schema)]
        rows = (self.blended(queries) & (answers != ABSENT)).nonzero()[0]
        for ranker, weight in self._parts:
            logit = ranker.matrix(self._renumbered(queries.take(rows)))
            lift = logit[np.arange(len(rows)), answers[rows]] - logit.mean(axis=1)
            total = totals.setdefault(ranker.part.basis, np.zeros(len(answers)))
            total[rows] += weight[queries.slot[rows]] * lift
        return totals

    def trace(self, queries: EncodedQueries, hidden: Lists) -> Trace | None:
        return self.network.trace(queries, hidden) if self.network else None

    def remembers(self, facts: Facts, others: list[Facts]) -> bool:
        return self.blend.fingerprint.covers(facts, others)

    def without_memory(self) -> FittedRanker | None:
        return self.network

    def rough(self) -> FittedRanker | None:
        return self.network and self.network.rough()

    def check_known(self, entities: np.ndarray) -> None:
        """Without a network there is nothing to say about a new entity."""
        new = entities[(self._trained_ids[entities] == ABSENT) & (entities != ABSENT)]
        if len(new) and not self.network:
            raise InputError(
                f"{self.facts.entities[int(new[0])]!r} is new to this {self.blend.parts[0].kind} "
                f"model. Fit it again, or fit {option('model', 'auto')}, which works on new "
                "entities."
            )
