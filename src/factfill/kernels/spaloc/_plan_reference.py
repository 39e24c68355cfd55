"""The plan of a SpaLoc layer in plain PyTorch, for any device: `layer.plan` must match it."""

import torch
from torch import Tensor

from ...store import Lists
from ..segments import expand_ranges
from ._plan import Plan


def plan_reference(
    own: Tensor, higher: Tensor, lower: Tensor, additions: Lists, columns: range
) -> Plan:
    arity = own.shape[1] - 1
    made, source, member = _expansions(lower, additions, columns, arity)
    reductions = _subsets(higher)
    sets, at = _number(torch.cat([own, reductions, made]))
    before, reduce_to, expanded = at.split([len(own), len(reductions), len(made)])
    parents = own.new_zeros(len(sets), arity)
    if len(lower) and 0 not in columns:
        found = _number(torch.cat([lower, _subsets(sets)]))[1][len(lower) :].view(arity, -1).T
        parents = torch.where(found < len(lower), -1 - found, parents).contiguous()
    parents[expanded.long(), member] = source.int() + 1
    reduced = len(torch.cat([before, reduce_to]).unique())
    return Plan(sets, reduced, reduce_to.view(arity + 1, len(higher)).T.contiguous(), parents)


def _expansions(
    lower: Tensor, additions: Lists, columns: range, arity: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The sets that EXPAND makes, the lower set of each, and the place of the member it gained."""
    if not len(lower):
        nothing = lower.new_zeros(0).long()
        return lower.new_zeros(0, arity + 1), nothing, nothing
    start, stop, values = (torch.tensor(array, device=lower.device) for array in additions)
    picked = lower[:, columns.start : columns.stop].T.flatten().long()
    source, index = expand_ranges(start[picked], stop[picked])
    source, entity = source % len(lower), values[index, None].to(lower.dtype)
    new = (lower[source, 1:] != entity).all(1)
    source, entity = source[new], entity[new]
    world, members = lower[source, :1], lower[source, 1:]
    made = torch.cat([world, torch.cat([members, entity], 1).sort(1).values], 1)
    return made, source, (members < entity).sum(1)


def _subsets(sets: Tensor) -> Tensor:
    """All sets without their first member, then all without their second, and so on."""
    parts = [torch.cat([sets[:, :i], sets[:, i + 1 :]], 1) for i in range(1, sets.shape[1])]
    return torch.cat(parts)


def _number(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows in the order they first appear, and each row's number among them."""
    key = rows.new_zeros(len(rows), dtype=torch.long)
    for column in rows.T:
        distinct, key = (key << 32 | column).unique(return_inverse=True)
    place = torch.arange(len(rows), device=rows.device)
    first = torch.full_like(distinct, len(rows)).scatter_reduce(0, key, place, "amin")
    first, order = first.sort()
    return rows[first], order.argsort()[key].int()
