"""A trained network, put to work on one graph."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Protocol, TypeVar, runtime_checkable

import numpy as np
import torch

from ..kernels.anchored import Batch, Scored
from ..progress import progress
from ..sampling import make_batch
from ..stopping import check_time
from ..store import ABSENT, EncodedQueries, Facts, Lists
from ._anchored import AnchoredNetwork
from ._background import Background, SharedRow
from ._dense_logits import Logits
from ._logits import MANY_EXCLUDED, SparseLogits

_BATCH_QUERIES = 512
_BATCH_CELLS = 1 << 23
"""The most background logits, and the most excluded answers, that one batch brings in."""
_DENSE_COST = 4
_CACHED_CELLS, _CACHED_SLOTS = 1 << 24, 16
_SWEEP = 2048
"""Backgrounds are scored as queries without anchors, which list this many entities each."""

Value = TypeVar("Value")


class SlotCache(Generic[Value]):
    """Values for the slots that were asked about last. Each is as long as the list of entities."""

    def __init__(self, entities: int) -> None:
        self._values: OrderedDict[int, Value] = OrderedDict()
        self._most = max(_CACHED_SLOTS, _CACHED_CELLS // entities)

    def get(self, slots: list[int], make: Callable[[list[int]], Iterable[Value]]) -> list[Value]:
        """`make` gives the values of the slots that are not in the cache."""
        values = self._values
        if missing := [slot for slot in slots if slot not in values]:
            values.update(zip(missing, make(missing), strict=True))
        found = [values[slot] for slot in slots]
        for slot in slots:
            values.move_to_end(slot)
        while len(values) > self._most:
            values.popitem(last=False)
        return found


@runtime_checkable
class Ranker(Protocol):
    """What evaluation and prediction need of a model that is bound to a graph."""

    @property
    def facts(self) -> Facts: ...

    @property
    def cells(self) -> int:
        """The logits that it holds for each query, beyond its budget."""

    def logits(self, queries: EncodedQueries, hidden: Lists) -> Logits:
        """Logits for queries that are sorted by slot, each blind to its hidden facts."""

    def tied(self, queries: EncodedQueries) -> np.ndarray:
        """A mask of the queries to which parts that are tied to entities contribute."""

    def check_affordable(self, queries: int) -> None:
        """Raise an InputError if ranking for so many queries would take unreasonably long."""


class NetworkRanker:
    """Ranks with a network whose weights no longer change, and keeps its recent backgrounds."""

    cells = 0

    def __init__(self, network: AnchoredNetwork, facts: Facts) -> None:
        self.network, self.facts = network, facts
        self._backgrounds = SlotCache[Background](len(facts.entities))
        self._slot_tables: dict[torch.device, tuple[torch.Tensor, torch.Tensor]] = {}

    def logits(self, queries: EncodedQueries, hidden: Lists) -> SparseLogits:
        slots, which = np.unique(queries.slot, return_inverse=True)
        scored = self._run(make_batch(self.facts.schema, queries, hidden=hidden))
        backgrounds = self._backgrounds.get(slots.tolist(), self._sweep)
        graph, shared = self.facts.graph, {}
        for query in np.flatnonzero(scored.shared != ABSENT).tolist():
            group = int(scored.shared[query])
            members = graph.link_entity[graph.group_links[group] : graph.group_links[group + 1]]
            shared[query] = SharedRow.over(
                backgrounds[which[query]], group, members, scored.bonus[query]
            )
        return SparseLogits(
            scored.pointers, scored.entity, scored.logit, backgrounds, which, shared
        )

    def tied(self, queries: EncodedQueries) -> np.ndarray:
        return np.zeros(len(queries.slot), bool)

    def check_affordable(self, queries: int) -> None:
        """Any number is, as each has a budget."""

    def _run(self, batch: Batch) -> Scored:
        with torch.no_grad():
            if (device := self.network.mix.device) not in self._slot_tables:
                self._slot_tables[device] = self.network.slot_tables()
            scored = self.network(self.facts.graph, batch, by_slot=self._slot_tables[device])
        return scored._replace(logit=scored.logit.cpu().numpy())

    def _sweep(self, slots: list[int]) -> Iterator[Background]:
        schema, entities = self.facts.schema, len(self.facts.entities)
        firsts = np.arange(0, entities, _SWEEP)
        start = np.tile(firsts, len(slots))
        listed = Lists(start, np.minimum(start + _SWEEP, entities), np.arange(entities, dtype="i4"))
        unbound = np.full((len(start), schema.max_arity), ABSENT)
        queries = EncodedQueries(np.repeat(slots, len(firsts)), unbound)
        # With no anchors, a query's rows are its candidates in the order they were listed.
        scored = self._run(make_batch(schema, queries, candidates=listed))
        return (Background(row.copy()) for row in scored.logit.reshape(len(slots), entities))


def answer(
    ranker: Ranker,
    queries: EncodedQueries,
    *,
    hidden: Lists | None = None,
    known: Lists | None = None,
    freed: Lists | None = None,
    label: str = "Ranking",
) -> Iterator[tuple[np.ndarray, Logits]]:
    """Yield (indexes into `queries`, their logits), in batches of bounded size.

    Answers that are among the facts or in `known` are out of the running, except a query's own
    and those that are `freed`.
    """
    facts, count = ranker.facts, len(queries.slot)
    ranker.check_affordable(count)
    hidden, known = hidden or Lists.shared(count), known or Lists.shared(count)
    given, own = facts.answers(queries), queries.answers(facts.schema)
    order = np.lexsort((given.start, queries.slot))  # so that a hub's queries come together
    new_slot = np.diff(queries.slot[order], prepend=-1) > 0
    cells, repeated = (
        (given.sizes + known.sizes)[order],
        np.diff(given.start[order], prepend=-1) == 0,
    )
    cells = np.where(repeated, np.minimum(cells, MANY_EXCLUDED), cells) + _DENSE_COST * ranker.cells
    cells = np.cumsum(cells + new_slot * len(facts.entities))
    first = 0
    with progress(label, count) as bar:
        while first < count:
            check_time()
            last = min(first + _BATCH_QUERIES, int(cells.searchsorted(cells[first] + _BATCH_CELLS)))
            batch = order[first:last]
            logits = ranker.logits(queries.take(batch), hidden.take(batch))
            out = given.take(batch)
            if freed and freed.sizes[batch].any():
                out = out.minus(freed.take(batch))
            yield batch, logits.without(out, own[batch]).without(known.take(batch), own[batch])
            bar.update(last - first)
            first = last
