"""The profiles of a query's rows, and their gradient.

Most of a profile is the same for all queries that drop the same groups. A run of such queries keeps
that part in *memos*, and sums its gradient there, so an entity's groups are visited once per run.
"""

import math
from typing import Any

import numpy as np

from ...compiling import inline
from ...store import Graph
from ...store._bisection import last_up_to
from .._scalars import ONE, ZERO, hash_chance
from ._simd import add, load, store, zero
from ._tape import Tape
from ._view import Query, visible
from .contract import ASKED, BOUND, OTHER, PROFILE_SALT

_SCRATCH = 0  # the memo of every entity that has none of its own
_FEWEST_GROUPS = 4  # with fewer, computing a profile again costs no more than keeping it


@inline
def embed(graph: Graph, table: np.ndarray, query: Query, tape: Tape, first: int) -> np.int64:
    """Embed the relation counts of the rows from `first` on. Returns the number of rows."""
    slots, relation = len(graph.slot_relation), graph.slot_relation[query.slot]
    first_slot = last_up_to(graph.slot_relation, 0, slots, relation - 1) + (relation > 0)
    arity = graph.slot_arity[query.slot]
    for i in range(first, tape.counts[0].rows):
        row = tape.rows[i]
        low, stop = graph.entity_groups[row.entity], graph.entity_groups[row.entity + 1]
        row.memo, new = _memo_of(tape, query, row.entity, low, stop)
        memo = tape.memos[row.memo]
        if new:
            bag, squares, relation_bits = zero(table), ONE, np.int64(0)
            for group in range(low, stop):
                value = _group_weight(graph, query, group)
                bag += load(table, graph.group_slot[group]) * value
                squares += value * value
                relation_bits |= _relation_bit(graph.slot_relation[graph.group_slot[group]])
            norm, size = ONE / math.sqrt(squares), math.log(squares) / np.float32(2)
            memo.norm, memo.size, memo.relation_bits = norm, size, relation_bits
            store(tape.memo, row.memo, bag * norm + load(table, slots + OTHER) * size)
        row.norm, row.size = memo.norm, memo.size
        asked = bound = ZERO
        if memo.relation_bits & _relation_bit(relation):
            start = last_up_to(graph.group_slot, low, stop, first_slot)
            for group in range(start, min(start + arity + 1, stop)):
                slot = graph.group_slot[group]
                value = _group_weight(graph, query, group) * (graph.slot_relation[slot] == relation)
                asked += value if slot == query.slot else ZERO
                bound += ZERO if slot == query.slot else value
        row.asked, row.bound = asked, bound
        roles = load(table, slots + ASKED) * asked + load(table, slots + BOUND) * bound
        store(tape.profile, i, load(tape.memo, row.memo) + roles)
    return np.int64(tape.counts[0].rows)


@inline
def embed_backward(graph: Graph, d_table: np.ndarray, query: Query, tape: Tape) -> None:
    """The gradient of a memo is only summed here. `flush_memos` passes it on to the table."""
    d_asked, d_bound, d_size = zero(d_table), zero(d_table), zero(d_table)
    for i in range(tape.counts[0].rows):
        row, d_profile = tape.rows[i], load(tape.d_profile, i)
        d_asked += d_profile * row.asked
        d_bound += d_profile * row.bound
        d_size += d_profile * row.size
        if row.memo == _SCRATCH:
            _bag_backward(graph, d_table, query, row.entity, d_profile * row.norm)
        else:
            add(tape.d_memo, row.memo, d_profile)
    slots = len(graph.slot_relation)
    add(d_table, slots + ASKED, d_asked)
    add(d_table, slots + BOUND, d_bound)
    add(d_table, slots + OTHER, d_size)


@inline
def flush_memos(graph: Graph, d_table: np.ndarray, learning: bool, run: Query, tape: Tape) -> None:
    """End a run of queries, which drop the same groups as `run`. That must hide no fact."""
    for at in range(1, tape.counts[0].memos + 1):
        memo = tape.memos[at]
        tape.memo_at[memo.entity & (len(tape.memo_at) - 1)] = _SCRATCH
        if learning:
            _bag_backward(graph, d_table, run, memo.entity, load(tape.d_memo, at) * memo.norm)
            store(tape.d_memo, at, zero(d_table))
    tape.counts[0].memos = 0


@inline
def _memo_of(tape: Tape, query: Query, entity: int, low: int, stop: int) -> tuple[int, bool]:
    """The entity's memo, and whether it is new. Of two that collide, the first keeps it."""
    worthwhile = stop - low >= _FEWEST_GROUPS
    for group in query.lost:
        worthwhile &= (group < low) | (group >= stop)
    if not worthwhile:
        return _SCRATCH, True
    place = entity & (len(tape.memo_at) - 1)
    at = tape.memo_at[place]
    if at != _SCRATCH:
        return (at, False) if tape.memos[at].entity == entity else (_SCRATCH, True)
    at = tape.memo_at[place] = tape.counts[0].memos = tape.counts[0].memos + 1
    tape.memos[at].entity = entity
    return at, True


@inline
def _relation_bit(relation: int) -> np.int64:
    """A memo has this bit for each of its entity's relations, so most need not be searched."""
    return np.int64(1) << (relation & 63)


@inline
def _group_weight(graph: Graph, query: Query, group: int) -> np.float32:
    """What a group adds to its entity's profile: log(1 + size), or zero if it drops out."""
    kept = hash_chance(group, query.seed ^ PROFILE_SALT) >= query.profile_dropout
    return visible(graph, query, group)[1] * np.float32(kept)


@inline
def _bag_backward(graph: Graph, d_table: np.ndarray, query: Query, entity: int, d_bag: Any) -> None:
    for group in range(graph.entity_groups[entity], graph.entity_groups[entity + 1]):
        add(d_table, graph.group_slot[group], d_bag * _group_weight(graph, query, group))
