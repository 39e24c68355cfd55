"""Deriving labelled tuples with the anchored network. It needs PyTorch only on a GPU."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...files import under
from ...inference import FALSE, Derived, Deriver, Part, Runs, Wanted
from ...kernels import find_rows, number_rows
from ...kernels.anchored import Batch, Budget, Scored
from ...memory import check_fits
from ...sampling import make_batch
from ...stopping import check_time, is_timed
from ...store import ABSENT, Claims, EncodedQueries, Facts, Graph, Schema
from .predict import FrozenNetwork
from .settings import AnchoredSize

_RANGE = 18.0  # multiplies the network's output, so that an output of 1 is far above FALSE
_PREFIX_LOGIT = -2.0  # a prefix below this is not extended, as each one costs a query
# `rows` and `links` grow as needed. A gate under `floor` is shut, and `openness` starts all open.
_FIRST_BUDGET = Budget(256, 2048, logical=True, floor=0.1, openness=2.0)
_TRAINING_LINKS = 1 << 15  # in training the budget stops here, as open gates would flood a hub
_BATCH = 8192  # queries in one kernel call; it bounds their tables
_FIRST_RUN = 4  # first arguments; few, as nothing is known yet of what one costs
_RUN_REACHES = 1 << 17  # entities that each later run is to reach; a run that is given up is lost
# The most numbers in the messages of one kernel call:
_WORK = 1 << 33  # without a clock, large calls are fastest
_TIMED_WORK = 1 << 26  # a tenth of a second on one core, to notice the time limit and Ctrl-C
_TRAINING_WORK = 1 << 28  # leaves a training batch of the usual shape whole, which is faster


class UnboundedRunner:
    """Runs queries with a budget that grows until it cuts nothing. Only gates prune then."""

    def __init__(self, size: AnchoredSize) -> None:
        self._size = size
        self.budget = _FIRST_BUDGET  # the last that was needed; it decides speed, and no result

    def run(
        self,
        network: Callable[[Graph, Batch, Budget], Scored],
        facts: Facts,
        queries: EncodedQueries,
        shift: float = 0.0,
        training: bool = False,
    ) -> Iterator[tuple[slice, Scored]]:
        """Runs of queries, and their logits. The larger the budget, the shorter the run."""
        budget, start = self.budget, 0
        while start < len(queries.slot):
            check_time()
            span = slice(start, start + self._queries_per_call(facts, budget.links, training))
            batch = _batch(facts.schema, queries.take(span))
            scored = network(facts.graph, batch, budget._replace(openness=budget.openness + shift))
            if scored.complete.all() or (training and budget.links >= _TRAINING_LINKS):
                yield span, scored._replace(logit=FALSE + _RANGE * scored.logit)
                start = span.stop
                continue
            check_fits(
                4.0 * budget.links * self._size.depth * (self._size.width * 20 + 100),
                f"A query that follows over {budget.links:,} facts in one layer",
                "The model has not learned a sparse rule; fit it for longer.",
            )
            rows = min(4 * budget.rows, len(facts.entities))
            self.budget = budget = budget._replace(rows=rows, links=4 * budget.links)

    def _queries_per_call(self, facts: Facts, links: int, training: bool) -> int:
        work = _TIMED_WORK if is_timed() else _WORK
        if training:  # it must not depend on the budget so far, which a resumed fit does not know
            work, links = _TRAINING_WORK, _TRAINING_LINKS
        messages = min(links, len(facts.graph.link_entity) + 1) * self._size.depth
        return int(np.clip(work // (messages * self._size.width), 1, _BATCH))


def _batch(schema: Schema, queries: EncodedQueries) -> Batch:
    """A query for a unary target starts from the entity that it asks about."""
    batch, unary = make_batch(schema, queries), schema.slot_position[queries.slot] == 0
    batch.anchors[unary, 0] = queries.arguments[unary, 0]
    return batch


def answer_mask(
    schema: Schema, queries: EncodedQueries, scored: Scored
) -> tuple[np.ndarray, np.ndarray]:
    """The query of each logit, and a mask of the logits that answer their query."""
    query = np.repeat(np.arange(len(queries.slot)), np.diff(scored.pointers))
    unary = schema.slot_position[queries.slot] == 0
    return query, ~unary[query] | (scored.entity == queries.arguments[query, 0])


class AnchoredRulePart(Part):
    def bind(self, facts: Facts, device: str = "cpu") -> "AnchoredDeriver":
        network = FrozenNetwork(self.schema, under("network.", self.arrays), device, logical=True)
        return AnchoredDeriver(network, UnboundedRunner(AnchoredSize(**self.settings)), facts)


@dataclass
class _Search:
    """One call's request, and the entities that its queries have reached so far."""

    lowest: float
    wanted: Wanted
    reached: int = 0


class AnchoredDeriver(Deriver):
    """Derives a tuple one argument at a time, at a cost that is linear in the rule's paths.

    From each entity x it finds the y for which some `target(x, y, ...)` holds, from each such pair
    the z, and so on. For a unary target it reads the row of x itself.
    """

    one_pass = False

    def __init__(self, network: FrozenNetwork, runner: UnboundedRunner, facts: Facts) -> None:
        self.network, self.runner, self.facts = network, runner, facts

    def derive(
        self, targets: Sequence[int], first: np.ndarray, lowest: float, wanted: Wanted | None = None
    ) -> Derived:
        return self._derive(targets, first, _Search(lowest, wanted or {}))

    def derive_runs(
        self,
        targets: Sequence[int],
        first: np.ndarray,
        lowest: float,
        most: int,
        wanted: Wanted | None = None,
    ) -> Runs:
        """Runs are sized by what the earlier ones reached, which near a hub is everything."""
        search, done, count = _Search(lowest, wanted or {}), 0, _FIRST_RUN
        while len(run := first[done : done + count]):
            batches = []
            for batch in self._derive(targets, np.sort(run), search):
                if search.reached > most:
                    return
                batches.append(batch)
            yield run, batches
            done += count
            count = _RUN_REACHES * done // max(done, search.reached) + 1

    def _derive(self, targets: Sequence[int], first: np.ndarray, search: _Search) -> Derived:
        schema = self.facts.schema
        for target in targets:
            prefixes = np.full((len(first), schema.max_arity), ABSENT, np.int32)
            prefixes[:, 0], position = first, min(1, schema.arities[target] - 1)
            logit = np.full(len(first), np.inf, np.float32)
            yield from self._extend(target, position, prefixes, logit, search)

    def _extend(
        self, target: int, position: int, prefixes: np.ndarray, above: np.ndarray, search: _Search
    ) -> Derived:
        """A tuple's logit is the lowest along the way. `above` has that of each prefix."""
        schema = self.facts.schema
        last = position + 1 == schema.arities[target]
        lowest = search.lowest if last else max(search.lowest, _PREFIX_LOGIT)
        if target in search.wanted:  # a prefix that no wanted tuple has is not worth extending
            heads = number_rows(search.wanted[target][:, : max(position, 1)])[0]
            useful = find_rows(heads, prefixes[:, : max(position, 1)]) != ABSENT
            prefixes, above = prefixes[useful], above[useful]
        slot = schema.first_slot[target] + position
        asked = EncodedQueries(np.full(len(prefixes), slot), prefixes)
        for span, scored in self.runner.run(self.network, self.facts, asked):
            search.reached += len(scored.entity)
            query, kept = answer_mask(schema, asked.take(span), scored)
            logit = np.minimum(scored.logit, above[span][query])
            kept = np.flatnonzero(kept & (logit > lowest))
            tuples = prefixes[span][query[kept]]
            tuples[:, position] = scored.entity[kept]
            if last:
                yield Claims(np.full(len(kept), target, np.int32), tuples), logit[kept]
            else:
                yield from self._extend(target, position + 1, tuples, logit[kept], search)
