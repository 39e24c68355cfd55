"""Choosing the network's depth and budget from what lies around the arguments of true facts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...evaluation import HeldOut
from ...store import ABSENT, Facts, distinct, expand_ranges
from ...training import MOST_DEPTH, MOST_LINKS, SAMPLE_SIZE, distance
from .settings import AnchoredShape

SHALLOWEST = 4  # two facts out and two back relate an entity to those that are like it
SMALL_GRAPH = 32_000
"""Facts. With more, the network overfits less, and a larger budget pays for its slower steps."""
_MOST_SCALE = 4  # a query's time grows with its budget, and training gets that many fewer steps


def choose_shape(facts: Facts, held_out: HeldOut, given: Mapping[str, Any]) -> AnchoredShape:
    """The settings that are `given` are kept, and the others are chosen."""
    chosen = {**choose_budget(facts, held_out), **given}
    depth = given.get("depth") or _choose_depth(facts, held_out.take(slice(SAMPLE_SIZE)))
    return AnchoredShape(**chosen | {"depth": depth})


def choose_budget(facts: Facts, held_out: HeldOut) -> dict[str, int]:
    """In a sparse graph each row sends few messages, so more rows fit into the usual links."""
    usual, scale = AnchoredShape(), _choose_scale(facts, held_out)
    room = usual.links / usual.rows * len(facts.entities) / len(facts.arguments)
    row_scale = max(scale, int(min(room, len(facts) / SMALL_GRAPH + 1, _MOST_SCALE)))
    return {"rows": row_scale * usual.rows, "links": scale * usual.links}


def _choose_scale(facts: Facts, held_out: HeldOut) -> int:
    """How often the usual `links` fit into the entities within two facts of a typical query.

    Groups that even the largest budget would not follow do not count.
    """
    queries, links = held_out.queries.take(slice(SAMPLE_SIZE // 4)), AnchoredShape().links
    if len(facts.entities) < 2 * links:
        return 1
    graph, counts = facts.graph, []
    position = facts.schema.slot_position[queries.slot]
    for asked, arguments in zip(position, queries.arguments, strict=True):
        near = np.setdiff1d(np.delete(arguments, asked), ABSENT)
        for _ in range(2):
            group = expand_ranges(graph.entity_groups[near], graph.entity_groups[near + 1])[1]
            start, stop = graph.group_links[group], graph.group_links[group + 1]
            sizes = (stop - start) * (stop - start <= _MOST_SCALE * links // 2)
            sizes *= np.cumsum(sizes) <= 4 * MOST_LINKS  # bounds the time of this estimate
            near = distinct(graph.link_entity[expand_ranges(start, start + sizes)[1]])
        counts.append(len(near))
    return int(np.clip(np.median(counts) // links, 1, _MOST_SCALE))


def _choose_depth(facts: Facts, sample: HeldOut) -> int:
    """The least depth at which paths reach 97% of the held-out answers that the deepest would.

    Wide facts get the deepest: relating two of them takes steps out to their arguments and back.
    """
    if np.median(facts.graph.slot_arity[sample.queries.slot]) > 2:
        return MOST_DEPTH
    position = facts.schema.slot_position[sample.queries.slot]
    distances = []
    for i, (asked, arguments) in enumerate(zip(position, sample.queries.arguments, strict=True)):
        anchors = np.delete(arguments, asked)
        if arguments[asked] != ABSENT and (anchors != ABSENT).any():
            ends = anchors[anchors != ABSENT], arguments[[asked]]
            hidden = sample.hidden.take([i]).pairs()[1]
            distances.append(distance(facts.graph, *ends, hidden))
    reached = [steps for steps in distances if steps is not None]
    return max(SHALLOWEST, int(np.quantile(reached or [0], 0.97, method="inverted_cdf")))
