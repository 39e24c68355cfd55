"""Datalog clauses over numbered relations and variables, and their solutions in a graph."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels import number_rows
from ..stopping import StepBudget, TooCostly
from ..store import ABSENT, Claims, Facts
from ._joins import ANY, DIFFERENT, Atom, TooManyRows, ground, groups_of, join, project

_MOST_TRIES = 32  # with the limit on a join's rows, this bounds the work of counting one clause
_STARTS = 4096  # solved together: enough to hide NumPy's cost per call, and seldom too many rows


class Clause(NamedTuple):
    """Each atom of `body` shares a variable with those before it. `tests` add no variable."""

    head: Atom
    body: tuple[Atom, ...]
    tests: tuple[Atom, ...] = ()

    @staticmethod
    def lifted(
        facts: Facts, relation: int, arguments: Sequence[int], proof: Sequence[int]
    ) -> "Clause | None":
        """The clause that a proof shows: its facts, with a variable for each entity.

        It is None if the facts do not connect all the arguments.
        """
        ids, rows = facts.claims(np.array(proof, int))
        entities = [row[row != ABSENT].tolist() for row in rows]
        todo = list(zip(ids.tolist(), entities, strict=True))
        variable = {entity: i for i, entity in enumerate(dict.fromkeys(arguments))}
        seen, body = {arguments[0]}, []
        while fact := next((fact for fact in todo if seen.intersection(fact[1])), None):
            todo.remove(fact)
            seen.update(fact[1])
            variables = tuple(variable.setdefault(entity, len(variable)) for entity in fact[1])
            body.append(Atom(fact[0], variables))
        head = Atom(relation, tuple(variable[entity] for entity in arguments))
        return Clause(head, tuple(body)) if body and seen.issuperset(arguments) else None

    def without_self_loops(self) -> "Clause":
        """With the test `X != Y` on a head of two arguments."""
        return self._replace(tests=(*self.tests, Atom(DIFFERENT, self.head.variables)))

    @property
    def variables(self) -> int:
        return 1 + max(max(atom.variables) for atom in self.body)


def matches(facts: Facts, atom: Atom, row: np.ndarray) -> list[int]:
    """The id of a fact that the atom stands for under this row, if there is one."""
    if ANY not in atom.variables:
        found = facts.find(ground(facts, atom, row[None]))
        return found[found != ABSENT].tolist()
    (group,) = groups_of(facts, atom, int(np.argmax(atom.variables)), row[None])
    return [] if group == ABSENT else [int(facts.graph.link_fact[facts.graph.group_links[group]])]


def solve(
    facts: Facts, clause: Clause, starts: np.ndarray, effort: StepBudget
) -> Iterator[np.ndarray]:
    """Rows of values that satisfy the clause, with the first variable among `starts`.

    Each intermediate row costs one step of `effort`.
    """
    for first in range(0, len(starts), _STARTS):
        rows = _start_rows(clause, starts[first : first + _STARTS])
        yield from join(facts, clause.body + clause.tests, rows, {0}, effort)


def _start_rows(clause: Clause, starts: np.ndarray) -> np.ndarray:
    rows = np.full((len(starts), clause.variables), ABSENT, np.int32)
    rows[:, 0] = starts
    return rows


def solve_for(facts: Facts, clause: Clause, arguments: Sequence[int]) -> np.ndarray:
    """The rows that satisfy the body with the head bound to these arguments. Tests are not made."""
    row = np.full((1, clause.variables), ABSENT, np.int32)
    row[0, list(clause.head.variables)] = arguments
    if row[0, list(clause.head.variables)].tolist() != list(arguments):
        return row[:0]
    return next(join(facts, clause.body, row, set(clause.head.variables), StepBudget(np.inf)))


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
        batch, atoms = todo.pop(), clause.body + clause.tests
        try:
            rows = project(facts, atoms, clause.head, _start_rows(clause, batch), {0})[1]
        except TooManyRows:
            if len(batch) == 1:
                raise TooCostly from None
            todo += np.array_split(batch, 2)
            continue
        claims, count = ground(facts, clause.head, rows), count + len(rows)
        if count > most:
            return None
        for fact_set, found in zip(sets, ids, strict=True):
            found.append((at := fact_set.find(claims))[at != ABSENT])
    return list(map(np.concatenate, ids)), count
