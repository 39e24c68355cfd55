"""The arithmetic of a SpaLoc layer, fused: gather, add, activate and gate; and REDUCE's maximum."""

from typing import NamedTuple

import numpy as np

from ...compiling import Array, inline, kernel
from .._scalars import FADE, ONE, ZERO, fade


class Gating(NamedTuple):
    """How a layer turns sums into rows. The last lane of each row is its gate."""

    tanh: bool  # otherwise the activation is the sigmoid
    floor: np.float32  # a row whose gate is at or below this is zero
    fading: bool  # gates fade to zero at the floor, and with the strength of the row's sources


class Sources(NamedTuple):
    """What a set's orderings are summed from: blocks of rows, already through the linear maps.

    Set s reads `own[s]` and `reduced[s]` where those exist, and `lower[parent, member]`.
    """

    bias: Array  # [block]
    own: Array  # [own sets, block]
    reduced: Array  # [reduced sets, block]
    lower: Array  # [lower sets, arity, block]
    strength: Array  # the highest gate of each own, then reduced, then lower set


class Tape(NamedTuple):
    """What `combine` reads and fills, and `combine_backward` reads again."""

    sources: Sources
    parents: np.ndarray
    gating: Gating
    steepness: np.ndarray  # [block]
    squashed: np.ndarray  # [sets, block]
    out: np.ndarray  # [sets, orderings, lanes]


@inline
def _sigmoid(z: np.float32) -> np.float32:
    """Uses exp(x) = exp(x / 32)^32 and a short series, because that form vectorises."""
    x = max(np.float32(-20), min(np.float32(20), z)) * np.float32(-1 / 32)
    e = np.float32(1 / 720) * x + np.float32(1 / 120)
    e = ((e * x + np.float32(1 / 24)) * x + np.float32(1 / 6)) * x + np.float32(1 / 2)
    e = (e * x + ONE) * x + ONE
    for _ in range(5):
        e *= e
    return ONE / (ONE + e)


@inline
def _strongest(sources: Sources, parents: np.ndarray, s: int) -> int:
    """The place in `strength` of the strongest source that makes set `s` exist."""
    own, reduced, strength = len(sources.own), len(sources.reduced), sources.strength
    best = s if s < own else -1
    if s < reduced and (best < 0 or strength[own + s] > strength[best]):
        best = own + s
    for member in range(parents.shape[1]):
        place = own + reduced + parents[s, member] - 1
        if parents[s, member] > 0 and (best < 0 or strength[place] > strength[best]):
            best = place
    return best


@kernel
def combine(first: int, last: int, base: int, tape: Tape, strength: np.ndarray) -> None:
    """Fill `tape.out[i]` for the sets `base + i`, and note their top gates in `strength`."""
    sources, parents, gating, steepness, squashed, out = tape
    block, lanes = len(sources.bias), out.shape[2]
    scale, shift = (np.float32(2), -ONE) if gating.tanh else (ONE, ZERO)
    for i in range(first, last):
        s, z = base + i, squashed[i]
        for k in range(block):
            z[k] = sources.bias[k]
        if s < len(sources.own):
            _accumulate(z, sources.own[s])
        if s < len(sources.reduced):
            _accumulate(z, sources.reduced[s])
        for member in range(parents.shape[1]):
            if parents[s, member]:
                _accumulate(z, sources.lower[abs(parents[s, member]) - 1, member])
        for k in range(block):
            z[k] = _sigmoid(z[k] * steepness[k])
        presence = min(ONE, FADE * sources.strength[_strongest(sources, parents, s)])
        strength[i] = ZERO
        for p in range(out.shape[1]):
            row, active = out[i, p], z[p * lanes : (p + 1) * lanes]
            gate = fade(active[-1] * presence, gating.floor) if gating.fading else active[-1]
            gate = gate if gate > (ZERO if gating.fading else gating.floor) else ZERO
            for k in range(lanes):
                row[k] = (active[k] * scale + shift) * gate
            row[-1] = gate
            strength[i] = max(strength[i], gate)


@inline
def _accumulate(total: np.ndarray, part: np.ndarray) -> None:
    for k in range(len(total)):
        total[k] += part[k]


@kernel
def combine_backward(
    first: int, last: int, tape: Tape, d_outputs: tuple[np.ndarray, ...], d: Sources, dz: np.ndarray
) -> None:
    """Add to `d` the gradient for the sets from `first` to `last`. `dz` is scratch for a block."""
    sources, parents, gating, steepness, squashed, out = tape
    (d_out, d_strength), lanes = d_outputs, out.shape[2]
    scale, shift = (np.float32(2), -ONE) if gating.tanh else (ONE, ZERO)
    for s in range(first, last):
        z, source, top = squashed[s], _strongest(sources, parents, s), 0
        presence = min(ONE, FADE * sources.strength[source]) if gating.fading else ONE
        for p in range(out.shape[1]):
            top = p if out[s, p, -1] > out[s, top, -1] else top
        if out[s, top, -1] == ZERO:
            continue
        for p in range(out.shape[1]):
            d_row, gate = d_out[s, p], out[s, p, -1]
            active, d_active = z[p * lanes : (p + 1) * lanes], dz[p * lanes : (p + 1) * lanes]
            # The gate's lane holds the bare gate, so cancel what the loop adds for its activation.
            d_gate = d_row[-1] * (ONE - active[-1] * scale - shift)
            for k in range(lanes):
                d_gate += d_row[k] * (active[k] * scale + shift)
                d_active[k] = d_row[k] * gate * scale
            d_gate = (d_gate + (d_strength[s] if p == top else ZERO)) if gate > ZERO else ZERO
            if gating.fading and gate < active[-1] * presence:
                d_gate *= FADE
            d_active[-1] = d_gate * presence
            if presence < ONE:
                d.strength[source] += d_gate * active[-1] * FADE
        for k in range(len(dz)):
            dz[k] *= z[k] * (ONE - z[k]) * steepness[k]
        _accumulate(d.bias, dz)
        if s < len(d.own):
            _accumulate(d.own[s], dz)
        if s < len(d.reduced):
            _accumulate(d.reduced[s], dz)
        for member in range(parents.shape[1]):
            if parents[s, member]:
                _accumulate(d.lower[abs(parents[s, member]) - 1, member], dz)


@kernel
def scatter_max(values: np.ndarray, to: np.ndarray, out: np.ndarray, winner: np.ndarray) -> None:
    """Raise `out[to[i]]` to `values[i]`, and note in `winner` which `i` set each number."""
    for i in range(len(values)):
        row, best, who = values[i], out[to[i]], winner[to[i]]
        for k in range(len(row)):
            higher, old, before = row[k] > best[k], best[k], who[k]
            best[k], who[k] = (row[k] if higher else old), (np.int32(i) if higher else before)


@kernel
def scatter_max_backward(d_out: np.ndarray, winner: np.ndarray, d_values: np.ndarray) -> None:
    for i in range(len(d_out)):
        for k in range(d_out.shape[1]):
            if winner[i, k] >= 0:
                d_values[winner[i, k], k] = d_out[i, k]
