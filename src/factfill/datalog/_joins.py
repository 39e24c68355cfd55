"""Joining atoms with a graph. A *row* holds a value for each variable, or ABSENT.

`join` lists every solution. `project` lists only the distinct values of a head, which lets it cross
a hub once. It could list solutions too, but merging rows makes it up to twice as slow at that.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels import number_rows
from ..stopping import StepBudget
from ..store import ABSENT, Claims, Facts, expand_ranges, find_groups

ANY = -1  # a variable that occurs once: `_`
DIFFERENT = -1  # the relation that holds of two entities that are not the same

_MOST_ROWS = 1 << 21  # bounds the memory of one step of a join: 8 MB per variable


class Atom(NamedTuple):
    relation: int
    variables: tuple[int, ...]
    negated: bool = False


class TooManyRows(Exception):
    """A step of a join would make more rows than fit at once."""


def ground(facts: Facts, atom: Atom, rows: np.ndarray) -> Claims:
    """The atom under each row of values for the variables."""
    arguments = np.full((len(rows), facts.schema.max_arity), ABSENT, np.int32)
    arguments[:, : len(atom.variables)] = rows[:, atom.variables]
    return Claims(np.full(len(rows), atom.relation, np.int32), arguments)


def holds(facts: Facts, atom: Atom, rows: np.ndarray) -> np.ndarray:
    """Whether the atom is true under each row. It has no ANY, or only one other argument."""
    if atom.relation == DIFFERENT:
        return rows[:, atom.variables[0]] != rows[:, atom.variables[1]]
    if ANY in atom.variables or len(atom.variables) == 1:
        position = int(np.argmax(atom.variables))
        found = groups_of(facts, atom, position, rows) != ABSENT
    else:
        found = facts.find(ground(facts, atom, rows)) != ABSENT
    return found != atom.negated


def groups_of(facts: Facts, atom: Atom, position: int, rows: np.ndarray) -> np.ndarray:
    slot = np.full(len(rows), facts.schema.first_slot[atom.relation] + position)
    return find_groups(facts.graph, rows[:, atom.variables[position]], slot)


def join(
    facts: Facts, body: Sequence[Atom], rows: np.ndarray, bound: set[int], effort: StepBudget
) -> Iterator[np.ndarray]:
    """The solutions that extend these rows, which are grouped by their first variable.

    They come in pieces that fit in memory. If one value alone has too many, the rest are dropped.
    """
    if not body or not len(rows):
        yield rows
        return
    try:
        rows = _extend(facts, body[0], rows, bound, truncate=rows[0, 0] == rows[-1, 0])[1]
    except TooManyRows:
        effort.spend(len(rows))
        lower = rows[:, 0] <= (int(rows[:, 0].min()) + int(rows[:, 0].max())) // 2
        for half in (lower, ~lower):
            yield from join(facts, body, rows[half], bound, effort)
    else:
        effort.spend(len(rows))
        yield from join(facts, body[1:], rows, bound | {*body[0].variables} - {ANY}, effort)


def project(
    facts: Facts, atoms: Sequence[Atom], head: Atom, rows: np.ndarray, bound: set[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct way that the atoms bind the head under a row: its index, and the new row.

    Rows that agree on what these atoms read are solved once, so a hub is crossed only once.
    """
    if not atoms:
        return np.arange(len(rows)), rows
    read = sorted(bound & {variable for atom in atoms for variable in atom.variables})
    distinct, merged_to = number_rows(rows[:, read])
    merged, new = np.full_like(rows[: len(distinct)], ABSENT), sorted({*head.variables} - bound)
    merged[:, read] = distinct
    parent, extended = _extend(facts, atoms[0], merged, bound, truncate=False)
    bound = bound | {*atoms[0].variables} - {ANY}
    child, solved = project(facts, atoms[1:], head, extended, bound)
    found = number_rows(np.column_stack([parent[child], solved[:, new]]))[0]
    first = found[:, 0].searchsorted(np.arange(len(distinct) + 1))
    row, nth = _repeat(np.diff(first)[merged_to], truncate=False)
    rows = rows[row]
    rows[:, new] = found[first[merged_to[row]] + nth, 1:]
    return row, rows


def _repeat(sizes: np.ndarray, truncate: bool) -> tuple[np.ndarray, np.ndarray]:
    """All (i, n) with n < sizes[i]. If there are too many, `truncate` drops the last ones."""
    sizes = sizes.astype(np.int64)
    if sizes.sum() > _MOST_ROWS and not truncate:
        raise TooManyRows
    return expand_ranges(0 * sizes, sizes * (np.cumsum(sizes) - sizes < _MOST_ROWS))


def _extend(
    facts: Facts, atom: Atom, rows: np.ndarray, bound: set[int], *, truncate: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each way to make the atom hold under one of the rows: that row's index, and the new row."""
    if bound.issuperset({*atom.variables} - {ANY}):
        return (row := np.flatnonzero(holds(facts, atom, rows))), rows[row]
    graph, known = facts.graph, set(bound)
    position = next(i for i, variable in enumerate(atom.variables) if variable in bound)
    group = groups_of(facts, atom, position, rows)
    row, nth = _repeat(graph.group_size[group] * (group != ABSENT), truncate)
    fact = graph.link_fact[graph.group_links[group[row]] + nth * (len(atom.variables) - 1)]
    rows, agrees = rows[row], np.ones(len(row), bool)
    for variable, column in zip(atom.variables, facts.claims(fact).arguments.T, strict=False):
        if variable in known:
            agrees &= rows[:, variable] == column
        rows[:, variable] = column
        known.add(variable)
    return row[agrees], rows[agrees]
