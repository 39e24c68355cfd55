"""From the network's weights to the tables that its kernels read.

The formulas use only what NumPy arrays and PyTorch tensors have in common, so that training and
predicting share them.
"""

from collections.abc import Callable, Mapping

import numpy as np

from ...compiling import Array
from ...kernels.anchored import Tables, contract as c
from ...store import Schema

_READOUT_GAIN = 0.3  # with labels, so that a new network starts out deriving nothing
# These slow the gates, which would otherwise shut on a path before its use has been learned.
_GATE_GAIN, _LOGICAL_GATE_GAIN = 0.3, 0.15


class TableMaker:
    """`convert` turns a NumPy array into the same type of array as the weights."""

    def __init__(
        self,
        schema: Schema,
        weights: Mapping[str, Array],
        logical: bool,
        convert: Callable[[np.ndarray], Array] = np.asarray,
    ) -> None:
        self._schema, self._weights = schema, weights
        self._logical, self._convert = logical, convert
        self._depth, self._width = len(weights["mix"]) - 1, weights["mix"].shape[1]
        self._gate_gain = _LOGICAL_GATE_GAIN if logical else _GATE_GAIN
        code = weights["code"]
        identity = np.zeros((len(code), c.RELATION_ROWS, 1), np.float32)
        identity[: schema.slots, [c.SCALE, c.ARRIVAL]] = 1
        gain = np.ones((c.RELATION_ROWS, 1), np.float32)
        gain[c.KEY] = self._gate_gain
        by_layer = weights["to_relation.weight"].reshape(self._depth, -1, code.shape[1])
        relation = (code @ by_layer.swapaxes(1, 2)).reshape(self._depth, len(code), -1, self._width)
        self._relation = convert(identity) + relation * convert(gain)
        self._profile = code @ weights["to_profile.weight"].T

    def tables(self, slot: np.ndarray, arity: int, kept: np.ndarray | None = None) -> Tables:
        """For queries that ask for these slots, and have this many columns of anchors.

        In training, `kept` is the dropout mask: [queries, depth + 2, 1, width].
        """
        first = slot - self._schema.slot_position[slot]
        # Padding may run past the relation's slots. No anchor stands there, so any code will do.
        bound = np.minimum(first[:, None] + np.arange(arity), self._schema.slots)
        context = self._linear("to_context", slot)
        context = context.reshape(len(slot), self._depth + 1, -1, self._width)
        context = context * self._convert(self._context_factor(kept))
        start = self._linear("to_start", bound).clip(min=0)
        return Tables(self._profile, self._relation, self._weights["mix"], context, start)

    def _linear(self, name: str, slot: np.ndarray) -> Array:
        code = self._weights["code"][self._convert(slot)]
        return code @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _context_factor(self, kept: np.ndarray | None) -> np.ndarray:
        """The gains, and dropout, which takes the same channels from all of a query's rows."""
        depth, queries = self._depth, 1 if kept is None else len(kept)
        factor = np.ones((queries, depth + 1, c.CONTEXT_ROWS, self._width), np.float32)
        factor[:, :depth, c.GATE_STATE : c.GATE_PROFILE + 1] = self._gate_gain
        head = factor[:, depth]
        if self._logical:  # no prior: a tuple that no path reaches is false
            head[:, c.PRIOR_READOUT], head[:, c.READOUT] = 0, _READOUT_GAIN
        elif kept is None:
            head[:, c.READOUT] = head[:, c.PRIOR_READOUT] = float(self._weights["sharpness"])
        else:
            factor[:, :, c.STATE_SCALE : c.BIAS + 1] = kept[:, 1:]
            head[:, c.PRIOR_READOUT] = kept[:, 0, 0]
        return factor
