"""What every backend of the anchored network takes and returns.

docs/architecture.md gives the formulas, and `reference.py` is their most readable form.
"""

from typing import Any, NamedTuple

import numpy as np

from ...store import Lists

Array = Any
"""A tensor at the interface, and a NumPy array inside the CPU kernels."""

# Rows of `Tables.context`, at each layer and at the head.
STATE_SCALE, PROFILE_SCALE, BIAS = 0, 1, 2
# Its other rows at a layer,
GATE_STATE, GATE_PROFILE, KEY_QUERY, KEY_SIZE = 3, 4, 5, 6
# and at the head.
READOUT, PRIOR_SCALE, PRIOR_BIAS, PRIOR_READOUT = 3, 4, 5, 6
CONTEXT_ROWS = 7

# Rows of `Tables.relation`, for each layer and slot.
KEY, SCALE, SHIFT, ARRIVAL = 0, 1, 2, 3
RELATION_ROWS = 4

# `Tables.relation` and `Tables.profile` go on past the last slot, with entries for a slot's role
# in the query. They let a rule such as "the relation is symmetric" be learned once for all.
ASKED, BOUND, OTHER = 0, 1, 2
ROLES = 3

FADE = np.float32(4)
"""A gate g above the cut t passes min(g, FADE * (g - t)), so it fades to zero at the cut."""
HALF_PRESENT = np.float32(0.25)
"""A row that gates of total weight m have reached counts by m / (m + HALF_PRESENT)."""
SIZE_PENALTY = np.float32(0.5)
"""A group's gate starts out lower by this much per unit of log(1 + size)."""
ANCHOR_LINKS = 8
"""The first layer, in which only the anchors send, may send this many times the usual links."""
SHARED_GAIN = np.float32(0.25)


class Tables(NamedTuple):
    """The differentiable inputs, all float32 and ending in an axis of the network's width.

    Where no gradient is needed, one `context` and one `start` may serve all queries.
    """

    profile: Array  # [slots + ROLES, width]
    relation: Array  # [depth, slots + ROLES, RELATION_ROWS, width]
    mix: Array  # [depth + 1, width, width]
    context: Array  # [queries, depth + 1, CONTEXT_ROWS, width]
    start: Array  # [queries, arity, width], not negative

    def for_each(self, queries: int) -> "Tables":
        """With a `context` and a `start` for each query, where one of each served them all."""
        if len(self.context) == queries:
            return self
        first = [0] * queries
        return self._replace(context=self.context[first], start=self.start[first])


class Budget(NamedTuple):
    """The most that one layer may do for one query, and how it does it.

    A `logical` network asks whether paths exist, and not how many: it takes the maximum of
    messages instead of their sum, and sees every group as if it had one fact.
    """

    rows: int  # entities that send messages
    links: int  # messages sent; unless logical, a group that needs over half is not followed
    logical: bool = False
    floor: float = 1e-3  # a gate at or below this is closed, whatever else the budget allows
    openness: float = 0.0  # added to the logit of every gate


class Batch(NamedTuple):
    """Queries, and what each may see of the graph."""

    slot: np.ndarray  # [queries]
    anchors: np.ndarray  # [queries, arity]; ABSENT at the asked position
    answer: np.ndarray  # [queries]; scored even if no path reaches it; may be ABSENT
    candidates: Lists  # more entities to score, reached or not
    hidden: Lists  # ids of facts that the query must not see
    seed: np.ndarray  # [queries]; decides which facts and groups drop out
    fact_dropout: np.ndarray  # [queries]; the share of facts that are not followed
    profile_dropout: np.ndarray  # [queries]; the share of groups left out of profiles

    def take(self, which: slice) -> "Batch":
        return Batch._make(x.take(which) if isinstance(x, Lists) else x[which] for x in self)


class Contrast(NamedTuple):
    """What the answer competes with in the loss."""

    excluded: Lists  # other right answers, ascending; they do not compete
    log_weight: np.ndarray  # per value of `Batch.candidates`: how many entities it stands for


class Scored(NamedTuple):
    """Logits of the reached entities, the answer and the candidates, query after query."""

    pointers: np.ndarray  # [queries + 1]
    entity: np.ndarray
    logit: Array
    traffic: Array  # [queries]; the gates of all messages sent and rows extended, summed
    complete: np.ndarray  # [queries]; false if the budget cut an open gate
    shared: np.ndarray  # [queries]; the group whose far ends are one shared row, or ABSENT
    bonus: np.ndarray  # [queries]; what that adds to their logits. The listed ones have it already


class Trace(NamedTuple):
    """Every message of a batch, and the derivative of its answer's logit by its strength."""

    query: np.ndarray  # ascending
    layer: np.ndarray
    source: np.ndarray  # entities
    target: np.ndarray
    fact: np.ndarray
    effect: np.ndarray


def links_of(budget: Budget, layer: int) -> int:
    return budget.links * (1 if layer or budget.logical else ANCHOR_LINKS)


def chance(item: Array, seed: Array) -> Array:
    """A hash of two integers below 2^31, uniform on [0, 2^24), for integers and tensors alike."""
    mixed = (item * 0x2C1B3C6D + seed) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 15)) * 0x297A2D39) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 13)) * 0x45D9F3B5) & 0xFFFFFFFF
    return mixed >> 8


CHANCES = 1 << 24
PROFILE_SALT = 0x5BD1E995
"""Makes the groups that drop out of profiles independent of the facts that drop out."""
