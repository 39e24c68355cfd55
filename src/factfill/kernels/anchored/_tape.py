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
_ROW = _record(
    "entity cell shares memo", "mass logit log_weight d_mass d_logit norm size asked bound"
)
# The part of an entity's profile that queries share; see `_profiles.py`.
_MEMO = np.dtype([("relation_bits", "i8"), *_record("entity", "norm size").descr], align=True)
_MEMOS = 1 << 15  # bounds a thread's memory; entities that find no memo are only slower
# A row whose hidden state is computed at one layer, or at the head.
_SENDER = _record("row", "mass sigmoid gate weight d_weight")
# The messages that one sender passes along one of its groups. `role` is as `_view.role` gives it.
_BUNDLE = _record("sender group slot role first last", "log_size sigmoid gate weight d_weight")
# A message, with the fields of `Trace`.
_TRACED = _record("layer source target fact", "effect")
# An argument of a fact wider than a triple, where messages from the other arguments meet.
_JOINT = _record("row slot cell")
# Where a layer's senders, bundles, shared bundles and joints begin, and where its budgets cut.
_LAYER = _record("senders bundles shared joints", "sender_cut bundle_cut shared_cut")
_COUNTS = _record(
    "rows reached senders bundles links joints cuts shared memos", "traffic d_traffic bonus"
)


class Tape(NamedTuple):
    counts: np.ndarray
    layers: np.ndarray
    lost: np.ndarray  # the group of each incidence of the hidden facts
    gates: np.ndarray  # with `costs`: what competes for a budget
    costs: np.ndarray
    rows: np.ndarray
    row_table: np.ndarray  # a hash table from entities to rows
    received: np.ndarray  # per row
    profile: np.ndarray
    d_received: np.ndarray
    d_profile: np.ndarray
    memos: np.ndarray
    memo_at: np.ndarray  # by the low bits of an entity
    memo: np.ndarray  # per memo
    d_memo: np.ndarray
    senders: np.ndarray
    state: np.ndarray  # per sender
    mixed: np.ndarray
    hidden: np.ndarray
    d_hidden: np.ndarray
    bundles: np.ndarray
    targets: np.ndarray  # per message: its row, or its joint if the fact is wide
    traced: np.ndarray  # per message, if tracing
    raised: np.ndarray  # per message, if logical: by how much it raised its row's maximum
    raised_mass: np.ndarray
    joints: np.ndarray
    joint_table: np.ndarray  # a hash table from incidences to joints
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
        spare = np.zeros(count * width + 16, np.float32)  # room to align to 64 bytes
        skip = -spare.ctypes.data % 64 // 4  # rows that straddle cache lines are slow
        return as_rows(spare[skip : skip + count * width].reshape(count, width))

    def table(count: int, key: str) -> np.ndarray:
        entry = np.dtype([("key", key), ("at", "i4")], align=True)
        return np.full(1 << (2 * count - 1).bit_length(), -1, entry)

    return Tape(
        counts=np.zeros(1, _COUNTS),
        layers=np.zeros(depth + 1, _LAYER),
        lost=np.empty(lost, np.int32),
        gates=np.empty(max(rows, offers), np.float32),
        costs=np.empty(max(rows, offers), np.float32),
        rows=np.empty(rows, _ROW),
        row_table=table(rows, "i4"),
        received=vectors(rows),
        profile=vectors(rows),
        d_received=vectors(rows),
        d_profile=vectors(rows),
        memos=np.empty(_MEMOS + 1, _MEMO),
        memo_at=np.zeros(_MEMOS, np.int32),
        memo=vectors(_MEMOS + 1),
        d_memo=vectors(_MEMOS + 1),
        senders=np.empty(senders, _SENDER),
        state=vectors(senders),
        mixed=vectors(senders),
        hidden=vectors(senders),
        d_hidden=vectors(senders),
        bundles=np.empty(links + depth + 2 + offers, _BUNDLE),
        targets=np.empty(links, np.int32),
        traced=np.empty(links, _TRACED),
        raised=vectors(links if budget.logical else 1),
        raised_mass=np.empty(links, np.float32),
        joints=np.empty(joints, _JOINT),
        joint_table=table(min(joints, links_of(budget, 0)), "i8"),
        joint_sum=vectors(joints),
        joint_pairs=vectors(joints),
        joint_raised=vectors(joints),
    )
