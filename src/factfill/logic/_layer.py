"""One arity of one SpaLoc layer, factorised."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..kernels.spaloc import Gating, Plan, Sources
from ..kernels.spaloc.layer import combine, max_by, plan, plan_size
from ..memory import check_fits
from ..options import option
from ._orbits import Orbits, relative_permutations
from ._relation import Domain
from .choices import Expansion

_CHUNK = 1 << 23  # numbers computed at a time in inference, so that shut rows never fill memory


class LayerSettings(NamedTuple):
    width: int
    expansion: Expansion
    tanh: bool
    fading: bool  # the same pruned function in training and inference; else the paper's gates
    epsilon: float


class RelationalLayer(nn.Module):
    """`gate * activation(linear(PERMUTE(concatenate(own, REDUCE(higher), EXPAND(lower)))))`

    A linear map of a concatenation is a sum of linear maps. Each is applied before expanding or
    permuting, so the expanded copies and the `arity! * channels` vectors never exist.

    `channels` are those of the own, higher and lower relation; zero for one that is absent. The
    output has `width` channels and then the gate. `weight[i]` belongs to permutation i.
    """

    _relative: Tensor

    def __init__(self, arity: int, channels: tuple[int, int, int], settings: LayerSettings) -> None:
        super().__init__()
        self.arity, self.channels, self.settings = arity, channels, settings
        count, lanes = math.factorial(arity), settings.width + 1
        # A sigmoid is flatter than tanh, so its weights start larger. Most inputs of a wide row
        # are zero, so the fan-in is capped. Gates start out open, with little variation.
        deviation = (1 if settings.tanh else 3) / math.sqrt(min(count * sum(channels), 64) + 1)
        self.weight = nn.Parameter(torch.randn(count, sum(channels), lanes) * deviation)
        self.bias = nn.Parameter(torch.zeros(lanes))
        with torch.no_grad():
            self.weight[..., -1] *= 0.3
            self.bias[-1] = 1
        relative = torch.tensor(relative_permutations(arity).ravel())
        self.register_buffer("_relative", relative, persistent=False)

    def forward(
        self,
        domain: Domain,
        own: Orbits | None,
        higher: Orbits | None,
        lower: Orbits | None,
        head: nn.Module | None = None,
    ) -> tuple[Orbits, int]:
        """The sets that have an open gate, and the number of tuples that were computed.

        A `head` replaces each row's channels as it is made, which saves memory in a last layer.
        """
        arity, settings = self.arity, self.settings
        count, lanes = len(self.weight), settings.width + 1
        tables = (
            self._relative.new_empty(0, max(arity + offset, 0) + 1).int()
            if operand is None
            else operand.sets
            for operand, offset in ((own, 0), (higher, 1), (lower, -1))
        )
        operands: Any = *tables, *domain.additions(settings.expansion, arity - 1)
        size = plan_size(*operands)
        linked = f", or {option('expand', 'linked')}" if settings.expansion == "all" else ""
        check_fits(
            size * (8 * arity + 20 + torch.is_grad_enabled() * 4 * count * lanes),
            f"A SpaLoc layer over up to {size:,} sets of {arity} entities",
            f"Use {option('model', 'anchored')}{linked}.",
        )
        planned = plan(*operands, size)  # type: ignore[call-arg]
        sets, sources = planned.sets, self._sources(planned, own, higher, lower)

        pruning = settings.fading or not self.training
        gating = Gating(settings.tanh, np.float32(settings.epsilon * pruning), settings.fading)
        step = len(sets) + 1 if torch.is_grad_enabled() else _CHUNK // (count * lanes)
        parts = []
        for first in range(0, len(sets) + 1, step):
            span = slice(first, first + step)
            rows = combine(sources, planned.parents, lanes, gating, span)
            part = _with_open_gates(Orbits(sets[span], *rows))
            if head is not None:
                gates = part.values[..., -1:]
                part = part._replace(values=torch.cat([head(part.values), gates], 2))
            parts.append(part)
        if len(parts) > 1:
            parts = [Orbits(*map(torch.cat, zip(*parts, strict=True)))]
        return parts[0], len(sets) * count

    def _sources(
        self, planned: Plan, own: Orbits | None, higher: Orbits | None, lower: Orbits | None
    ) -> Sources:
        """Each operand after its linear map, at its own arity."""
        count, members = len(self.weight), max(self.arity, 1)
        block, nothing = count * len(self.bias), self.bias.new_zeros(0)
        # maps[q, c, p, k] carries channel c of ordering q to lane k of ordering p.
        maps = self.weight.index_select(0, self._relative).unflatten(0, (count, count))
        own_map, higher_map, lower_map = maps.transpose(1, 2).split(self.channels, dim=1)
        parts, strengths = [nothing, nothing, nothing], [nothing]
        if own is not None:
            parts[0] = own.values.flatten(1) @ own_map.reshape(-1, block)
            strengths.append(own.strength)
        if higher is not None and len(higher.sets):
            to = planned.reduce_to.ravel()
            reduced = max_by(higher.values.view(len(to), -1), to, planned.reduced)
            parts[1] = reduced @ higher_map.reshape(-1, block)
            strength = higher.strength[:, None].expand(-1, self.arity + 1).reshape(-1, 1)
            strengths.append(max_by(strength, to, planned.reduced).view(-1))
        if lower is not None:
            by_member = lower_map.unflatten(0, (members, -1)).permute(1, 2, 0, 3, 4)
            parts[2] = lower.values.flatten(1) @ by_member.reshape(-1, members * block)
            strengths.append(lower.strength)
        return Sources(
            self.bias.expand(count, -1).reshape(block),
            parts[0].view(len(parts[0]), block),
            parts[1].view(len(parts[1]), block),
            parts[2].view(len(parts[2]), members, block),
            torch.cat(strengths),
        )


def _with_open_gates(orbits: Orbits) -> Orbits:
    kept = orbits.strength.detach().nonzero()[:, 0]
    if len(kept) == len(orbits.sets):
        return orbits
    return Orbits(*(field.index_select(0, kept) for field in orbits))
