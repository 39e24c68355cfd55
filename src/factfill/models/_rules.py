"""Networks that derive labelled relations from the others.

Both give a logit only to the tuples that their reasoning reaches. Any other tuple is false, and
so is a reached one whose hidden state is zero: an absent row means what a zero row means.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..kernels import find_rows, number_rows
from ..kernels.anchored import Budget, Scored
from ..logic import Domain, SparseRelation
from ..memory import check_fits
from ..sampling import make_batch
from ..stopping import check_time, is_timed
from ..store import ABSENT, Claims, EncodedQueries, Facts, Schema, offsets
from ._anchored import AnchoredNetwork, AnchoredShape
from ._channels import Channels
from ._machines import Grounding, build_machine, check_time_backward

FALSE = -6.0
"""The logit of a tuple that nothing speaks for."""
LOWEST = FALSE + 0.5
"""Tuples at or below this logit are never listed."""

_STEEPNESS = 4.0
_RANGE = 18.0
_PREFIX_LOGIT = -2.0
_FIRST_BUDGET = Budget(256, 2048, logical=True, floor=0.1, openness=2.0)
_TRAINING_LINKS = 1 << 15
_BATCH = 8192
_FIRST_RUN, _RUN_REACHES = 4, 1 << 17
"""First arguments in the first run, and about how many entities each further run is to reach. So
little is lost when a run is given up, and a sparse rule takes few runs."""
_WORK, _TIMED_WORK, _TRAINING_WORK = 1 << 33, 1 << 26, 1 << 28
"""The most numbers that the messages of one kernel call may hold. A fit has to notice its time
limit and Ctrl-C, and the second takes one core about a tenth of a second. The third leaves a
training batch of the usual shape whole, which is faster."""

Derived = Iterator[tuple[Claims, np.ndarray]]
Runs = Iterator[tuple[np.ndarray, list[tuple[Claims, np.ndarray]]]]
Wanted = Mapping[int, np.ndarray]
"""For some targets, the padded rows of the only tuples that matter. Others may be left out."""


class AnchoredRules(nn.Module):
    """Derives a tuple one argument at a time, with the anchored network in its logical mode.

    From each entity x it finds the y for which some `target(x, y, ...)` holds, from each such pair
    the z, and so on. For a unary target it reads the row of x itself. Gates prune, but the budget
    grows until it cuts nothing, so the cost is linear in the paths that the rule needs.
    """

    kind = "anchored"

    def __init__(self, schema: Schema, settings: dict[str, Any]) -> None:
        super().__init__()
        self.schema, self.budget = schema, _FIRST_BUDGET
        self._reached = 0  # entities, summed over all queries so far
        self.network = AnchoredNetwork(schema, AnchoredShape.pick(settings), logical=True)
        self.settings = {"depth": self.network.shape.depth, "width": self.network.shape.width}

    def forward(self, facts: Facts, queries: EncodedQueries, shift: float = 0.0) -> Scored:
        """Logits for the position after the last bound argument of each query.

        `shift` is added to the logits of all gates.
        """
        pieces = [
            scored for _, scored in self._pieces(facts, queries, shift, torch.is_grad_enabled())
        ]
        if len(pieces) == 1:
            return pieces[0]
        fields: list[Any] = [
            (torch.cat if isinstance(parts[0], Tensor) else np.concatenate)(parts)
            for parts in zip(*(each[1:] for each in pieces), strict=True)
        ]
        sizes = np.concatenate([np.diff(each.pointers) for each in pieces])
        return Scored(offsets(sizes), *fields)

    def _pieces(
        self, facts: Facts, queries: EncodedQueries, shift: float = 0.0, gradients: bool = False
    ) -> Iterator[tuple[slice, Scored]]:
        """Runs of queries, and their logits. The larger the budget, the shorter the run."""
        depth, width, start = self.settings["depth"], self.settings["width"], 0
        while start < len(queries.slot):
            check_time()
            rows, links = self.budget[:2]
            span = slice(start, start + self._queries_per_call(facts))
            with torch.set_grad_enabled(gradients):
                scored = self._scored(facts, queries.take(span), shift)
            if scored.complete.all() or (self.training and links >= _TRAINING_LINKS):
                check_time_backward(scored.logit)
                yield span, scored._replace(logit=FALSE + _RANGE * scored.logit)
                start = span.stop
                continue
            check_fits(
                4.0 * links * depth * (width * 20 + 100),
                f"A query that follows over {links:,} facts in one layer",
                "The model has not learned a sparse rule; fit it for longer.",
            )
            self.budget = self.budget._replace(
                rows=min(4 * rows, len(facts.entities)), links=4 * links
            )

    def _queries_per_call(self, facts: Facts) -> int:
        """In training it must not hang on the budget so far, which a resumed fit does not know."""
        work, links = _TIMED_WORK if is_timed() else _WORK, self.budget.links
        if self.training:
            work, links = _TRAINING_WORK, _TRAINING_LINKS
        messages = min(links, len(facts.graph.link_entity) + 1) * self.settings["depth"]
        return int(np.clip(work // (messages * self.settings["width"]), 1, _BATCH))

    def _scored(self, facts: Facts, queries: EncodedQueries, shift: float) -> Scored:
        batch = make_batch(self.schema, queries)
        unary = self.schema.slot_position[queries.slot] == 0
        batch.anchors[unary, 0] = queries.arguments[unary, 0]
        budget = self.budget._replace(openness=self.budget.openness + shift)
        scored = self.network(facts.graph, batch, budget)
        self._reached += len(scored.entity)
        return scored

    def candidates(self, queries: EncodedQueries, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """The query of each logit, and a mask of those that answer it."""
        query = np.repeat(np.arange(len(queries.slot)), np.diff(scored.pointers))
        unary = self.schema.slot_position[queries.slot] == 0
        return query, ~unary[query] | (scored.entity == queries.arguments[query, 0])

    def derive(
        self,
        facts: Facts,
        targets: Sequence[int],
        first: np.ndarray,
        lowest: float,
        wanted: Wanted | None = None,
    ) -> Derived:
        """Batches of the tuples that start with one of `first`, and whose logit tops `lowest`."""
        for target in targets:
            prefixes = np.full((len(first), self.schema.max_arity), ABSENT, np.int32)
            prefixes[:, 0], position = first, min(1, self.schema.arities[target] - 1)
            logit = np.full(len(first), np.inf, np.float32)
            rows = (wanted or {}).get(target)
            yield from self._extend(facts, target, position, prefixes, logit, lowest, rows)

    def derive_runs(
        self,
        facts: Facts,
        targets: Sequence[int],
        first: np.ndarray,
        lowest: float,
        most: int,
        wanted: Wanted | None = None,
    ) -> Runs:
        """As `derive`, for runs of `first` in their order, until `most` entities are reached.

        While gates stand open to a hub, each query reaches most of the graph.
        """
        self.budget = _FIRST_BUDGET  # earlier weights may have grown it
        before, done, count = self._reached, 0, _FIRST_RUN
        while len(run := first[done : done + count]):
            batches = []
            for batch in self.derive(facts, targets, np.sort(run), lowest, wanted):
                if self._reached - before > most:
                    return
                batches.append(batch)
            yield run, batches
            done += count
            count = _RUN_REACHES * done // max(done, self._reached - before) + 1

    def _extend(
        self,
        facts: Facts,
        target: int,
        position: int,
        prefixes: np.ndarray,
        above: np.ndarray,
        lowest: float,
        wanted: np.ndarray | None,
    ) -> Derived:
        """A tuple's logit is the lowest along the way."""
        slot, last = (
            self.schema.first_slot[target] + position,
            position + 1 == self.schema.arities[target],
        )
        if wanted is not None:  # a prefix that no wanted tuple has is not worth extending
            heads = number_rows(wanted[:, : max(position, 1)])[0]
            useful = find_rows(heads, prefixes[:, : max(position, 1)]) != ABSENT
            prefixes, above = prefixes[useful], above[useful]
        asked = EncodedQueries(np.full(len(prefixes), slot), prefixes)
        for span, scored in self._pieces(facts, asked):
            queries = asked.take(span)
            query, kept = self.candidates(queries, scored)
            logit = np.minimum(scored.logit.cpu().numpy(), above[span][query])
            kept = np.flatnonzero(kept & (logit > (lowest if last else max(lowest, _PREFIX_LOGIT))))
            tuples = queries.arguments[query[kept]]
            tuples[:, position] = scored.entity[kept]
            if last:
                yield Claims(np.full(len(kept), target, np.int32), tuples), logit[kept]
            else:
                yield from self._extend(
                    facts, target, position + 1, tuples, logit[kept], lowest, wanted
                )


class MachineRules(nn.Module):
    """SpaLoc or an NLM, with facts as its input channels and a linear head for each target."""

    def __init__(self, schema: Schema, kind: str, settings: dict[str, Any]) -> None:
        super().__init__()
        self.schema, self.kind = schema, kind
        self.inputs, self.outputs = Channels(settings["inputs"]), Channels(settings["outputs"])
        self.machine = build_machine(kind, self.inputs.counts, set(self.outputs.counts), settings)
        self.heads = nn.ModuleDict(
            {
                str(r): nn.Linear(self.machine.channels, n, bias=False)
                for r, n in self.outputs.counts.items()
            }
        )
        patterns = {"inputs": self.inputs.patterns, "outputs": self.outputs.patterns}
        self.settings = {**asdict(self.machine.shape), **patterns}

    def forward(
        self, facts: Facts, domain: Domain
    ) -> tuple[dict[int, SparseRelation], list[Grounding]]:
        """The logits of each arity, with one channel per output, and the gates on the way."""
        ones: Tensor = next(self.parameters()).new_ones(len(facts))
        output = self.machine(
            domain, self.inputs.relations(facts.claims(), domain.world, ones), self.heads
        )
        logits = {
            arity: SparseRelation(found.rows, FALSE + _STEEPNESS * found.values)
            for arity, found in output.features.items()
        }
        return logits, output.groundings

    def derive(
        self,
        facts: Facts,
        targets: Sequence[int],
        first: np.ndarray,
        lowest: float,
        wanted: Wanted | None = None,
        domain: Domain | None = None,
    ) -> Derived:
        """As `AnchoredRules.derive`, from one pass. By default the graph is a single world."""
        with torch.no_grad():
            logits, _ = self(facts, domain or whole(facts))
        asked = np.bincount(first, minlength=len(facts.entities)) > 0
        for relation in logits.values():
            values = relation.values.cpu().numpy()
            row, channel = ((values > lowest) & asked[relation.rows[:, 1:2]]).nonzero()
            for span in (slice(i, i + 32 * _BATCH) for i in range(0, len(row), 32 * _BATCH)):
                claims = self.outputs.decode(relation.rows[row[span]], channel[span])
                kept = np.isin(claims.relation, targets)
                yield claims.take(kept), values[row[span], channel[span]][kept]

    def derive_runs(
        self,
        facts: Facts,
        targets: Sequence[int],
        first: np.ndarray,
        lowest: float,
        most: int,
        wanted: Wanted | None = None,
    ) -> Runs:
        """A pass cannot be divided, so there is one run, whatever it costs."""
        yield first, list(self.derive(facts, targets, first, lowest))

    def groundings(self, facts: Facts) -> list[Grounding]:
        with torch.no_grad():
            return self(facts, whole(facts))[1]


def whole(facts: Facts) -> Domain:
    return Domain(np.array([len(facts.entities)]), facts.neighbours.lists)


RuleNetwork = AnchoredRules | MachineRules
