"""The graph and the tables as one query sees them, with its hidden facts and its slots' roles."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...compiling import inline
from ...store import Graph
from .._scalars import ONE, hash_chance, occurrences
from ._simd import add, load
from .contract import ASKED, BOUND, OTHER, RELATION_ROWS


class Query(NamedTuple):
    """What the inner loops need to know of the current query."""

    number: int  # in the batch
    anchors: np.ndarray
    slot: int
    seed: int
    fact_dropout: int  # out of CHANCES
    profile_dropout: int
    hidden: np.ndarray  # fact ids
    lost: np.ndarray  # the groups of their incidences
    logical: bool
    floor: np.float32
    openness: np.float32
    tracing: bool


@inline
def damping(query: Query, term: np.float32) -> np.float32:
    """Scales a logical network's path term into (-1, 1), so a high logit needs open gates."""
    return ONE / (ONE + abs(term)) if query.logical else ONE


@inline
def followed(query: Query, fact: int, hiding: bool) -> bool:
    """Whether the query sees this fact. `hiding` says if its group has a hidden one at all."""
    if hash_chance(fact, query.seed) < query.fact_dropout:
        return False
    return not (hiding and occurrences(query.hidden, fact))


@inline
def visible(graph: Graph, query: Query, group: int) -> tuple[int, np.float32]:
    """A group's size, and log(1 + size), without the facts that are hidden from the query."""
    lost = occurrences(query.lost, group)
    size = graph.group_size[group] - lost
    if query.logical:
        return size, np.float32(math.log(2) if size else 0)
    return size, (np.float32(math.log1p(size)) if lost else graph.group_log_size[group])


@inline
def role(graph: Graph, query: Query, slot: int) -> int:
    """The entry of a table, after those of the slots, for what `slot` is to the query."""
    related = graph.slot_relation[slot] == graph.slot_relation[query.slot]
    return len(graph.slot_relation) + (ASKED if slot == query.slot else BOUND if related else OTHER)


@inline
def relation_row(table: np.ndarray, bundle: Any, which: int) -> Any:
    of_slot = load(table, bundle.slot * RELATION_ROWS + which)
    return of_slot + load(table, bundle.role * RELATION_ROWS + which)


@inline
def add_to_relation(table: np.ndarray, bundle: Any, which: int, row: Any) -> None:
    add(table, bundle.slot * RELATION_ROWS + which, row)
    add(table, bundle.role * RELATION_ROWS + which, row)
