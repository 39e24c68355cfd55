"""Triton kernels for the three operations of `_operations.py`. A program takes a block of rows."""

import triton
import triton.language as tl


@triton.jit
def block(count: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr) -> tuple:
    item = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    lane = tl.arange(0, LANES)[None, :]
    return item, item < count, lane, (item < count)[:, None] & (lane < WIDTH)


@triton.jit
def _cells(
    index: tl.tensor, item: tl.tensor, live: tl.tensor, lane: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    return tl.load(index + item, live, other=0).to(tl.int64)[:, None] * WIDTH + lane


@triton.jit
def gather_sum(
    values: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    item, live, lane, mask = block(count, WIDTH, ROWS, LANES)
    rows = tl.load(values + _cells(source, item, live, lane, WIDTH), mask, other=0.0)
    rows *= tl.load(weight + item, live, other=0.0)[:, None]
    tl.atomic_add(out + _cells(target, item, live, lane, WIDTH), rows, mask, sem="relaxed")


@triton.jit
def paired_dot(
    left: tl.tensor,
    i: tl.tensor,
    right: tl.tensor,
    j: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    item, live, lane, mask = block(count, WIDTH, ROWS, LANES)
    rows = tl.load(left + _cells(i, item, live, lane, WIDTH), mask, other=0.0)
    rows *= tl.load(right + _cells(j, item, live, lane, WIDTH), mask, other=0.0)
    tl.store(out + item, tl.sum(rows, axis=1), live)


@triton.jit
def modulate(
    values: tl.tensor,
    i: tl.tensor,
    scale: tl.tensor,
    shift: tl.tensor,
    j: tl.tensor,
    out: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    item, live, lane, mask = block(count, WIDTH, ROWS, LANES)
    own, table = _cells(i, item, live, lane, WIDTH), _cells(j, item, live, lane, WIDTH)
    rows = tl.load(values + own, mask, other=0.0) * tl.load(scale + table, mask, other=0.0)
    rows += tl.load(shift + table, mask, other=0.0)
    tl.store(out + item[:, None] * WIDTH + lane, rows, mask)


@triton.jit
def modulate_backward(
    values: tl.tensor,
    i: tl.tensor,
    scale: tl.tensor,
    j: tl.tensor,
    d_out: tl.tensor,
    d_values: tl.tensor,
    d_scale: tl.tensor,
    d_shift: tl.tensor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    item, live, lane, mask = block(count, WIDTH, ROWS, LANES)
    own, table = _cells(i, item, live, lane, WIDTH), _cells(j, item, live, lane, WIDTH)
    d_rows = tl.load(d_out + item[:, None] * WIDTH + lane, mask, other=0.0)
    tl.atomic_add(
        d_values + own, d_rows * tl.load(scale + table, mask, other=0.0), mask, sem="relaxed"
    )
    tl.atomic_add(
        d_scale + table, d_rows * tl.load(values + own, mask, other=0.0), mask, sem="relaxed"
    )
    tl.atomic_add(d_shift + table, d_rows, mask, sem="relaxed")
