"""Predicting with the anchored network. It needs PyTorch only on a GPU."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...inference import Background, Cache, FittedRanker, Part, SharedRow, SparseLogits, slot_cache
from ...kernels.anchored import Batch, Budget, Scored, Tables, Trace, cpu
from ...sampling import make_batch
from ...store import ABSENT, EncodedQueries, Facts, Graph, Lists, Schema
from ._tables import TableMaker

_SWEEP = 2048  # entities in each query that scores a background; pieces let threads share one slot
ROUGH_BUDGET = Budget(rows=16, links=64)  # a sixth of the usual cost; less misses many good paths


class FrozenNetwork:
    """Weights that no longer change, on a device. What it returns is NumPy arrays."""

    def __init__(
        self,
        schema: Schema,
        weights: Mapping[str, np.ndarray],
        device: str,
        logical: bool = False,
        slot: int | None = None,
    ) -> None:
        """With `slot`, it serves only the queries that ask for that one."""
        convert: Any = np.asarray
        self._score, self._trace = cpu.score, cpu.trace
        if device != "cpu":
            import torch

            from ...kernels.anchored.autograd import backend_for

            convert = partial(torch.tensor, device=device)
            backend = backend_for(convert(weights["mix"]))
            self._score, self._trace = backend.score, backend.trace
        converted = {name: convert(array) for name, array in weights.items()}
        # For all slots at once, so that rounding does not depend on which are asked together.
        maker = TableMaker(schema, converted, logical, convert)
        slots = np.arange(schema.slots) if slot is None else np.array([slot])
        self._by_slot = maker.tables(slots, schema.max_arity)

    def __call__(self, graph: Graph, batch: Batch, budget: Budget) -> Scored:
        scored = self._score(graph, self._tables(batch), batch, budget)
        if isinstance(scored.logit, np.ndarray):
            return scored
        logit, traffic = scored.logit.cpu().numpy(), scored.traffic.cpu().numpy()
        return scored._replace(logit=logit, traffic=traffic)

    def trace(self, graph: Graph, batch: Batch, budget: Budget) -> Trace:
        return self._trace(graph, self._tables(batch), batch, budget)

    def _tables(self, batch: Batch) -> Tables:
        """Queries that all ask for one slot share their tables."""
        tables = self._by_slot
        if len(tables.context) == 1:
            return tables
        slots: Any = batch.slot.tolist()
        slots = slice(slots[0], slots[0] + 1) if len(set(slots)) == 1 else slots
        return Tables(*tables[:3], tables.context[slots], tables.start[slots])


class AnchoredPart(Part):
    def bind(self, facts: Facts, device: str = "cpu") -> "AnchoredRanker":
        budget = Budget(self.settings["rows"], self.settings["links"])
        return AnchoredRanker(FrozenNetwork(self.schema, self.arrays, device), budget, facts)


class AnchoredRanker(FittedRanker):
    """Scores the entities that a query reaches. The others keep their slot's background logit."""

    can_hide = True

    def __init__(self, network: FrozenNetwork, budget: Budget, facts: Facts) -> None:
        self._network, self._budget, self.facts = network, budget, facts
        self._backgrounds: Cache[Background] = slot_cache(len(facts.entities))

    def on(self, facts: Facts) -> "AnchoredRanker":
        return AnchoredRanker(self._network, self._budget, facts)

    def rough(self) -> "AnchoredRanker":
        return AnchoredRanker(self._network, ROUGH_BUDGET, self.facts)

    def logits(self, queries: EncodedQueries, hidden: Lists) -> SparseLogits:
        slots, which = queries.slot_runs()
        scored = self._run(make_batch(self.facts.schema, queries, hidden=hidden))
        backgrounds = self._backgrounds.get_many(slots, self._sweep)
        graph, shared = self.facts.graph, {}
        for query in (scored.shared != ABSENT).nonzero()[0].tolist():
            group = int(scored.shared[query])
            members = graph.link_entity[graph.group_links[group] : graph.group_links[group + 1]]
            background = backgrounds[which[query]]
            shared[query] = SharedRow.over(background, group, members, scored.bonus[query])
        reached = scored.pointers, scored.entity, scored.logit
        return SparseLogits(*reached, backgrounds, which, shared)

    def trace(self, queries: EncodedQueries, hidden: Lists) -> Trace:
        batch = make_batch(self.facts.schema, queries, hidden=hidden)
        return self._network.trace(self.facts.graph, batch, self._budget)

    def contributions(self, queries: EncodedQueries, hidden: Lists) -> dict[str, np.ndarray]:
        return by_prior_and_paths(self.logits(queries, hidden), queries.answers(self.facts.schema))

    def _run(self, batch: Batch) -> Scored:
        return self._network(self.facts.graph, batch, self._budget)

    def _sweep(self, slots: list[int]) -> Iterator[Background]:
        """Each slot's background: the logits of all entities for a query without anchors."""
        schema, entities = self.facts.schema, len(self.facts.entities)
        firsts = np.arange(0, entities, _SWEEP)
        start = np.tile(firsts, len(slots))
        listed = Lists(start, np.minimum(start + _SWEEP, entities), np.arange(entities, dtype="i4"))
        unbound = np.full((len(start), schema.max_arity), ABSENT)
        queries = EncodedQueries(np.repeat(slots, len(firsts)), unbound)
        # With no anchors, a query's rows are its candidates in the order they were listed.
        scored = self._run(make_batch(schema, queries, candidates=listed))
        return (Background(row.copy()) for row in scored.logit.reshape(len(slots), entities))


def by_prior_and_paths(logits: SparseLogits, answers: np.ndarray) -> dict[str, np.ndarray]:
    """`FittedRanker.contributions`, where the background is the prior."""
    pairs = zip(logits.which, answers, strict=True)
    prior = np.array([logits.backgrounds[which].logit[answer] for which, answer in pairs])
    return {"types": prior - logits.usual, "chain": logits.of(answers) - prior}
