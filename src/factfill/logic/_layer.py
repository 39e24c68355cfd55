"""One arity of one SpaLoc layer, factorised."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..kernels.relational import Gating, Sources, combine, max_by, plan, plan_size
from ..memory import check_fits
from ._orbits import Orbits, relative_permutations
from ._relation import Domain, Expansion

_CHUNK = 1 << 23
"""Without gradients, this many numbers are computed at a time, and only open rows are kept."""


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
        spread = (1 if settings.tanh else 3) / math.sqrt(min(count * sum(channels), 64) + 1)
        self.weight = nn.Parameter(torch.randn(count, sum(channels), lanes) * spread)
        self.bias = nn.Parameter(torch.zeros(lanes))
        with torch.no_grad():
            self.weight[..., -1] *= 0.3
            self.bias[-1] = 1
        self.register_buffer(
            "_relative", torch.tensor(relative_permutations(arity)), persistent=False
        )

    def forward(
        self, domain: Domain, own: Orbits | None, higher: Orbits | None, lower: Orbits | None
    ) -> tuple[Orbits, int]:
        """The sets that have an open gate, and the number of tuples that were computed."""
        arity, settings = self.arity, self.settings
        own, higher, lower = map(self._or_empty, (own, higher, lower), (0, 1, -1), self.channels)
        count, lanes = len(self.weight), settings.width + 1
        operands = (
            own.sets,
            higher.sets,
            lower.sets,
            *domain.additions(settings.expansion, arity - 1),
        )
        size = plan_size(*operands)
        check_fits(
            size * (8 * arity + 20 + torch.is_grad_enabled() * 4 * count * lanes),
            f"A SpaLoc layer over up to {size:,} sets of {arity} entities",
            "Use --model anchored" + ", or --expand linked" * (settings.expansion == "all") + ".",
        )
        sets, reduced_sets, reduce_to, parents = plan(*operands, size)

        # maps[q, c, p * lanes + k] carries channel c of ordering q to lane k of ordering p.
        maps = self.weight[self._relative].transpose(1, 2).flatten(2).split(self.channels, dim=1)
        to = reduce_to.ravel()
        reduced_sets *= len(to) > 0
        reduced = max_by(higher.values.view(len(to), count * self.channels[1]), to, reduced_sets)
        higher_strength = higher.strength.repeat_interleave(arity + 1)[:, None]
        members = max(arity, 1)
        lower_map = maps[2].reshape(members, count // members * self.channels[2], count * lanes)
        from_lower = lower.values.flatten(1) @ lower_map.transpose(0, 1).flatten(1)
        strengths = own.strength, max_by(higher_strength, to, reduced_sets)[:, 0], lower.strength
        sources = Sources(
            self.bias.repeat(count),
            own.values.flatten(1) @ maps[0].flatten(0, 1),
            reduced @ maps[1].flatten(0, 1),
            from_lower.view(len(from_lower), members, count * lanes),
            torch.cat(strengths),
        )

        pruning = settings.fading or not self.training
        gating = Gating(settings.tanh, np.float32(settings.epsilon * pruning), settings.fading)
        step = len(sets) + 1 if torch.is_grad_enabled() else _CHUNK // (count * lanes)
        parts = []
        for first in range(0, len(sets) + 1, step):
            span = slice(first, first + step)
            parts.append(_open(Orbits(sets[span], *combine(sources, parents, lanes, gating, span))))
        if len(parts) > 1:
            kept, values, strength = zip(*parts, strict=True)
            parts = [Orbits(np.concatenate(kept), torch.cat(values), torch.cat(strength))]
        return parts[0], len(sets) * count

    def _or_empty(self, given: Orbits | None, offset: int, channels: int) -> Orbits:
        if given is not None:
            return given
        arity = max(self.arity + offset, 0)
        values = self.bias.new_zeros(0, math.factorial(arity), channels)
        return Orbits(np.empty((0, arity + 1), np.int32), values, self.bias.new_zeros(0))


def _open(orbits: Orbits) -> Orbits:
    kept = orbits.strength.detach().nonzero()[:, 0]
    if len(kept) == len(orbits.sets):
        return orbits
    sets = orbits.sets.take(kept.cpu().numpy(), axis=0)
    return Orbits(sets, orbits.values.index_select(0, kept), orbits.strength.index_select(0, kept))
