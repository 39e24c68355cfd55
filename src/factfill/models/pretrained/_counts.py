"""What the counts on a graph say about each slot, as seen from the slot that a query asks for."""

import numpy as np

from ...inference import Cache
from ...kernels.counting import Counted, Sample, count_slot
from ...store import ABSENT, EncodedQueries, Facts, Lists, find_groups, locate, offsets
from ._remembered import OWN_FEATURES, PAIR_FEATURES, Remembered

FEATURES = 2 * PAIR_FEATURES + OWN_FEATURES + 2
_SAMPLE = 256  # facts of a relation; a share is then known to within about 0.03
_PRIOR_PATHS = 2.0  # wrong paths that every rule is credited with, so one hit is no certainty
_CACHED_NUMBERS = 1 << 22  # of the counts for asked slots: all of FB15k-237's, in 16 MB
_FOLDS = 8  # more would keep more of the counts, and each has to be counted and encoded anew


class GraphCounts:
    """Counts on the facts with the ids `order`, which says which of them a sample takes first.

    Time and memory for one asked slot are bounded, apart from a row for each slot of the graph.
    """

    def __init__(
        self, facts: Facts, order: np.ndarray, remembered: Remembered | None = None
    ) -> None:
        self.facts, schema, graph = facts, facts.schema, facts.graph
        counted, size = np.zeros(len(facts), bool), graph.group_size
        counted[order] = True
        if len(order) < len(facts):
            lost = graph.incidence_group[(~counted).repeat(np.diff(facts.pointers))]
            size = size - np.bincount(lost, minlength=len(size)).astype(np.int32)
        self._counted = Counted(counted, size)
        relation = facts.relation[order].astype(np.min_scalar_type(len(schema.names)))
        by_relation = Lists.grouped(len(schema.names), relation, order)
        first = by_relation._replace(stop=np.minimum(by_relation.stop, by_relation.start + _SAMPLE))
        self._samples = Lists.grouped(len(schema.names), *first.pairs())  # without the rest
        self._facts_in = by_relation.sizes[schema.slot_relation]
        self._entities_in = np.bincount(graph.group_slot, size > 0, schema.slots)
        self.partners, self.partner_weight = _partners(facts)
        self._remembered = remembered or Remembered.nothing()
        self._borrowed, self._own = self._remembered.share(self._facts_in), self._own_features()
        known = slice(len(self._remembered.own))
        self._own[known] += self._borrowed[known, None] * (self._remembered.own - self._own[known])
        self._seen = Cache[np.ndarray](
            max(2 * schema.max_arity, _CACHED_NUMBERS // (PAIR_FEATURES * schema.slots))
        )

    def features(self, asked: int) -> np.ndarray:
        """[slots, FEATURES]: from the asked slot, from its bound slots, and of each slot alone."""
        bound, weight = self.partners[asked], self.partner_weight[asked]
        role = np.zeros((self.facts.schema.slots, 2), np.float32)
        role[asked, 0], role[bound[weight > 0], 1] = 1, 1
        pairs = zip(bound.tolist(), weight, strict=True)
        forward = self._from(asked)
        backward = sum((share * self._from(slot) for slot, share in pairs if share), 0 * forward)
        return np.concatenate([forward, backward, self._own, role], axis=1)

    def remember(self, slots: np.ndarray) -> Remembered:
        """The counts for these asked slots, and for those that were remembered before."""
        facts, before = np.zeros(len(self._own), np.int32), self._remembered.facts
        facts[slots] = self._facts_in[slots]
        facts[: len(before)] = np.maximum(facts[: len(before)], before)
        parts = [Remembered.nothing()[2:]]
        for asked in facts.nonzero()[0].tolist():
            slot = np.flatnonzero((features := self._from(asked)).any(axis=1)).astype(np.int32)
            parts.append((np.full_like(slot, asked), slot, features[slot].astype(np.float16)))
        pairs = map(np.concatenate, zip(*parts, strict=True))
        return Remembered(facts, self._own.astype(np.float16), *pairs)

    def _from(self, asked: int) -> np.ndarray:
        def mixed() -> np.ndarray:
            features = self._count(asked)
            if share := self._borrowed[asked]:
                old, listed = self._remembered, self._remembered.asked == asked
                features *= 1 - share
                features[old.slot[listed]] += share * old.features[listed]
            return features

        return self._seen.get(asked, mixed)

    def _count(self, asked: int) -> np.ndarray:
        schema, graph = self.facts.schema, self.facts.graph
        relation = schema.slot_relation[asked]
        bound = schema.slot_position[self.partners[asked, : max(1, schema.arities[relation] - 1)]]
        fact = self._samples.values[self._samples.start[relation] : self._samples.stop[relation]]
        first = graph.fact_incidences[fact]
        anchor = (first[:, None] + bound).ravel()
        answer = (first + schema.slot_position[asked]).repeat(len(bound))
        entities = self.facts.arguments
        anchors = np.where(anchor == answer, np.int32(ABSENT), entities[anchor])
        groups = graph.incidence_group[anchor], graph.incidence_group[answer]
        sample = Sample(fact.repeat(len(bound)), anchors, entities[answer], *groups)
        counts = count_slot(graph, self._counted, sample)
        rows = max(1, counts.rows)
        weights = 1 / self._counted.group_size[np.array(groups)[::-1, : counts.rows]]
        shares = np.zeros((PAIR_FEATURES, schema.slots), np.float32)
        for side, (by_fact, by_entity) in enumerate(counts.overlap.T.reshape(2, 2, -1)):
            shared = by_entity * self._facts_in[asked] / rows  # entities, in the whole relation
            shares[3 * side] = by_fact / rows
            shares[3 * side + 1] = by_entity / max(weights[side].sum(), 1e-9)
            shares[3 * side + 2] = shared / (self._entities_in + 1)
        confidence = counts.hits / (np.maximum(counts.paths, counts.hits) + _PRIOR_PATHS)
        recall, one_step = counts.covered / rows, counts.second == ABSENT
        roles = (counts.first, one_step), (counts.first, ~one_step), (counts.second, ~one_step)
        for i, (slots, which) in enumerate(roles):
            slot = slots[which]
            best_confidence, best_recall, best_product, total = shares[6 + 4 * i : 10 + 4 * i]
            product = (confidence[which] * recall[which]).astype(np.float32)
            np.maximum.at(best_confidence, slot, confidence[which].astype(np.float32))
            np.maximum.at(best_recall, slot, recall[which].astype(np.float32))
            np.maximum.at(best_product, slot, product)
            total += -np.expm1(-np.bincount(slot, product, schema.slots))
        return np.sqrt(shares.clip(0, 1)).T

    def _own_features(self) -> np.ndarray:
        """Each slot's size, its symmetry, and its overlap with its other end."""
        facts, schema, size = self.facts, self.facts.schema, self._counted.group_size
        slot, arguments = facts.claims(self._samples.pairs()[1]).queries(schema)[1]
        entity, other = EncodedQueries(slot, arguments).answers(schema), self.partners[slot, 0]
        group = find_groups(facts.graph, entity, other)
        at_other_end = (group != ABSENT) & (size[group] > 0)
        graph, far = facts.graph, EncodedQueries(other, arguments).answers(schema)
        links = Lists(graph.group_links[group], graph.group_links[group + 1], graph.link_entity)
        pairs = (at_other_end & (graph.slot_arity[slot] == 2)).nonzero()[0]
        link = locate(graph.link_entity, links.start[pairs], links.stop[pairs], far[pairs])
        mirrored = pairs[(link >= 0) & self._counted.fact[graph.link_fact[link]]]
        sampled = np.maximum(np.bincount(slot, minlength=schema.slots), 1)
        entities = max(1, int(np.count_nonzero(np.diff(offsets(size)[graph.entity_groups]))))
        in_slot, arity = np.maximum(self._entities_in, 1), graph.slot_arity
        columns = (
            np.log1p(np.minimum(self._facts_in, 4096)) / 4,  # beyond that, size tells nothing more
            np.log1p(np.minimum(self._facts_in / in_slot, 1024)) / 3,
            np.sqrt(self._entities_in / entities),
            np.sqrt(np.bincount(slot, at_other_end, schema.slots) / sampled),
            np.sqrt(np.bincount(slot[mirrored], minlength=schema.slots) / sampled),
            np.full(schema.slots, np.log1p(min(self._facts_in.sum() / entities, 256)) / 3),
            arity == 1,
            arity > 2,
        )
        return np.array(columns, np.float32).T


def _partners(facts: Facts) -> tuple[np.ndarray, np.ndarray]:
    """For each slot, the other slots of its relation, and weights that average over them.

    The rows are padded with the slot itself, at a weight of zero.
    """
    schema = facts.schema
    slot, step = np.arange(schema.slots)[:, None], np.arange(1, max(2, schema.max_arity))
    arity, position = schema.arity[schema.slot_relation][:, None], schema.slot_position[:, None]
    partners = np.where(step < arity, slot - position + (position + step) % arity, slot)
    return partners, ((step < arity) / np.maximum(arity - 1, 1)).astype(np.float32)


class Folds:
    """The counts of one graph, with all of its facts or without some.

    Counting anew for each hidden fact would be too slow, so a fact is left out with its fold.
    """

    def __init__(self, facts: Facts, remembered: Remembered | None = None) -> None:
        self.remembered = remembered
        self.facts, self.fold = facts, np.empty(len(facts), np.int8)
        self.fold[facts.shuffled] = np.arange(len(facts)) % _FOLDS
        self._counts = Cache[GraphCounts](_FOLDS + 2)

    def without(self, fold: int = ABSENT, others: tuple[int, ...] = ()) -> GraphCounts:
        def count() -> GraphCounts:
            counted, order = self.fold != fold, self.facts.shuffled
            counted[list(others)] = False
            return GraphCounts(self.facts, order[counted[order]], self.remembered)

        return self._counts.get((fold, others), count)
