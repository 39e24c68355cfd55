"""Both networks with their references' plans, built on the device, and Triton's arithmetic.

The kernels gather, multiply and reduce in one pass, so no row is stored per link or per offer.
"""

from functools import partial
from typing import Any

import torch
import triton
from torch import Tensor

from ..spaloc import _triton as _triton_layer
from . import _triton, reference
from ._operations import Operations

_NUMBERS = 1 << 16 if triton.knobs.runtime.interpret else 1 << 11
"""In one program's block. The interpreter pays for each program, and not for its size."""


def _launch(kernel: Any, count: int, width: int, *given: Any) -> None:
    lanes = triton.next_power_of_2(width)
    rows = max(1, _NUMBERS // lanes)
    if count:
        arguments = (x.detach().contiguous() if isinstance(x, Tensor) else x for x in given)
        kernel[(triton.cdiv(count, rows),)](*arguments, count, width, rows, lanes)


def _gather_sum(
    values: Tensor, source: Tensor, target: Tensor, weight: Tensor, count: int
) -> Tensor:
    out = values.new_zeros(count, values.shape[1])
    _launch(_triton.gather_sum, len(source), values.shape[1], values, source, target, weight, out)
    return out


def _paired_dot(left: Tensor, i: Tensor, right: Tensor, j: Tensor) -> Tensor:
    out = left.new_empty(len(i))
    _launch(_triton.paired_dot, len(i), left.shape[1], left, i, right, j, out)
    return out


class _GatherSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        ctx.save_for_backward(*arguments[:4])
        return _gather_sum(*arguments)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (d_out,), (values, source, target, weight) = d_outputs, ctx.saved_tensors
        d_weight = _paired_dot(values, source, d_out, target) if ctx.needs_input_grad[3] else None
        return _gather_sum(d_out, target, source, weight, len(values)), None, None, d_weight, None


class _PairedDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Tensor) -> Tensor:
        ctx.save_for_backward(*arguments)
        return _paired_dot(*arguments)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (d_out,), (left, i, right, j) = d_outputs, ctx.saved_tensors
        d_left = _gather_sum(right, j, i, d_out, len(left))
        return d_left, None, _gather_sum(left, i, j, d_out, len(right)), None


class _Modulate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, i: Tensor, scale: Tensor, shift: Tensor, j: Tensor
    ) -> Tensor:
        ctx.save_for_backward(values, i, scale, j)
        out = values.new_empty(len(i), values.shape[1])
        _launch(_triton.modulate, len(i), values.shape[1], values, i, scale, shift, j, out)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        values, i, scale, _ = saved = ctx.saved_tensors
        d_values, d_scale, d_shift = (x.new_zeros(x.shape) for x in (values, scale, scale))
        _launch(
            _triton.modulate_backward,
            len(i),
            values.shape[1],
            *saved,
            *d_outputs,
            d_values,
            d_scale,
            d_shift,
        )
        return d_values, None, d_scale, d_shift, None


class _LayerRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        bias, own, reduced, lower, presence, parents, lanes, gating = arguments
        orderings, ctx.sizes, ctx.lower = len(bias) // lanes, (len(own), len(reduced)), lower.shape
        squashed, out = (bias.new_empty(len(parents), orderings, lanes) for _ in range(2))
        ctx.save_for_backward(parents, presence, squashed)
        ctx.how = float(gating.floor), parents.shape[1], orderings, 1 + gating.tanh, gating.fading
        tensors = bias, own, reduced, lower, parents, presence, squashed, out
        items = (orderings * each for each in ctx.sizes)
        _launch(_triton_layer.rows, len(parents) * orderings, lanes, *tensors, *items, *ctx.how)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        _, presence, squashed = saved = ctx.saved_tensors
        sets, orderings, lanes = squashed.shape
        d_total, d_lower = (
            squashed.new_empty(sets, orderings * lanes),
            squashed.new_zeros(ctx.lower),
        )
        d_presence = torch.zeros_like(presence)
        tensors = *saved, *d_outputs, d_total, d_lower, d_presence
        _launch(_triton_layer.rows_backward, sets * orderings, lanes, *tensors, *ctx.how)
        d_own, d_reduced = (d_total[:each].clone() for each in ctx.sizes)
        return d_total.sum(0), d_own, d_reduced, d_lower, d_presence, None, None, None


layer_rows = _LayerRows.apply
_OPERATIONS = Operations(_GatherSum.apply, _PairedDot.apply, _Modulate.apply)

score = partial(reference.score, operations=_OPERATIONS)
loss = partial(reference.loss, operations=_OPERATIONS)
trace = reference.trace
