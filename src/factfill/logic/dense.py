"""The same operators on dense tensors of shape [worlds, N, ..., N, channels], as in an NLM."""

from itertools import combinations, permutations

import torch
from torch import Tensor


def expand(tensor: Tensor, entities: int) -> Tensor:
    return tensor.unsqueeze(-2).expand(*tensor.shape[:-1], entities, -1)


def reduce(tensor: Tensor, valid: Tensor) -> Tensor:
    """The maximum over the last argument, of zero and the tuples that are `valid`."""
    return (tensor * valid[..., None]).amax(-2).relu()


def permute(tensor: Tensor) -> Tensor:
    arity = tensor.dim() - 2
    axes = ([1 + order.index(i) for i in range(arity)] for order in permutations(range(arity)))
    return torch.cat([tensor.permute(0, *order, -1) for order in axes], dim=-1)


def distinct_tuples(sizes: Tensor, arity: int) -> Tensor:
    """A mask [worlds, N, ..., N] of the tuples of different entities, for worlds padded to N."""
    shape = [int(sizes.max())] * arity
    entity = [
        torch.arange(n, device=sizes.device).view(n, *[1] * (arity - 1 - axis))
        for axis, n in enumerate(shape)
    ]
    valid = sizes.new_ones(len(sizes), *shape, dtype=torch.bool)
    for argument in entity:
        valid &= argument < sizes.view(-1, *[1] * arity)
    for first, second in combinations(entity, 2):
        valid &= first != second
    return valid
