"""Datalog clauses over numbered relations and variables, and their solutions in a graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels import number_rows
from ..stopping import StepBudget, TooCostly
from ..store import ABSENT, Claims, Facts, expand_ranges, find_groups

ANY = -1
"""A variable that occurs once: `_`."""
DIFFERENT = -1
"""The relation that holds of two entities that are not the same."""

_MOST_ROWS = 1 << 21
_MOST_TRIES = 32
_STARTS = 4096


class Atom(NamedTuple):
    relation: int
    variables: tuple[int, ...]
    negated: bool = False


class Clause(NamedTuple):
    """Each atom of `body` shares a variable with those before it. `tests` add no variable."""

    head: Atom
    body: tuple[Atom, ...]
    tests: tuple[Atom, ...] = ()

    @staticmethod
    def lifted(
        facts: Facts, relation: int, arguments: Sequence[int], proof: Sequence[int]
    ) -> "Clause | None":
        """With a variable for each entity. None if the facts do not join all the arguments."""
        ids, rows = facts.claims(np.array(proof, int))
        todo = [
            (r, [e for e in row if e != ABSENT])
            for r, row in zip(ids.tolist(), rows.tolist(), strict=True)
        ]
        variable = {entity: i for i, entity in enumerate(dict.fromkeys(arguments))}
        seen, body = {arguments[0]}, []
        while step := next((each for each in todo if seen.intersection(each[1])), None):
            todo.remove(step)
            seen.update(step[1])
            body.append(
                Atom(step[0], tuple(variable.setdefault(e, len(variable)) for e in step[1]))
            )
        head = Atom(relation, tuple(variable[entity] for entity in arguments))
        return Clause(head, tuple(body)) if body and seen.issuperset(arguments) else None

    def without_self_loops(self) -> "Clause":
        """For a head of two arguments."""
        return self._replace(tests=(*self.tests, Atom(DIFFERENT, self.head.variables)))

    @property
    def variables(self) -> int:
        return 1 + max(max(atom.variables) for atom in self.body)


def ground(facts: Facts, atom: Atom, rows: np.ndarray) -> Claims:
    """The atom under each row of values for the variables."""
    arguments = np.full((len(rows), facts.schema.max_arity), ABSENT, np.int32)
    arguments[:, : len(atom.variables)] = rows[:, atom.variables]
    return Claims(np.full(len(rows), atom.relation, np.int32), arguments)


def holds(facts: Facts, atom: Atom, rows: np.ndarray) -> np.ndarray:
    """A test either binds all its arguments, or just one."""
    if atom.relation == DIFFERENT:
        return rows[:, atom.variables[0]] != rows[:, atom.variables[1]]
    if ANY in atom.variables or len(atom.variables) == 1:
        position = int(np.argmax(atom.variables))
        found = _groups(facts, atom, position, rows) != ABSENT
    else:
        found = facts.find(ground(facts, atom, rows)) != ABSENT
    return found != atom.negated


def matches(facts: Facts, atom: Atom, row: np.ndarray) -> list[int]:
    """The id of a fact that the atom stands for under this row, if there is one."""
    if ANY not in atom.variables:
        found = facts.find(ground(facts, atom, row[None]))
        return found[found != ABSENT].tolist()
    (group,) = _groups(facts, atom, int(np.argmax(atom.variables)), row[None])
    return [] if group == ABSENT else [int(facts.graph.link_fact[facts.graph.group_links[group]])]


def _groups(facts: Facts, atom: Atom, position: int, rows: np.ndarray) -> np.ndarray:
    slot = np.full(len(rows), facts.schema.first_slot[atom.relation] + position)
    return find_groups(facts.graph, rows[:, atom.variables[position]], slot)


def solve(
    facts: Facts, clause: Clause, starts: np.ndarray, effort: StepBudget
) -> Iterator[np.ndarray]:
    """Rows of values that satisfy the clause, with the first variable among `starts`.

    Each row on the way is a step of the `effort`.
    """
    for first in range(0, len(starts), _STARTS):
        rows = _begun(clause, starts[first : first + _STARTS])
        yield from _join(facts, clause.body + clause.tests, rows, {0}, effort)


def _begun(clause: Clause, starts: np.ndarray) -> np.ndarray:
    rows = np.full((len(starts), clause.variables), ABSENT, np.int32)
    rows[:, 0] = starts
    return rows


def _join(
    facts: Facts, body: Sequence[Atom], rows: np.ndarray, bound: set[int], effort: StepBudget
) -> Iterator[np.ndarray]:
    if not body or not len(rows):
        yield rows
        return
    try:
        rows = _extend(facts, body[0], rows, bound, cut=rows[0, 0] == rows[-1, 0])[1]
    except _TooMany:
        effort.spend(len(rows))
        lower = rows[:, 0] <= (int(rows[:, 0].min()) + int(rows[:, 0].max())) // 2
        for half in (lower, ~lower):
            yield from _join(facts, body, rows[half], bound, effort)
    else:
        effort.spend(len(rows))
        yield from _join(facts, body[1:], rows, bound | {*body[0].variables} - {ANY}, effort)


class _TooMany(Exception):
    """The rows of these starts do not fit at once."""


def _multiplied(sizes: np.ndarray, cut: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each index, as often as its size, and which time it is. Too many are an error, or `cut`."""
    sizes = sizes.astype(np.int64)
    if sizes.sum() > _MOST_ROWS and not cut:
        raise _TooMany
    return expand_ranges(0 * sizes, sizes * (np.cumsum(sizes) - sizes < _MOST_ROWS))


def _extend(
    facts: Facts, atom: Atom, rows: np.ndarray, bound: set[int], *, cut: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each way to make the atom hold under one of the rows: that row's index, and the new row."""
    if bound.issuperset({*atom.variables} - {ANY}):
        return (row := np.flatnonzero(holds(facts, atom, rows))), rows[row]
    graph, known = facts.graph, set(bound)
    group = _groups(facts, atom, next(i for i, v in enumerate(atom.variables) if v in bound), rows)
    row, nth = _multiplied(graph.group_size[group] * (group != ABSENT), cut)
    fact = graph.link_fact[graph.group_links[group[row]] + nth * (len(atom.variables) - 1)]
    rows, agrees = rows[row], np.ones(len(row), bool)
    for variable, column in zip(atom.variables, facts.claims(fact).arguments.T, strict=False):
        if variable in known:
            agrees &= rows[:, variable] == column
        rows[:, variable] = column
        known.add(variable)
    return row[agrees], rows[agrees]


def solve_for(facts: Facts, clause: Clause, arguments: Sequence[int]) -> np.ndarray:
    """The rows that satisfy the body with the head bound to these arguments. Tests are not made."""
    row = np.full((1, clause.variables), ABSENT, np.int32)
    row[0, list(clause.head.variables)] = arguments
    if row[0, list(clause.head.variables)].tolist() != list(arguments):
        return row[:0]
    return next(_join(facts, clause.body, row, set(clause.head.variables), StepBudget(np.inf)))


def heads(facts: Facts, clause: Clause, rows: np.ndarray) -> tuple[Claims, np.ndarray]:
    """The distinct tuples that these rows derive, and the index of each row's."""
    claims = ground(facts, clause.head, rows)
    distinct, index = number_rows(claims.arguments)
    return Claims(claims.relation[: len(distinct)], distinct.astype(np.int32)), index


def count_clause(
    facts: Facts, clause: Clause, sets: Sequence[Facts], starts: np.ndarray, most: float
) -> tuple[list[np.ndarray], int] | None:
    """The ids of the facts of each set that the clause derives, and how many tuples it derives.

    It is None for a clause that derives more than `most`. Raises `TooCostly` for one that would
    take tens of millions of steps.
    """
    ids, count, todo = [[np.empty(0, np.int32)] for _ in sets], 0, [starts]
    tries = StepBudget(_MOST_TRIES)
    while todo:
        tries.spend(1)
        some, atoms = todo.pop(), clause.body + clause.tests
        try:
            rows = _project(facts, atoms, clause.head, _begun(clause, some), {0})[1]
        except _TooMany:
            if len(some) == 1:
                raise TooCostly from None
            todo += np.array_split(some, 2)
            continue
        claims, count = ground(facts, clause.head, rows), count + len(rows)
        if count > most:
            return None
        for each, found in zip(sets, ids, strict=True):
            found.append((at := each.find(claims))[at != ABSENT])
    return list(map(np.concatenate, ids)), count


def _project(
    facts: Facts, atoms: Sequence[Atom], head: Atom, rows: np.ndarray, bound: set[int]
) -> tuple[np.ndarray, np.ndarray]:
    """As `_extend` for all the atoms, but only the head's variables tell solutions apart.

    Rows that agree on what these atoms read are solved once, so a hub is crossed only once.
    """
    if not atoms:
        return np.arange(len(rows)), rows
    read = sorted(bound & {variable for atom in atoms for variable in atom.variables})
    distinct, kind = number_rows(rows[:, read])
    alike, new = np.full_like(rows[: len(distinct)], ABSENT), sorted({*head.variables} - bound)
    alike[:, read] = distinct
    parent, extended = _extend(facts, atoms[0], alike, bound, cut=False)
    bound = bound | {*atoms[0].variables} - {ANY}
    child, solved = _project(facts, atoms[1:], head, extended, bound)
    found = number_rows(np.column_stack([parent[child], solved[:, new]]))[0]
    first = found[:, 0].searchsorted(np.arange(len(distinct) + 1))
    row, nth = _multiplied(np.diff(first)[kind], cut=False)
    rows = rows[row]
    rows[:, new] = found[first[kind[row]] + nth, 1:]
    return row, rows
