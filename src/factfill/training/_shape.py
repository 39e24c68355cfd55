"""Choosing the network's depth and budget from what lies around the arguments of true facts."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..evaluation import HeldOut
from ..models import AnchoredShape
from ..stopping import OutOfTime, check_time
from ..store import ABSENT, EncodedQueries, Facts, Graph, distinct, expand_ranges

_SHALLOWEST, _DEEPEST = 4, 6
_SAMPLE = 200
_FRONTIER = 20_000
_MOST_SCALE = 4


def choose_shape(facts: Facts, held_out: HeldOut, given: Mapping[str, Any]) -> AnchoredShape:
    """The settings that are `given` stand."""
    usual, sample = AnchoredShape(), held_out.take(slice(_SAMPLE))
    scale = _choose_scale(facts, sample.queries.take(slice(_SAMPLE // 4)), usual.links)
    chosen = {"rows": scale * usual.rows, "links": scale * usual.links, **given}
    return AnchoredShape(**chosen | {"depth": given.get("depth") or _choose_depth(facts, sample)})


def _choose_scale(facts: Facts, queries: EncodedQueries, links: int) -> int:
    """How many times `links` fits into the entities within two facts of a typical query's anchors.

    Groups that even the largest budget would not follow do not count.
    """
    if len(facts.entities) < 2 * links:
        return 1
    graph, counts = facts.graph, []
    for asked, arguments in zip(
        facts.schema.slot_position[queries.slot], queries.arguments, strict=True
    ):
        near = np.setdiff1d(np.delete(arguments, asked), ABSENT)
        for _ in range(2):
            group = expand_ranges(graph.entity_groups[near], graph.entity_groups[near + 1])[1]
            start, stop = graph.group_links[group], graph.group_links[group + 1]
            sizes = (stop - start) * (stop - start <= _MOST_SCALE * links // 2)
            sizes *= np.cumsum(sizes) <= 4 * _FRONTIER
            near = distinct(graph.link_entity[expand_ranges(start, start + sizes)[1]])
        counts.append(len(near))
    return int(np.clip(np.median(counts) // links, 1, _MOST_SCALE))


def _choose_depth(facts: Facts, sample: HeldOut) -> int:
    """The least depth at which paths reach 97% of the held-out answers that the deepest would.

    Wide facts get the deepest: relating two of them takes steps out to their arguments and back.
    """
    if np.median(facts.graph.slot_arity[sample.queries.slot]) > 2:
        return _DEEPEST
    position = facts.schema.slot_position[sample.queries.slot]
    distances = []
    for i, (asked, arguments) in enumerate(zip(position, sample.queries.arguments, strict=True)):
        anchors = np.delete(arguments, asked)
        if arguments[asked] != ABSENT and (anchors != ABSENT).any():
            ends = anchors[anchors != ABSENT], arguments[[asked]]
            distances.append(
                _distance(facts.graph, *ends, sample.hidden.take(slice(i, i + 1)).pairs()[1])
            )
    reached = [distance for distance in distances if distance is not None]
    return max(_SHALLOWEST, int(np.quantile(reached or [0], 0.97, method="inverted_cdf")))


def label_distance(facts: Facts, true: Facts) -> int:
    """The most facts that lie between an argument of a true tuple and those before it."""
    rows = true.claims(np.arange(0, len(true), len(true) // _SAMPLE + 1)).arguments
    ends = (
        (row[:i], row[i : i + 1]) for row in rows for i in range(1, len(row)) if row[i] != ABSENT
    )
    most = 0
    with suppress(OutOfTime):  # the tuples that were seen by then will do
        for pair in ends:
            most = max(most, _distance(facts.graph, *pair, np.empty(0, int)) or 0)
            check_time()
    return most


def _distance(graph: Graph, near: np.ndarray, far: np.ndarray, hidden: np.ndarray) -> int | None:
    """Grow the smaller of two balls until they meet. Gives up beyond the deepest network."""
    for distance in range(_DEEPEST + 1):
        if np.isin(near, far).any():
            return distance
        near, far = sorted((near, far), key=len)
        start, stop = (graph.group_links[graph.entity_groups[near + end]] for end in (0, 1))
        if (stop - start).sum() > _FRONTIER:
            break
        _, link = expand_ranges(start, stop)
        seen = link[~np.isin(graph.link_fact[link], hidden)]
        near = distinct(np.append(near, graph.link_entity[seen]))
    return None
