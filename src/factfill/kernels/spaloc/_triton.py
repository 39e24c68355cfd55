"""Triton kernels for the rows of a SpaLoc layer: they compute what `layer.plain_rows` does.

An item is one ordering of one set, and the last lane of its row is its gate.
"""

import triton
import triton.language as tl

from .._launch import block
from .._scalars import FADE

_FADE = tl.constexpr(float(FADE))


@triton.jit
def _lower_cells(
    parents: tl.tensor,
    item: tl.tensor,
    live: tl.tensor,
    member: tl.tensor,
    MEMBERS: tl.constexpr,
    ORDERINGS: tl.constexpr,
) -> tuple:
    """The row of `lower` that each item reads for this member, and whether there is one."""
    parent = tl.abs(tl.load(parents + item // ORDERINGS * MEMBERS + member, live, other=0))
    row = ((parent.to(tl.int64) - 1) * MEMBERS + member) * ORDERINGS + item % ORDERINGS
    return row[:, None], (parent > 0)[:, None]


@triton.jit
def _gate(raw: tl.tensor, floor: tl.tensor, FADING: tl.constexpr) -> tl.tensor:
    if FADING:
        return tl.maximum(tl.minimum(raw, (raw - floor) * _FADE), 0.0)
    else:
        return tl.where(raw > floor, raw, 0.0)


@triton.jit
def rows(
    bias: tl.tensor,
    own: tl.tensor,
    reduced: tl.tensor,
    lower: tl.tensor,
    parents: tl.tensor,
    presence: tl.tensor,
    squashed: tl.tensor,
    out: tl.tensor,
    own_items: tl.tensor,
    reduced_items: tl.tensor,
    floor: tl.tensor,
    MEMBERS: tl.constexpr,
    ORDERINGS: tl.constexpr,
    STEEPNESS: tl.constexpr,
    FADING: tl.constexpr,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """A `STEEPNESS` of 1 gives the sigmoid s, and one of 2 gives tanh(z) = 2 s(2z) - 1."""
    item, live, lane, mask = block(count, WIDTH, ROWS, LANES)
    cell, last = item[:, None] * WIDTH + lane, lane == WIDTH - 1
    total = tl.load(bias + (item % ORDERINGS)[:, None] * WIDTH + lane, mask, other=0.0)
    total += tl.load(own + cell, mask & (item < own_items)[:, None], other=0.0)
    total += tl.load(reduced + cell, mask & (item < reduced_items)[:, None], other=0.0)
    for member in tl.static_range(MEMBERS):
        row, found = _lower_cells(parents, item, live, member, MEMBERS, ORDERINGS)
        total += tl.load(lower + row * WIDTH + lane, mask & found, other=0.0)
    active = tl.sigmoid(tl.where(last, total, STEEPNESS * total))
    raw = tl.sum(tl.where(last, active, 0.0), axis=1)
    gate = _gate(raw * tl.load(presence + item // ORDERINGS, live, other=0.0), floor, FADING)
    tl.store(squashed + cell, active, mask)
    values = tl.where(last, 1.0, STEEPNESS * active + (1 - STEEPNESS))
    tl.store(out + cell, values * gate[:, None], mask)


@triton.jit
def rows_backward(
    parents: tl.tensor,
    presence: tl.tensor,
    squashed: tl.tensor,
    d_out: tl.tensor,
    d_total: tl.tensor,
    d_lower: tl.tensor,
    d_presence: tl.tensor,
    floor: tl.tensor,
    MEMBERS: tl.constexpr,
    ORDERINGS: tl.constexpr,
    STEEPNESS: tl.constexpr,
    FADING: tl.constexpr,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    item, live, lane, mask = block(count, WIDTH, ROWS, LANES)
    cell, last = item[:, None] * WIDTH + lane, lane == WIDTH - 1
    active = tl.load(squashed + cell, mask, other=0.0)
    d_rows = tl.load(d_out + cell, mask, other=0.0)
    raw = tl.sum(tl.where(last, active, 0.0), axis=1)
    present = tl.load(presence + item // ORDERINGS, live, other=0.0)
    gate = _gate(raw * present, floor, FADING)
    d_gate = tl.sum(d_rows * tl.where(last, 1.0, STEEPNESS * active + (1 - STEEPNESS)), axis=1)
    d_gate *= tl.where(gate > 0, tl.where(gate < raw * present, _FADE, 1.0), 0.0)
    tl.atomic_add(d_presence + item // ORDERINGS, d_gate * raw, live, sem="relaxed")
    d_values = d_rows * gate[:, None] * (STEEPNESS * STEEPNESS)
    d_sum = tl.where(last, (d_gate * present)[:, None], d_values) * active * (1 - active)
    tl.store(d_total + cell, d_sum, mask)
    for member in tl.static_range(MEMBERS):
        row, found = _lower_cells(parents, item, live, member, MEMBERS, ORDERINGS)
        tl.atomic_add(d_lower + row * WIDTH + lane, d_sum, mask & found, sem="relaxed")
