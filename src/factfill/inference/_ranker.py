"""What a model without labels becomes on one graph: logits for the answers to queries."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from ..kernels import thread_count
from ..kernels.anchored import Trace
from ..prefetching import prefetched
from ..progress import Progress
from ..stopping import check_time
from ..store import EncodedQueries, Facts, Lists, run_starts
from ._logits import Logits
from ._sparse_logits import MANY_EXCLUDED

_BATCH_QUERIES = 512  # enough to share among threads, and few enough to notice Ctrl-C
_BATCH_CELLS = 1 << 23
"""The most background logits, and the most excluded answers, that one batch brings in."""
_DENSE_COST = 4  # about how many copies of a dense batch's logits are alive at once


class Ranker(ABC):
    """Gives each entity a logit as the answer to a query."""

    facts: Facts
    dense = False  # whether it computes a logit for every entity and query, which takes memory

    @abstractmethod
    def logits(self, queries: EncodedQueries, hidden: Lists) -> Logits:
        """For queries that are sorted by slot. `hidden` has the ids of facts that each ignores."""

    def batch_keys(self, hidden: Lists) -> np.ndarray:
        """Within a slot, queries with equal keys are cheaper if they stand together."""
        return np.zeros(len(hidden.start), np.int8)

    def check_affordable(self, queries: int) -> None:  # noqa: B027
        """Raise an InputError if ranking for so many queries would take unreasonably long."""


class FittedRanker(Ranker):
    """A model's ranker. Its further methods serve particular commands, and have defaults."""

    reads_facts = True  # false if its logits come from its weights alone
    can_hide = False  # whether hiding a fact from a query is the same as removing it

    @abstractmethod
    def on(self, facts: Facts) -> "FittedRanker":
        """The same ranker on other facts, which have the same entities."""

    def check_known(self, entities: np.ndarray) -> None:
        """Raise an InputError if it has nothing to say about one of these entities."""

    def blended(self, queries: EncodedQueries) -> np.ndarray:
        """A mask of the queries to which parts that are tied to entities contribute."""
        return np.zeros(len(queries.slot), bool)

    def remembers(self, facts: Facts, others: list[Facts]) -> bool:
        """Whether it was fitted to one of these facts. `others` are further true facts."""
        return False

    def without_memory(self) -> "FittedRanker | None":
        """What is left of it without the parts that remember their training facts."""
        return self

    def rough(self) -> "FittedRanker | None":
        """A much cheaper ranker with similar logits, by which `infer` chooses what to ask."""
        return None

    def trace(self, queries: EncodedQueries, hidden: Lists) -> Trace | None:
        """The messages that it sends for these queries, if it works by sending messages."""
        return None

    def contributions(self, queries: EncodedQueries, hidden: Lists) -> dict[str, np.ndarray]:
        """How far each query's own answer is raised above the usual logit, by `Evidence.basis`."""
        return {"chain": np.ones(len(queries.slot)), "types": np.zeros(len(queries.slot))}


def rank_in_batches(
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
    hidden, given = hidden or Lists.shared(count), facts.answers(queries)
    spared = queries.answers(facts.schema)
    # By `given.start`, so that a hub's queries come together.
    order = np.lexsort((given.start, ranker.batch_keys(hidden), queries.slot))
    cells = (given.sizes + (known.sizes if known else 0))[order]
    cells = np.where(run_starts(given.start[order]), cells, np.minimum(cells, MANY_EXCLUDED))
    cells += (run_starts(queries.slot[order]) + _DENSE_COST * ranker.dense) * len(facts.entities)
    batches = list(_divide(order, cells.cumsum()))

    def compute(batch: np.ndarray) -> Logits:
        check_time()
        return ranker.logits(queries.take(batch), hidden.take(batch))

    computed: Iterator[Logits] = map(compute, batches)
    # What follows the kernels uses only one core. But a dense batch may take minutes, and Ctrl-C
    # would not reach it in another thread.
    if len(batches) > 1 and thread_count() > 1 and not ranker.dense:
        computed = prefetched(computed)
    with Progress(label, count) as bar:
        for batch, logits in zip(batches, computed, strict=True):
            out = given.take(batch)
            if freed and freed.sizes[batch].any():
                out = out.minus(freed.take(batch))
            logits = logits.without(out, spared[batch])
            yield batch, logits.without(known.take(batch), spared[batch]) if known else logits
            bar.update(len(batch))


def _divide(order: np.ndarray, cells: np.ndarray) -> Iterator[np.ndarray]:
    """`cells` is the running total of what the queries bring in."""
    first = 0
    while first < len(order):
        last = min(first + _BATCH_QUERIES, int(cells.searchsorted(cells[first] + _BATCH_CELLS)))
        yield order[first:last]
        first = last
