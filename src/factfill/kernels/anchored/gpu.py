"""The anchored network on a GPU: the reference's plan, with Triton's arithmetic.

The kernels gather, multiply and reduce in one pass, so no row is stored per link or per offer.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._launch import launch
from . import _triton, reference


def _gather_sum(
    values: Tensor, source: Tensor, target: Tensor, weight: Tensor, count: int
) -> Tensor:
    out = values.new_zeros(count, values.shape[1])
    launch(_triton.gather_sum, len(source), values.shape[1], values, source, target, weight, out)
    return out


def _paired_dot(left: Tensor, i: Tensor, right: Tensor, j: Tensor) -> Tensor:
    out = left.new_empty(len(i))
    launch(_triton.paired_dot, len(i), left.shape[1], left, i, right, j, out)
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
        launch(_triton.modulate, len(i), values.shape[1], values, i, scale, shift, j, out)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        values, i, scale, _ = saved = ctx.saved_tensors
        d_values = values.new_zeros(values.shape)
        d_scale, d_shift = scale.new_zeros(scale.shape), scale.new_zeros(scale.shape)
        tensors = *saved, *d_outputs, d_values, d_scale, d_shift
        launch(_triton.modulate_backward, len(i), values.shape[1], *tensors)
        return d_values, None, d_scale, d_shift, None


_OPERATIONS = reference.Operations(_GatherSum.apply, _PairedDot.apply, _Modulate.apply)

score = partial(reference.score, operations=_OPERATIONS)
loss = partial(reference.loss, operations=_OPERATIONS)
trace = reference.trace
