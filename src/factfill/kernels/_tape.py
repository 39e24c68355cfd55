"""The scratch memory of the CPU kernels: what one query's forward pass leaves for its backward.

Its size follows from the budget, not from the graph, and one thread reuses it for every query, so
it stays in the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from ._simd import as_rows
from .contract import Budget, links_of


def _record(integers: str, floats: str = "") -> np.dtype:
    fields = [(name, "i4") for name in integers.split()] + [(name, "f4") for name in floats.split()]
    return np.dtype(fields, align=True)


# An entity that the query has reached, or has to score. `cell` is its place in the hash table.
_ROW = _record("entity cell shares", "mass logit log_weight d_mass d_logit")
# A row whose hidden state is computed at one layer, or at the head.
_SENDER = _record("row", "mass sigmoid gate weight d_weight")
# The messages that one sender passes along one of its groups.
_BUNDLE = _record("sender group first last", "log_size sigmoid gate weight d_weight")
# An argument of a fact wider than a triple, where messages from the other arguments meet.
_JOINT = _record("row slot cell")
# Where a layer's senders, bundles, shared bundles and joints begin, and where its budgets cut.
_LAYER = _record("senders bundles shared joints", "sender_cut bundle_cut shared_cut")
_COUNTS = _record("rows reached senders bundles links joints cuts shared", "traffic bonus")


class Tape(NamedTuple):
    counts: np.ndarray
    layers: np.ndarray
    lost: np.ndarray  # the group of each incidence of the hidden facts
    gates: np.ndarray  # with `costs`: what competes for a budget
    costs: np.ndarray
    rows: np.ndarray
    row_keys: np.ndarray  # with `row_at`: a hash table from entities to rows
    row_at: np.ndarray
    received: np.ndarray  # per row
    profile: np.ndarray
    d_received: np.ndarray
    d_profile: np.ndarray
    senders: np.ndarray
    state: np.ndarray  # per sender
    mixed: np.ndarray
    hidden: np.ndarray
    d_hidden: np.ndarray
    bundles: np.ndarray
    targets: np.ndarray  # per message: its row, or its joint if the fact is wide
    raised: np.ndarray  # per message, if logical: by how much it raised its row's maximum
    raised_mass: np.ndarray
    joints: np.ndarray
    joint_keys: np.ndarray  # with `joint_at`: a hash table from incidences to joints
    joint_at: np.ndarray
    joint_sum: np.ndarray
    joint_pairs: np.ndarray
    joint_raised: np.ndarray


def total_links(budget: Budget, depth: int) -> int:
    return sum(links_of(budget, layer) for layer in range(depth))


def make_tape(
    *, width: int, depth: int, budget: Budget, rows: int, slots: int, lost: int, wide: bool
) -> Tape:
    """A tape for queries with at most `rows` rows and `lost` hidden incidences."""
    links = total_links(budget, depth)
    senders = depth * (budget.rows + 1) + rows
    offers = budget.rows * slots
    joints = links if wide else 1

    def vectors(count: int) -> np.ndarray:
        spare = np.empty(count * width + 16, np.float32)
        skip = -spare.ctypes.data % 64 // 4  # rows that straddle cache lines are slow
        return as_rows(spare[skip : skip + count * width].reshape(count, width))

    def table(count: int) -> tuple[np.ndarray, np.ndarray]:
        size = 1 << (2 * count).bit_length()
        return np.full(size, -1, np.int64), np.empty(size, np.int32)

    row_keys, row_at = table(rows)
    joint_keys, joint_at = table(min(joints, links_of(budget, 0)))
    return Tape(
        counts=np.zeros(1, _COUNTS),
        layers=np.zeros(depth + 1, _LAYER),
        lost=np.empty(lost, np.int32),
        gates=np.empty(max(rows, offers), np.float32),
        costs=np.empty(max(rows, offers), np.float32),
        rows=np.empty(rows, _ROW),
        row_keys=row_keys,
        row_at=row_at,
        received=vectors(rows),
        profile=vectors(rows),
        d_received=vectors(rows),
        d_profile=vectors(rows),
        senders=np.empty(senders, _SENDER),
        state=vectors(senders),
        mixed=vectors(senders),
        hidden=vectors(senders),
        d_hidden=vectors(senders),
        bundles=np.empty(links + depth + 2 + offers, _BUNDLE),
        targets=np.empty(links, np.int32),
        raised=vectors(links if budget.logical else 1),
        raised_mass=np.empty(links, np.float32),
        joints=np.empty(joints, _JOINT),
        joint_keys=joint_keys,
        joint_at=joint_at,
        joint_sum=vectors(joints),
        joint_pairs=vectors(joints),
        joint_raised=vectors(joints),
    )
