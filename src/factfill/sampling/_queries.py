"""Batches of queries, each with its own view of the graph."""

from typing import NamedTuple

import numpy as np

from ..kernels.anchored import Batch
from ..store import ABSENT, EncodedQueries, Lists, Schema


class Dropout(NamedTuple):
    """The mean shares of facts, and of profile entries, that a training query does not see.

    Each `run` of so many queries draws its own shares, from zero to twice the mean, so that the
    network meets graphs of many densities. The queries of one run share the work on profiles.
    """

    facts: float
    profiles: float
    rng: np.random.Generator
    run: int = 1


def make_batch(
    schema: Schema,
    queries: EncodedQueries,
    *,
    hidden: Lists | None = None,
    candidates: Lists | None = None,
    dropout: Dropout | None = None,
) -> Batch:
    """The kernels' input for these queries. `hidden` lists fact ids, `candidates` entities."""
    count = len(queries.slot)
    anchors = np.array(queries.arguments, np.int32, order="C")
    anchors[np.arange(count), schema.slot_position[queries.slot]] = ABSENT
    seed, shares = np.zeros(count, np.int64), np.zeros((2, count), np.float32)
    if dropout:
        run = np.arange(count) // dropout.run
        seed = dropout.rng.integers(1 << 31, size=count)[run]
        shares[:] = np.outer(dropout[:2], 2 * dropout.rng.random(count)[run])
    return Batch(
        np.array(queries.slot, np.int32),
        anchors,
        queries.answers(schema).astype(np.int32),
        candidates or Lists.shared(count),
        hidden or Lists.shared(count),
        seed,
        *shares,
    )
