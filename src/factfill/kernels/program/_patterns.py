"""Finding every atom that holds of the columns of a table, by walking the facts of its entities.

A *pattern* is a relation and a term for each argument: a column, -1 for `_`, or a constant, which
is written `FIRST_CONSTANT - entity`. With the relation EQUAL, it says that two terms are the same.
"""

from typing import NamedTuple

import numpy as np

from ...compiling import inline, kernel
from ...store import Graph
from ...store._bisection import locate_one
from .._rows import NONE, hash_table, table_cell
from ._coverage import count_bits

EQUAL, FIRST_CONSTANT = -1, -2
MOST_COLUMNS = 64  # a set of them is one word
_MOST_PATTERNS = 1 << 13  # later ones are left out; those that hold often are met early
_MOST_COMBINATIONS = 256  # of one fact's terms; beyond that, a pattern has at most two
_ONE = np.uint64(1)


class Language(NamedTuple):
    """Which patterns are wanted. A set of columns is a word, with a bit for each."""

    columns: np.ndarray  # for each slot, those that may stand in it
    has_constants: np.ndarray  # for each slot
    walked: np.ndarray  # for each slot, whether its facts are visited one by one
    named: np.uint64  # the columns that may be equal to a constant


class Patterns(NamedTuple):
    keys: np.ndarray  # [patterns, 1 + arguments]
    rows: np.ndarray  # [patterns, words]: those in which each holds, as bits
    several: np.ndarray  # whether it matches more than one fact in some row
    matches: int = 0  # of a pattern in a row, in all; the time follows this


class _Scratch(NamedTuple):
    table: np.ndarray
    used: np.ndarray  # two cells: the patterns so far, and the matches
    key: np.ndarray  # one row: the pattern at hand
    last: np.ndarray  # for each pattern, the row and the fact of its last match
    columns_of: np.ndarray  # for each entity, where the row at hand has it
    terms: np.ndarray  # for each argument of the fact at hand, the terms that could stand for it
    sizes: np.ndarray  # of those lists


def find_patterns(graph: Graph, language: Language, rows: np.ndarray, own: np.ndarray) -> Patterns:
    """Each row ignores its `own` fact. A slot that is not walked gives no constants."""
    arity, words = max(2, int(graph.slot_arity.max())), -(-len(rows) // 64)
    keys = np.empty((_MOST_PATTERNS, 1 + arity), "i4")
    bits = np.zeros((_MOST_PATTERNS, words), "u8")
    found = Patterns(keys, bits, np.zeros(_MOST_PATTERNS, bool))
    scratch = _Scratch(
        hash_table(_MOST_PATTERNS),
        np.zeros(2, np.int64),
        np.empty((1, 1 + arity), np.int32),
        np.full((_MOST_PATTERNS, 2), -1, np.int64),
        np.zeros(len(graph.entity_groups), np.uint64),
        np.empty((arity, MOST_COLUMNS + 2), np.int32),
        np.empty(arity, np.int64),
    )
    _find(graph, language, np.ascontiguousarray(rows, np.int32), own, found, scratch)
    used, matches = scratch.used.tolist()
    return Patterns(keys[:used].copy(), bits[:used].copy(), found.several[:used], matches)


@inline
def _note(found: Patterns, scratch: _Scratch, row: int, fact: int) -> int:
    """Record that the pattern at hand holds in the row. Returns its number, or NONE."""
    scratch.used[1] += 1
    cell = table_cell(scratch.table, found.keys, scratch.key, 0, found.keys.shape[1])
    if scratch.table[cell] == NONE:
        if scratch.used[0] == len(found.keys):
            return NONE
        for i in range(found.keys.shape[1]):
            found.keys[scratch.used[0], i] = scratch.key[0, i]
        scratch.table[cell] = scratch.used[0]
        scratch.used[0] += 1
    pattern = scratch.table[cell]
    found.rows[pattern, row >> 6] |= _ONE << np.uint64(row & 63)
    found.several[pattern] |= scratch.last[pattern, 0] == row and scratch.last[pattern, 1] != fact
    scratch.last[pattern, 0], scratch.last[pattern, 1] = row, fact
    return pattern


@inline
def _begin(scratch: _Scratch, relation: int, position: int, term: int) -> None:
    for i in range(scratch.key.shape[1]):
        scratch.key[0, i] = -1
    scratch.key[0, 0], scratch.key[0, 1 + position] = relation, term


@inline
def _lowest(columns: np.uint64) -> int:
    return count_bits(~columns & (columns - _ONE))


@inline
def _list_terms(graph: Graph, language: Language, scratch: _Scratch, link: int, arity: int) -> int:
    """For the other arguments of a fact, from its first link. Returns their combinations."""
    combinations = 1
    for other in range(arity - 1):
        entity, slot = graph.link_entity[link + other], graph.link_slot[link + other]
        scratch.terms[other, 0], scratch.terms[other, 1] = -1, FIRST_CONSTANT - entity
        size = 1 + language.has_constants[slot]
        columns = scratch.columns_of[entity] & language.columns[slot]
        while columns:
            scratch.terms[other, size] = _lowest(columns)
            size, columns = size + 1, columns & (columns - _ONE)
        scratch.sizes[other] = size
        combinations = min(combinations * size, _MOST_COMBINATIONS + 1)
    return combinations


@inline
def _note_fact(
    found: Patterns, scratch: _Scratch, row: int, fact: int, at: int, arity: int, combinations: int
) -> None:
    """All patterns of one fact, whose argument `at` has been set in the key."""
    if combinations <= _MOST_COMBINATIONS:
        for combination in range(combinations):
            left = combination
            for other in range(arity - 1):
                term = scratch.terms[other, left % scratch.sizes[other]]
                scratch.key[0, 1 + other + (other >= at)] = term
                left //= scratch.sizes[other]
            _note(found, scratch, row, fact)
        return
    for other in range(arity - 1):
        for i in range(scratch.sizes[other] - 1, -1, -1):  # so that it ends at `_`
            scratch.key[0, 1 + other + (other >= at)] = scratch.terms[other, i]
            _note(found, scratch, row, fact)


@inline
def _note_group(
    graph: Graph,
    language: Language,
    found: Patterns,
    scratch: _Scratch,
    values: np.ndarray,
    group: int,
    at: int,
    row: int,
    own: int,
) -> None:
    """Note that it exists and, if it is of pairs, search it for the entities of the row."""
    pattern = _note(found, scratch, row, -1)
    if pattern != NONE:
        found.several[pattern] = True
    start, stop = graph.group_links[group], graph.group_links[group + 1]
    if stop - start == graph.group_size[group]:
        columns = language.columns[graph.link_slot[start]]
        while columns:
            column, columns = _lowest(columns), columns & (columns - _ONE)
            link = locate_one(graph.link_entity, start, stop, values[column])
            if link >= 0 and graph.link_fact[link] != own:
                scratch.key[0, 2 - at] = column
                _note(found, scratch, row, graph.link_fact[link])


@kernel
def _find(
    graph: Graph,
    language: Language,
    rows: np.ndarray,
    own: np.ndarray,
    found: Patterns,
    scratch: _Scratch,
) -> None:
    for row, values in enumerate(rows):
        for column, entity in enumerate(values):
            bit, same = _ONE << np.uint64(column), scratch.columns_of[entity]
            _begin(scratch, EQUAL, 0, column)
            while same and entity >= 0:
                scratch.key[0, 2], same = _lowest(same), same & (same - _ONE)
                _note(found, scratch, row, -1)
            if language.named & bit and entity >= 0:
                scratch.key[0, 2] = FIRST_CONSTANT - entity
                _note(found, scratch, row, -1)
            scratch.columns_of[entity] |= bit  # the last cell, which is no entity's, takes ABSENT
        for column, entity in enumerate(values):
            if entity < 0:
                continue
            for group in range(graph.entity_groups[entity], graph.entity_groups[entity + 1]):
                slot, first = graph.group_slot[group], graph.group_links[group]
                if not language.columns[slot] >> np.uint64(column) & _ONE:
                    continue
                relation, arity, at = graph.slot_relation[slot], graph.slot_arity[slot], 0
                while slot > at and graph.slot_relation[slot - at - 1] == relation:
                    at += 1
                _begin(scratch, relation, at, column)
                if arity == 1:
                    _note(found, scratch, row, -1)
                elif not language.walked[slot]:
                    _note_group(graph, language, found, scratch, values, group, at, row, own[row])
                else:
                    for link in range(first, graph.group_links[group + 1], arity - 1):
                        fact = graph.link_fact[link]
                        if fact != own[row]:
                            combinations = _list_terms(graph, language, scratch, link, arity)
                            _note_fact(found, scratch, row, fact, at, arity, combinations)
        for entity in values:
            scratch.columns_of[entity] = 0
