"""SpaLoc, and the dense Neural Logic Machine that it derives from."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import InputError
from ...kernels import kernel_threads
from ...kernels.spaloc.layer import plan_size
from ...logic import (
    Domain,
    LayerSettings,
    Orbits,
    RelationalLayer,
    SparseRelation,
    dense,
    sparsity_loss,
)
from ...memory import check_fits
from ...options import option
from ...stopping import check_time, is_timed
from ...store import offsets
from .._modules import check_time_backward
from .settings import MAX_BREADTH, MachineShape, SpaLocShape, Sparsity

_WIDE = 48  # from this width, SpaLoc spends more time in matrix products than in its kernels
_SECONDS_PER_NUMBER = 1e-8  # about the most that one core takes for a number that a layer computes


class Grounding(NamedTuple):
    """One arity of one layer, after its gates."""

    layer: int
    arity: int
    gates: Tensor  # of the tuples that were kept
    computed: int  # the number of tuples before pruning


class Output(NamedTuple):
    features: dict[int, SparseRelation]  # for each arity that was asked for
    groundings: list[Grounding]


class SpaLoc(nn.Module):
    """Sparse and Local Neural Logic Machine (Xiao, Kaelbling, Wu and Mao, 2022).

    `inputs` gives the number of channels of each input arity; the features may be any real
    numbers. The result has `self.channels` features for each tuple of the arities `outputs`, to
    which any head applies. Arities that cannot reach an output in time are not computed.

    With `linked` expansion on a graph of bounded degree, the cost is linear in the entities. With
    `all` it is quadratic at best.
    """

    def __init__(self, inputs: Mapping[int, int], outputs: set[int], shape: SpaLocShape) -> None:
        super().__init__()
        self.shape, self.outputs, self.channels = shape, outputs, shape.width + 1
        tanh, fading = shape.activation == "tanh", shape.gates == "fading"
        settings = LayerSettings(shape.width, shape.expand, tanh, fading, shape.epsilon)
        # No entity is linked to the empty tuple, so with `linked` nothing could come of arity 0.
        self._global = shape.expand == "all"
        channels = {0: 1, **inputs} if self._global else dict(inputs)
        lowest = 0 if self._global or 0 in outputs else 1
        self.layers = nn.ModuleList()
        for left in reversed(range(shape.depth)):
            layer = {}
            for arity in range(lowest, shape.breadth + 1):
                same, higher, lower = (channels.get(arity + offset, 0) for offset in (0, 1, -1))
                useful = min(abs(arity - output) for output in outputs) <= left
                if useful and (same or higher or lower or not left):
                    layer[arity] = RelationalLayer(arity, (same, higher, lower), settings)
            self.layers.append(nn.ModuleDict({str(arity): unit for arity, unit in layer.items()}))
            channels = dict.fromkeys(layer, self.channels)

    def forward(
        self,
        domain: Domain,
        inputs: Mapping[int, SparseRelation],
        heads: nn.ModuleDict | None = None,
    ) -> Output:
        """With `heads`, keyed by arity as text, the features are what those make of them."""
        state = {arity: Orbits.gather(relation) for arity, relation in inputs.items()}
        if self._global and 0 not in state:
            worlds = np.arange(len(domain.sizes))[:, None]
            ones = next(self.parameters()).new_ones(worlds.shape)
            state[0] = Orbits.gather(SparseRelation(worlds, ones))
        groundings = []
        for number, layer in enumerate(self.layers):
            before, state = state, {}
            for unit in layer.children():
                arity = int(unit.arity)  # type: ignore[arg-type]
                sources = (before.get(arity + offset) for offset in (0, 1, -1))
                head = heads[str(arity)] if heads and layer is self.layers[-1] else None
                self._check_time(domain, arity, before.get(arity - 1))
                state[arity], computed = unit(domain, *sources, head)
                check_time_backward(state[arity].values)
                gates = state[arity].values[..., -1].clone()  # a view would keep the layer alive
                groundings.append(Grounding(number + 1, arity, gates, computed))
        if heads:  # the gate, last in each row, is not theirs
            state = {r: rows._replace(values=rows.values[..., :-1]) for r, rows in state.items()}
        return Output({arity: state[arity].scatter() for arity in self.outputs}, groundings)

    def _check_time(self, domain: Domain, arity: int, lower: Orbits | None) -> None:
        """EXPAND near a hub is one long kernel call, so it is begun only if it can end in time."""
        sets = 0
        if lower is not None and is_timed():
            none, additions = lower.sets[:0], domain.additions(self.shape.expand, arity - 1)
            sets = plan_size(none, none, lower.sets, *additions)
        check_time(_SECONDS_PER_NUMBER * sets * math.factorial(arity) * self.channels)


class NLM(nn.Module):
    """The plain Neural Logic Machine (Dong et al., 2019), with `SpaLoc`'s interface.

    It holds every tuple of every arity in every layer: O(entities^breadth) time and memory.
    """

    def __init__(self, inputs: Mapping[int, int], outputs: set[int], shape: MachineShape) -> None:
        super().__init__()
        self.shape, self.inputs = shape, dict(inputs)
        self.outputs, self.channels = outputs, shape.width
        self.layers, channels = nn.ModuleList(), {0: 1, **inputs}
        arities = range(shape.breadth + 1)
        for _ in range(shape.depth):
            layer = nn.ModuleList()
            for arity in arities:
                joined = sum(channels.get(arity + offset, 0) for offset in (0, 1, -1))
                layer.append(nn.Linear(max(math.factorial(arity) * joined, 1), shape.width))
            self.layers.append(layer)
            channels = dict.fromkeys(arities, shape.width)

    def check_fits(self, worlds: int, entities: int, training: bool) -> None:
        shape = self.shape
        channels = 2 * max([shape.width, *self.inputs.values()])
        numbers = float(entities) ** shape.breadth * (math.factorial(shape.breadth) + 2) * channels
        check_fits(
            4 * worlds * numbers * (shape.depth if training else 1),
            f"The dense nlm on {entities:,} entities",
            f"Use {option('model', 'spaloc')}, or leave the choice to {option('model', 'auto')}.",
        )

    def forward(
        self,
        domain: Domain,
        inputs: Mapping[int, SparseRelation],
        heads: nn.ModuleDict | None = None,
    ) -> Output:
        worlds, entities = len(domain.sizes), int(domain.sizes.max())
        self.check_fits(worlds, entities, torch.is_grad_enabled())
        like, first = next(self.parameters()), offsets(domain.sizes)
        sizes = torch.tensor(domain.sizes, device=like.device)
        valid = [dense.distinct_tuples(sizes, r) for r in range(self.shape.breadth + 1)]
        state = {0: like.new_ones(worlds, 1)}
        for arity, relation in inputs.items():
            local = relation.rows - np.outer(first[relation.rows[:, 0]], np.arange(arity + 1) > 0)
            zeros = like.new_zeros(*valid[arity].shape, relation.values.shape[1])
            state[arity] = zeros.index_put(tuple(torch.tensor(local.T)), relation.values)

        activate = torch.tanh if self.shape.activation == "tanh" else torch.sigmoid
        for layer in self.layers:
            before, state = state, {}
            for arity, linear in enumerate(layer.children()):
                numbers = worlds * entities**arity * linear.in_features
                check_time(_SECONDS_PER_NUMBER * float(numbers))
                parts = [before[arity]] if arity in before else []
                if arity + 1 in before:
                    parts.append(dense.reduce(before[arity + 1], valid[arity + 1]))
                if arity - 1 in before:
                    parts.append(dense.expand(before[arity - 1], entities))
                empty = like.new_zeros(1).expand(*valid[arity].shape, 1)
                joined = dense.permute(torch.cat(parts, -1)) if parts else empty
                state[arity] = activate(linear(joined))
                check_time_backward(state[arity])

        features = {}
        for arity in self.outputs:
            rows = valid[arity].nonzero().cpu().numpy()
            rows[:, 1:] += first[rows[:, :1]]
            values = state[arity][valid[arity]]
            features[arity] = SparseRelation(rows, heads[str(arity)](values) if heads else values)
        return Output(features, [])


def build_machine(
    kind: str, inputs: Mapping[int, int], outputs: set[int], settings: Mapping[str, Any]
) -> SpaLoc | NLM:
    """The breadth is by default 3, or the widest input or output if that is more."""
    widest = max([*inputs, *outputs])
    if widest > settings.get("breadth", MAX_BREADTH):
        raise InputError(
            f"There are facts of {widest} entities, which is more than the breadth of {kind}. "
            f"{option('breadth')} goes up to {MAX_BREADTH}; {option('model', 'anchored')} takes "
            "any arity."
        )
    settings = {"breadth": max(3, widest), **settings}
    if kind == "nlm":
        return NLM(inputs, outputs, MachineShape.pick(settings))
    return SpaLoc(inputs, outputs, SpaLocShape.pick(settings))


def gate_loss(
    settings: Sparsity, groundings: list[Grounding], total: Callable[[Tensor], Tensor]
) -> Tensor | float:
    """The loss that closes gates. `total` sums over the processes that share the batch."""
    if not groundings:
        return 0.0
    gates = [grounding.gates for grounding in groundings]
    tuples = sum(grounding.computed for grounding in groundings)
    return settings.sparsity_weight * sparsity_loss(gates, tuples, settings.sparsity, total)


def threads_for_machine(machine: SpaLoc | NLM) -> AbstractContextManager[None]:
    """PyTorch gets the threads if the work is mostly matrix products, and else the kernels do."""
    return kernel_threads(None, dense=isinstance(machine, NLM) or machine.shape.width >= _WIDE)
