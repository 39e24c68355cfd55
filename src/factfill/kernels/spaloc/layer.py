"""The kernels of sparse relations as differentiable functions, each with a PyTorch reference.

Float32 tensors on the CPU take the fused Numba path. On a GPU, Triton computes a layer's rows.
Anything else takes the PyTorch path.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...compiling import Array
from ...store import Lists
from .._rows import NONE, find_rows, hash_table, insert
from .._scalars import FADE
from ..devices import suits_numba, suits_triton
from ..threads import in_parallel, thread_count
from . import _fused as fused
from ._fused import Gating, Sources, Tape
from ._plan import Plan, expand_into
from ._plan_reference import plan_reference

_PER_THREAD = 1 << 17  # fewer numbers than this are not worth waking a thread for


def plan_size(own: Tensor, higher: Tensor, lower: Tensor, additions: Lists, columns: range) -> int:
    """An upper bound on the number of sets that `plan` makes."""
    members = lower[:, columns.start : columns.stop].flatten()
    added = torch.tensor(additions.sizes, device=lower.device).index_select(0, members).sum()
    return len(own) + len(higher) * own.shape[1] + int(added)


def plan(
    own: Tensor, higher: Tensor, lower: Tensor, additions: Lists, columns: range, size: int
) -> Plan:
    """Unite the sets of one arity with REDUCE of the `higher` and EXPAND of the `lower` ones.

    The plan is built on the device of these int32 tensors. `size` is its `plan_size`.
    """
    if own.device.type != "cpu":
        return plan_reference(own, higher, lower, additions, columns)
    arity, below = own.shape[1] - 1, _array(lower)
    sets, table = np.empty((size + 1, arity + 1), np.int32), hash_table(size)
    count = insert(table, sets, 0, _array(own), arity + 1, np.empty(len(own), np.int32))
    above, reduce_to = _array(higher), np.empty((arity + 1, len(higher)), np.int32)
    for member, at in enumerate(reduce_to):
        count = insert(table, sets, count, above, member + 1, at)
    reduced, parents = count, np.zeros((size, arity), np.int32)
    for column in columns if len(below) else ():
        count = expand_into(table, sets, count, below, column, additions, parents)
    sets, parents = sets[:count], parents[:count]
    if len(below) and 0 not in columns:
        subsets = find_rows(below, sets, range(1, arity + 1)).T
        np.copyto(parents, -1 - subsets, where=parents == 0)
    links = np.ascontiguousarray(reduce_to.T), parents
    return Plan(torch.from_numpy(sets), reduced, *map(torch.from_numpy, links))


def max_by(values: Tensor, to: Array, count: int) -> Tensor:
    """Row j of the result is the maximum of zero and all `values[i]` with `to[i] == j`."""
    return (_MaxBy.apply if suits_numba(values) else max_by_reference)(values, to, count)


def max_by_reference(values: Tensor, to: Array, count: int) -> Tensor:
    index = torch.as_tensor(to, device=values.device).long()[:, None].expand_as(values)
    lowest = values.new_full((count, values.shape[1]), -1)
    return lowest.scatter_reduce(0, index, values, "amax").relu()


def combine(
    sources: Sources, parents: Array, lanes: int, gating: Gating, span: slice
) -> tuple[Tensor, Tensor]:
    """The rows [sets, orderings, lanes] of the sets in `span`, and each set's highest gate.

    Gradients need the span to cover all sets.
    """
    if suits_numba(sources.bias):
        return _Combine.apply(parents, lanes, gating, span, *sources)
    _, own, reduced, lower, strength = sources
    parent = torch.as_tensor(parents[span], device=own.device).long()
    presence = own.new_ones(len(parent))
    if gating.fading:
        *direct, below = strength.split([len(own), len(reduced), len(lower)])
        supports = [_padded(gates[span], len(parent)) for gates in direct]
        supports += [_read(below, index - 1) for index in parent.T]
        presence = (float(FADE) * torch.stack(supports).amax(0)).clamp(max=1)
    layer_rows: Callable[..., Tensor] = plain_rows
    if suits_triton(own):
        from . import gpu  # Triton is optional

        layer_rows = gpu.layer_rows
    in_span = sources._replace(own=own[span], reduced=reduced[span])
    rows = layer_rows(in_span, presence, parent, lanes, gating)
    return rows, rows[..., -1].amax(1)


def plain_rows(
    sources: Sources, presence: Tensor, parents: Tensor, lanes: int, gating: Gating
) -> Tensor:
    """`presence` is how far each set's strongest source lets its gates open."""
    bias, own, reduced, lower, _ = sources
    total = bias + _padded(own, len(parents)) + _padded(reduced, len(parents))
    for member, index in enumerate(parents.T):
        total = total + _read(lower[:, member], index.abs() - 1)
    total = total.view(len(parents), len(bias) // lanes, lanes)
    gate = total[..., -1:].sigmoid() * presence[:, None, None]
    if gating.fading:
        gate = torch.minimum(gate, float(FADE) * (gate - float(gating.floor))).relu()
    else:
        gate = gate * (gate > float(gating.floor))
    active = total[..., :-1].tanh() if gating.tanh else total[..., :-1].sigmoid()
    return torch.cat([active * gate, gate], dim=2)


def _padded(table: Tensor, count: int) -> Tensor:
    return torch.cat([table, table.new_zeros(count - len(table), *table.shape[1:])])


def _read(table: Tensor, index: Tensor) -> Tensor:
    """Rows of the table, and zeros for a negative index."""
    return _padded(table, len(table) + 1)[index.clamp(min=-1)]


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _threads(numbers: int) -> int:
    return min(thread_count(), numbers // _PER_THREAD + 1)


class _MaxBy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, to: Array, count: int) -> Tensor:
        out = np.zeros((count, values.shape[1]), np.float32)
        ctx.winner, ctx.shape = np.full(out.shape, NONE, np.int32), values.shape
        fused.scatter_max(_array(values), np.asarray(to), out, ctx.winner)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Any) -> tuple[Tensor | None, ...]:
        d_values = torch.zeros(ctx.shape, dtype=torch.float32)
        fused.scatter_max_backward(_array(d_outputs[0]), ctx.winner, d_values.numpy())
        return d_values, None, None


class _Combine(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, parents: Array, lanes: int, gating: Gating, span: slice, *tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        sources = Sources(*map(_array, tensors))
        count, block = len(parents[span]), len(sources.bias)
        steepness = np.full(block, 2 if gating.tanh else 1, np.float32)  # tanh(z) = 2 s(2z) - 1
        steepness[lanes - 1 :: lanes] = 1
        squashed, strength = np.empty((count, block), "f4"), np.empty(count, "f4")
        out = np.empty((count, block // lanes, lanes), "f4")
        ctx.tape = Tape(sources, np.asarray(parents), gating, steepness, squashed, out)
        arguments = span.start, ctx.tape, strength
        in_parallel(lambda *share: fused.combine(*share, *arguments), count, _threads(out.size))
        return torch.from_numpy(out), torch.from_numpy(strength)

    @staticmethod
    def backward(ctx: Any, *d_outputs: Any) -> tuple[Tensor | None, ...]:
        sources, out = ctx.tape.sources, ctx.tape.out
        d_outputs = tuple(map(_array, d_outputs))
        own, reduced = np.zeros_like(sources.own), np.zeros_like(sources.reduced)

        def work(first: int, last: int) -> Sources:
            """Threads share only the gradients in which each set has a row to itself."""
            bias, lower, strength = (np.zeros_like(sources[i]) for i in (0, 3, 4))
            d = Sources(bias, own, reduced, lower, strength)
            fused.combine_backward(first, last, ctx.tape, d_outputs, d, np.empty_like(bias))
            return d

        total, *others = in_parallel(work, len(out), _threads(out.size))
        for other in others:
            for i in (0, 3, 4):
                np.add(total[i], other[i], out=total[i])
        return None, None, None, None, *map(torch.from_numpy, total)
