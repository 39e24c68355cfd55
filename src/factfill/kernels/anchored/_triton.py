"""Triton kernels for the three `reference.Operations`."""

import triton
import triton.language as tl

from .._launch import block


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
    at_i, at_j = _cells(i, item, live, lane, WIDTH), _cells(j, item, live, lane, WIDTH)
    rows = tl.load(values + at_i, mask, other=0.0) * tl.load(scale + at_j, mask, other=0.0)
    rows += tl.load(shift + at_j, mask, other=0.0)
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
    at_i, at_j = _cells(i, item, live, lane, WIDTH), _cells(j, item, live, lane, WIDTH)
    d_rows = tl.load(d_out + item[:, None] * WIDTH + lane, mask, other=0.0)
    scales = tl.load(scale + at_j, mask, other=0.0)
    tl.atomic_add(d_values + at_i, d_rows * scales, mask, sem="relaxed")
    rows = tl.load(values + at_i, mask, other=0.0)
    tl.atomic_add(d_scale + at_j, d_rows * rows, mask, sem="relaxed")
    tl.atomic_add(d_shift + at_j, d_rows, mask, sem="relaxed")
