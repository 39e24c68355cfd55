"""Networks that derive labelled relations from the others.

Both give a logit only to the tuples that their reasoning reaches. Any other tuple is false, and
so is a reached one whose hidden state is zero: an absent row means what a zero row means.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..facts import ABSENT, Claims, Facts, Questions, Schema
from ..kernels import Budget, Scored
from ..logic import Domain, SparseRelation
from ..memory import check_fits
from ..sampling import make_batch
from ._anchored import AnchoredNetwork, AnchoredShape
from ._channels import Channels
from ._machines import Grounding, build_machine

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

Derived = Iterator[tuple[Claims, np.ndarray]]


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
        self.network = AnchoredNetwork(schema, AnchoredShape.pick(settings), logical=True)
        self.settings = {"depth": self.network.shape.depth, "width": self.network.shape.width}

    def forward(self, facts: Facts, questions: Questions, shift: float = 0.0) -> Scored:
        """Logits for the position after the last bound argument of each query.

        `shift` is added to the logits of all gates.
        """
        batch = make_batch(self.schema, questions)
        unary = self.schema.slot_position[questions.slot] == 0
        batch.anchors[unary, 0] = questions.arguments[unary, 0]
        while True:
            scored = self.network(
                facts.graph, batch, self.budget._replace(openness=self.budget.openness + shift)
            )
            rows, links = self.budget[:2]
            if scored.complete.all() or (self.training and links >= _TRAINING_LINKS):
                return scored._replace(logit=FALSE + _RANGE * scored.logit)
            check_fits(
                4.0 * links * self.settings["depth"] * (self.settings["width"] * 20 + 100),
                f"A query that follows over {links:,} facts in one layer",
                "The model has not learned a sparse rule; fit it for longer.",
            )
            self.budget = self.budget._replace(
                rows=min(4 * rows, len(facts.entities)), links=4 * links
            )

    def candidates(self, questions: Questions, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
        """The query of each logit, and a mask of those that answer it."""
        query = np.repeat(np.arange(len(questions.slot)), np.diff(scored.pointers))
        unary = self.schema.slot_position[questions.slot] == 0
        return query, ~unary[query] | (scored.entity == questions.arguments[query, 0])

    def derive(
        self, facts: Facts, targets: Sequence[int], first: np.ndarray, lowest: float
    ) -> Derived:
        """Batches of the tuples that start with one of `first`, and whose logit tops `lowest`."""
        for target in targets:
            prefixes = np.full((len(first), self.schema.max_arity), ABSENT, np.int32)
            prefixes[:, 0], position = first, min(1, self.schema.arities[target] - 1)
            logit = np.full(len(first), np.inf, np.float32)
            yield from self._extend(facts, target, position, prefixes, logit, lowest)

    def _extend(
        self,
        facts: Facts,
        target: int,
        position: int,
        prefixes: np.ndarray,
        above: np.ndarray,
        lowest: float,
    ) -> Derived:
        """A tuple's logit is the lowest along the way."""
        slot, last = (
            self.schema.first_slot[target] + position,
            position + 1 == self.schema.arities[target],
        )
        for start in range(0, len(prefixes), _BATCH):
            span = slice(start, start + _BATCH)
            questions = Questions(np.full(len(prefixes[span]), slot), prefixes[span])
            with torch.no_grad():
                scored = self(facts, questions)
            query, kept = self.candidates(questions, scored)
            logit = np.minimum(scored.logit.cpu().numpy(), above[span][query])
            kept = np.flatnonzero(kept & (logit > (lowest if last else max(lowest, _PREFIX_LOGIT))))
            tuples = questions.arguments[query[kept]]
            tuples[:, position] = scored.entity[kept]
            if last:
                yield Claims(np.full(len(kept), target, np.int32), tuples), logit[kept]
            else:
                yield from self._extend(facts, target, position + 1, tuples, logit[kept], lowest)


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
        domain: Domain | None = None,
    ) -> Derived:
        """As `AnchoredRules.derive`, from one pass. By default the graph is a single world."""
        with torch.no_grad():
            logits, _ = self(facts, domain or whole(facts))
        wanted = np.bincount(first, minlength=len(facts.entities)) > 0
        for relation in logits.values():
            values = relation.values.cpu().numpy()
            row, channel = ((values > lowest) & wanted[relation.rows[:, 1:2]]).nonzero()
            for span in (slice(i, i + 32 * _BATCH) for i in range(0, len(row), 32 * _BATCH)):
                claims = self.outputs.decode(relation.rows[row[span]], channel[span])
                kept = np.isin(claims.relation, targets)
                yield claims.take(kept), values[row[span], channel[span]][kept]

    def groundings(self, facts: Facts) -> list[Grounding]:
        with torch.no_grad():
            return self(facts, whole(facts))[1]


def whole(facts: Facts) -> Domain:
    return Domain(np.array([len(facts.entities)]), facts.neighbours.lists)


RuleNetwork = AnchoredRules | MachineRules
