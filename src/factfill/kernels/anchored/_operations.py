"""What the references are written in. `gpu.py` has fused twins of the three `Operations`."""

from collections.abc import Callable
from typing import NamedTuple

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


def _gather_sum(
    values: Tensor, source: Tensor, target: Tensor, weight: Tensor, count: int
) -> Tensor:
    return sum_by(target, values[source] * weight[:, None], count)


def _paired_dot(left: Tensor, i: Tensor, right: Tensor, j: Tensor) -> Tensor:
    return (left[i] * right[j]).sum(1)


def _modulate(values: Tensor, i: Tensor, scale: Tensor, shift: Tensor, j: Tensor) -> Tensor:
    return values[i] * scale[j] + shift[j]


class Operations(NamedTuple):
    gather_sum: Callable[..., Tensor]
    paired_dot: Callable[..., Tensor]
    modulate: Callable[..., Tensor]


PLAIN = Operations(_gather_sum, _paired_dot, _modulate)
