"""From counts to slot codes. The formulas take NumPy or PyTorch, so training shares them."""

from collections.abc import Callable, Mapping
from types import ModuleType

import numpy as np

from ...compiling import Array
from ._counts import GraphCounts

ROUNDS = 2  # a slot's code can then depend on what the asked slot has heard from its other end
_OFFSET_GAIN = 20  # offsets start at zero, so they have to learn this much faster than the rest


def slot_codes(
    weights: Mapping[str, Array],
    counts: GraphCounts,
    asked: int,
    xp: ModuleType = np,
    convert: Callable[[np.ndarray], Array] = np.asarray,
) -> Array:
    """A code for each slot and then for each role, for the queries that ask for one slot.

    In each round a slot hears from the other slots of its relation, from the asked slot, and from
    the maximum over all slots. Nothing depends on the order of the slots, apart from the `offset`
    that a fit learns for each slot that it has seen.
    """

    def linear(name: str, inputs: Array) -> Array:
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def with_partners(rows: Array) -> Array:
        partners = (rows[convert(counts.partners)] * convert(counts.partner_weight[..., None])).sum(
            1
        )
        return xp.concatenate([rows, partners], 1)

    state = linear("embed", with_partners(convert(counts.features(asked)))).clip(min=0)
    for i in range(ROUNDS):
        context = linear(f"context.{i}", xp.concatenate([state[asked], xp.amax(state, 0)]))
        hidden = (linear(f"hidden.{i}", with_partners(state)) + context).clip(min=0)
        state = state + linear(f"update.{i}", hidden)
    state = state - state.mean(1)[:, None]
    state = state / ((state * state).mean(1)[:, None] + 1e-5) ** 0.5
    roles = linear("to_roles", state[asked]).reshape(weights["network.code"].shape)
    code, offset = linear("to_code", state), _OFFSET_GAIN * weights["offset"]
    return xp.concatenate(
        [code[: len(offset)] + offset, code[len(offset) :], weights["network.code"] + roles]
    )
