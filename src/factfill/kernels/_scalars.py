"""Steps on single numbers that the kernels of several networks share."""

import numpy as np

from ..compiling import Array, inline

ONE, ZERO = np.float32(1), np.float32(0)  # a plain 1 or 0 would turn float32 into float64
CHANCES = 1 << 24  # the number of values that `chance` takes
FADE = np.float32(4)
"""A gate g above the cut t passes min(g, FADE * (g - t)). So rounding near the cut changes little,
and gates a third or more above it pass in full. Saved models were trained with this value."""


@inline
def fade(gate: np.float32, cut: np.float32) -> np.float32:
    return min(gate, FADE * (gate - cut))


def chance(item: Array, seed: Array) -> Array:
    """A hash of two integers below 2^31, uniform on [0, 2^24), for integers and tensors alike."""
    mixed = (item * 0x2C1B3C6D + seed) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 15)) * 0x297A2D39) & 0xFFFFFFFF
    mixed = ((mixed ^ (mixed >> 13)) * 0x45D9F3B5) & 0xFFFFFFFF
    return mixed >> 8


hash_chance = inline(chance)


@inline
def occurrences(values: np.ndarray, value: int) -> int:
    count = 0
    for other in values:
        count += other == value
    return count
