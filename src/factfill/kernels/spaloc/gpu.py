"""The rows of a SpaLoc layer on a GPU: `layer.plain_rows` with Triton's arithmetic."""

from typing import Any

import torch
from torch import Tensor

from .._launch import launch
from . import _triton
from ._fused import Sources


class _LayerRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        bias, own, reduced, lower, presence, parents, lanes, gating = arguments
        orderings, ctx.sizes, ctx.lower = len(bias) // lanes, (len(own), len(reduced)), lower.shape
        squashed, out = (bias.new_empty(len(parents), orderings, lanes) for _ in range(2))
        ctx.save_for_backward(parents, presence, squashed)
        steepness = 1 + gating.tanh
        ctx.config = float(gating.floor), parents.shape[1], orderings, steepness, gating.fading
        tensors = bias, own, reduced, lower, parents, presence, squashed, out
        items = (orderings * size for size in ctx.sizes)
        launch(_triton.rows, len(parents) * orderings, lanes, *tensors, *items, *ctx.config)
        return out

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        _, presence, squashed = saved = ctx.saved_tensors
        sets, orderings, lanes = squashed.shape
        d_total = squashed.new_empty(sets, orderings * lanes)
        d_lower, d_presence = squashed.new_zeros(ctx.lower), torch.zeros_like(presence)
        tensors = *saved, *d_outputs, d_total, d_lower, d_presence
        launch(_triton.rows_backward, sets * orderings, lanes, *tensors, *ctx.config)
        d_own, d_reduced = (d_total[:size].clone() for size in ctx.sizes)
        return d_total.sum(0), d_own, d_reduced, d_lower, d_presence, None, None, None


def layer_rows(sources: Sources, *rest: Any) -> Tensor:
    return _LayerRows.apply(*sources[:4], *rest)
