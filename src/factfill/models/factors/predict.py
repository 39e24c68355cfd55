"""Predicting with entity factors. The formulas take NumPy or PyTorch as `xp`, for training too."""

from collections.abc import Callable
from functools import partial, reduce
from types import ModuleType

import numpy as np

from ...compiling import Array
from ...inference import DensePart, threads_for
from ...kernels import in_parallel
from ...store import ABSENT, EncodedQueries, Facts, Schema


class FactorPart(DensePart):
    """The weights of `Factors`, whose docstring has the formula."""

    def logits(self, prepared: Facts, queries: EncodedQueries) -> np.ndarray:
        entity, (anchors, maps) = self.arrays["entity"], anchors_and_maps(self.schema, queries)
        scaled = complex_product(entity[anchors], self.arrays["scale"][maps], np)
        vectors = query_vectors(self.schema, queries, scaled, self.arrays["shift"].__getitem__, np)
        logit = np.empty((len(vectors), len(entity)), np.float32)

        def work(first: int, last: int) -> None:
            np.matmul(vectors, entity[first:last].T, out=logit[:, first:last])

        in_parallel(work, len(entity), threads_for(len(entity)))
        return logit


def anchors_and_maps(schema: Schema, queries: EncodedQueries) -> tuple[np.ndarray, np.ndarray]:
    """For each other position, a row of the queries' entities there, and one of their maps."""
    most, asked = schema.max_arity, schema.slot_position[queries.slot]
    other = np.arange(max(1, most - 1))[:, None]
    position = np.minimum(other + (other >= asked), most - 1)
    anchors = queries.arguments[np.arange(len(asked)), position]
    return np.where(position == asked, ABSENT, anchors), queries.slot * most + position


def query_vectors(
    schema: Schema,
    queries: EncodedQueries,
    scaled: Array,
    shift_rows: Callable[[np.ndarray], Array],
    xp: ModuleType,
) -> Array:
    """`scaled` is each anchor's vector times its map's scale: [positions, queries, width]."""
    shifted = schema.slot_arity[queries.slot] != 2
    if schema.max_arity == 2 and not shifted.any():
        return scaled[0]
    convert = partial(xp.asarray, **({} if xp is np else {"device": scaled.device}))
    anchors, maps = anchors_and_maps(schema, queries)
    asked_map = queries.slot * schema.max_arity + schema.slot_position[queries.slot]
    shifts = shift_rows(np.vstack([asked_map, maps])) * convert(shifted[:, None])
    one = convert(np.repeat(np.array([1, 0], np.float32), scaled.shape[-1] // 2))
    factors = xp.where(convert(anchors[..., None] != ABSENT), scaled + shifts[1:], one)
    return reduce(partial(complex_product, xp=xp), factors) + shifts[0]


def complex_product(left: Array, right: Array, xp: ModuleType) -> Array:
    """A row holds its real parts and then its imaginary ones."""
    a, b = left.reshape(-1, 2, left.shape[-1] // 2).swapaxes(0, 1)
    c, d = right.reshape(-1, 2, right.shape[-1] // 2).swapaxes(0, 1)
    return xp.concatenate([a * c - b * d, a * d + b * c], -1).reshape(left.shape)
