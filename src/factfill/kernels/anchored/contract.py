"""What every backend of the anchored network takes and returns.

docs/architecture.md gives the formulas, and `reference.py` is their most readable form.
"""

from typing import NamedTuple

import numpy as np

from ...compiling import Array
from ...store import Lists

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

# These four are part of the network's definition: saved models were trained with them.
HALF_PRESENT = np.float32(0.25)
"""A row reached by gates of total weight m counts by m / (m + this): one open gate gives 0.8."""
SIZE_PENALTY = np.float32(0.5)
"""Lowers a group's gate logit per unit of log(1 + size), so that costly groups start out behind."""
ANCHOR_LINKS = 8
"""The first layer may send this many times more, as a query has no path if its anchors cannot."""
SHARED_GAIN = np.float32(0.25)  # damps the shared row's bonus, a sum of terms of one sign

PROFILE_SALT = 0x5BD1E995  # arbitrary bits, so that groups drop out independently of facts


class Tables(NamedTuple):
    """The differentiable inputs, all float32 and ending in an axis of the network's width.

    Where no gradient is needed, one `context` and one `start` may serve all queries.
    """

    profile: Array  # [slots + ROLES, width]
    relation: Array  # [depth, slots + ROLES, RELATION_ROWS, width]
    mix: Array  # [depth + 1, width, width]
    context: Array  # [queries, depth + 1, CONTEXT_ROWS, width]
    start: Array  # [queries, arity, width], not negative

    def per_query(self, queries: int) -> "Tables":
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
        return Batch._make(f.take(which) if isinstance(f, Lists) else f[which] for f in self)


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
