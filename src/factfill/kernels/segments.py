"""Sums, maxima and ranges by index, in which the PyTorch references are written."""

import torch
from torch import Tensor


def sum_by(index: Tensor, values: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, index, values)


def max_by(index: Tensor, values: Tensor, count: int) -> Tensor:
    index = index.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    empty = values.new_zeros(count, *values.shape[1:])
    return empty.scatter_reduce(0, index, values, "amax", include_self=False)


def expand_ranges(start: Tensor, stop: Tensor) -> tuple[Tensor, Tensor]:
    """For every number in these ranges: the index of its range, and the number."""
    sizes = stop - start
    owner = torch.repeat_interleave(sizes)
    return owner, torch.arange(len(owner), device=owner.device) + (stop - sizes.cumsum(0))[owner]
