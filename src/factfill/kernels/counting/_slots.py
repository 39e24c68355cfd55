"""Counting, on a sample of one slot's facts, which slots and which short paths go with them."""

import threading
from typing import NamedTuple

import numpy as np

from ...compiling import inline, kernel
from ...store import Graph
from ...store._bisection import locate_one

_LARGEST_GROUP = 256  # links; a first step into a larger group says little, and costs the most
_MOST_STEPS = 200_000  # groups that one count may visit: about three milliseconds
_CELLS = 1 << 17  # of the hash table; it holds at most half as many rules
_local = threading.local()


class Counted(NamedTuple):
    """The facts of a graph that are counted. The others leave no trace."""

    fact: np.ndarray  # a mask
    group_size: np.ndarray


class Sample(NamedTuple):
    """A row for each anchor of each sampled fact. A unary fact has one row, with no anchor (-1)."""

    fact: np.ndarray
    anchor: np.ndarray
    answer: np.ndarray
    anchor_group: np.ndarray
    answer_group: np.ndarray


class SlotCounts(NamedTuple):
    """A rule is a first slot to leave the anchor by, and perhaps a second (else -1) to go on by."""

    rows: int  # those of the sample that were counted before the work ran out
    overlap: np.ndarray  # [slots, 4]: answers in the slot, by fact and by entity; then anchors
    first: np.ndarray
    second: np.ndarray
    hits: np.ndarray  # the rule's paths that end at the answer
    paths: np.ndarray  # all its paths, with each anchor counted once
    covered: np.ndarray  # the rows with a hit


def count_slot(graph: Graph, counted: Counted, sample: Sample) -> SlotCounts:
    """Each fact is counted as if it were missing, so no path uses it. Rules come sorted."""
    if not hasattr(_local, "table"):
        _local.table = np.full(_CELLS, -1, np.int32)
    overlap = np.zeros((len(graph.slot_arity), 4))
    keys, cells = np.empty((2, _CELLS // 2), np.int64)
    sums = np.empty((_CELLS // 2, 4))
    rows, used = _count(graph, counted, sample, overlap, _local.table, keys, cells, sums)
    _local.table[cells[:used]] = -1
    order = (sums[:used, 0] > 0).nonzero()[0]
    order = order[keys[order].argsort()]
    return SlotCounts(
        rows, overlap, keys[order] >> 32, (keys[order] & 0xFFFFFFFF) - 1, *sums[order, :3].T
    )


@inline
def _add_slots(
    graph: Graph, counted: Counted, entity: int, own: int, overlap: np.ndarray, column: int
) -> int:
    """`own` is the entity's group that holds the sampled fact."""
    for group in range(graph.entity_groups[entity], graph.entity_groups[entity + 1]):
        if counted.group_size[group] > (group == own):
            overlap[graph.group_slot[group], column] += 1
            overlap[graph.group_slot[group], column + 1] += 1 / counted.group_size[own]
    return graph.entity_groups[entity + 1] - graph.entity_groups[entity]


@inline
def _links_to(graph: Graph, counted: Counted, group: int, entity: int, own: int, last: int) -> int:
    """The group's counted links to the entity, apart from those of the facts `own` and `last`."""
    start, stop = graph.group_links[group], graph.group_links[group + 1]
    if graph.slot_arity[graph.group_slot[group]] == 2:  # these are sorted
        start = locate_one(graph.link_entity, start, stop, entity)
        stop = start + (start >= 0)
    elif stop - start > _LARGEST_GROUP:
        return 0
    count = 0
    for link in range(start, stop):
        fact = graph.link_fact[link]
        count += graph.link_entity[link] == entity and counted.fact[fact] and own != fact != last
    return count


@inline
def _add_rule(
    table: np.ndarray,
    keys: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
    used: int,
    key: int,
    row: int,
    hits: int,
    paths: float,
) -> int:
    """Returns the number of rules. Once the table is full, new ones are left out."""
    cell = np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(47))
    while table[cell] >= 0 and keys[table[cell]] != key:
        cell = (cell + 1) & (_CELLS - 1)
    if table[cell] < 0:
        if used == len(keys):
            return used
        table[cell], keys[used], cells[used] = used, key, cell
        sums[used, 0] = sums[used, 1] = sums[used, 2] = 0
        sums[used, 3] = -1  # the last row that had a hit
        used += 1
    rule = table[cell]
    sums[rule, 0] += hits
    sums[rule, 1] += paths
    if hits and sums[rule, 3] != row:
        sums[rule, 2] += 1
        sums[rule, 3] = row
    return used


@kernel
def _count(
    graph: Graph,
    counted: Counted,
    sample: Sample,
    overlap: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
) -> tuple[int, int]:
    used = steps = 0
    for row in range(len(sample.fact)):
        own, anchor, answer = sample.fact[row], sample.anchor[row], sample.answer[row]
        if steps > _MOST_STEPS and own != sample.fact[row - 1]:
            return row, used
        steps += _add_slots(graph, counted, answer, sample.answer_group[row], overlap, 0)
        if anchor < 0:
            continue
        steps += _add_slots(graph, counted, anchor, sample.anchor_group[row], overlap, 2)
        once = 1 / counted.group_size[sample.anchor_group[row]]
        for group in range(graph.entity_groups[anchor], graph.entity_groups[anchor + 1]):
            first = np.int64(graph.group_slot[group])
            links = counted.group_size[group] * (graph.slot_arity[first] - 1)
            hits = _links_to(graph, counted, group, answer, own, own)
            used = _add_rule(table, keys, cells, sums, used, first << 32, row, hits, links * once)
            if links > _LARGEST_GROUP:
                continue
            for link in range(graph.group_links[group], graph.group_links[group + 1]):
                fact, middle = graph.link_fact[link], graph.link_entity[link]
                if fact == own or middle == anchor or not counted.fact[fact]:
                    continue
                for onward in range(graph.entity_groups[middle], graph.entity_groups[middle + 1]):
                    second = graph.group_slot[onward]
                    facts = counted.group_size[onward] - (second == graph.link_slot[link])
                    paths = facts * (graph.slot_arity[second] - 1)
                    if paths:
                        hits = _links_to(graph, counted, onward, answer, own, fact)
                        key = first << 32 | (second + 1)
                        used = _add_rule(
                            table, keys, cells, sums, used, key, row, hits, paths * once
                        )
                        steps += 1
    return len(sample.fact), used
