"""What clauses derive from a graph in one step."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels import number_rows
from ..stopping import StepBudget
from ..store import ABSENT, Claims, Facts, encode_name
from ._clauses import ANY, AT_LEAST, Atom, Clause, variables_of
from ._joins import TooManyRows, solve

_MOST_COUNTING_STEPS = 6e7  # about a second of one core


class Bindings(NamedTuple):
    rows: np.ndarray  # a value for each of a clause's variables
    bound: set[int]
    origin: np.ndarray  # the index of the tuple that each row comes from


def bind(facts: Facts, clause: Clause, variables: Sequence[int], tuples: np.ndarray) -> Bindings:
    """Give the constants their entities, and the first variables the values of each tuple.

    Tuples that contradict a constant, or a variable that repeats, are left out.
    """
    rows = np.full((len(tuples), clause.variables), ABSENT, np.int32)
    bound, agrees = set[int](), np.ones(len(tuples), bool)
    thresholds = variables_of(atom for atom in clause.tests if atom.relation == AT_LEAST)
    for variable, name in clause.constants:
        if variable in thresholds:  # the graph need not have this value, so the next one stands in
            rows[:, variable] = bisect_left(facts.entities, name)
        else:
            rows[:, variable] = encode_name(name, facts.entities)
        bound.add(variable)
    for variable, column in zip(variables, tuples.T, strict=False):
        if variable in bound:
            agrees &= rows[:, variable] == column
        elif variable != ANY:
            rows[:, variable] = column
            bound.add(variable)
    return Bindings(rows if agrees.all() else rows[agrees], bound, agrees.nonzero()[0])


def in_pieces[Result](work: Callable[[np.ndarray], Result], rows: np.ndarray) -> Iterator[Result]:
    """The work for these rows, in order, in runs that are short enough for their solutions."""
    first, size = 0, max(1, len(rows))
    while first < max(1, len(rows)):
        try:
            result = work(rows[first : first + size])
        except TooManyRows:
            size = max(1, size // 8)
        else:
            first += size
            yield result


def derive(
    facts: Facts, clauses: Sequence[Clause], prefixes: np.ndarray, effort: StepBudget | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of the distinct tuples that begin with one of the distinct `prefixes`.

    The clauses have the same relation in their heads. With each tuple comes the index of the first
    one that derives it.
    """

    def tuples_of(clause: Clause, some: np.ndarray) -> np.ndarray:
        rows, bound, _ = bind(facts, clause, clause.head.variables, some)
        found = solve(facts, clause.atoms, rows, bound, clause.head.variables, effort).values
        return found[(found != ABSENT).all(axis=1)] if clause.constants else found

    def work(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = [tuples_of(clause, some) for clause in clauses]
        source = np.arange(len(parts)).repeat(list(map(len, parts)))
        if len(parts) == 1:
            return parts[0], source
        tuples, number = number_rows(np.concatenate(parts))
        first = np.diff(np.maximum.accumulate(number), prepend=-1) > 0
        return tuples, source[first]

    return in_pieces(work, prefixes) if clauses else iter(())


def as_claims(facts: Facts, relation: int, tuples: np.ndarray) -> Claims:
    arguments = np.full((len(tuples), facts.schema.max_arity), ABSENT, np.int32)
    arguments[:, : tuples.shape[1]] = tuples
    return Claims(np.full(len(tuples), relation, np.int32), arguments)


def count_clause(
    facts: Facts, clause: Clause, sets: Sequence[Facts], starts: np.ndarray, most: float
) -> tuple[list[np.ndarray], int] | None:
    """The ids of the facts of each set that the clause derives, and how many tuples it derives.

    It is None for a clause that derives more than `most`. Raises `TooCostly` for one that would
    take seconds.
    """
    ids, count = [[np.empty(0, np.int32)] for _ in sets], 0
    for tuples, _ in derive(facts, [clause], starts[:, None], StepBudget(_MOST_COUNTING_STEPS)):
        if (count := count + len(tuples)) > most:
            return None
        claims = as_claims(facts, clause.head.relation, tuples)
        for fact_set, found in zip(sets, ids, strict=True):
            found.append((at := fact_set.find(claims))[at != ABSENT])
    return list(map(np.concatenate, ids)), count


def solutions(
    facts: Facts, clause: Clause, prefixes: np.ndarray, effort: StepBudget | None = None
) -> np.ndarray:
    """The rows that satisfy the clause, with a head that begins with one of `prefixes`."""
    rows, bound, _ = bind(facts, clause, clause.head.variables, prefixes)

    def work(some: np.ndarray) -> np.ndarray:
        return solve(facts, clause.atoms, some, bound, range(clause.variables), effort).values

    return np.concatenate(list(in_pieces(work, rows)))


def matching_fact(facts: Facts, atom: Atom, row: np.ndarray) -> list[int]:
    """The id of a fact that the atom stands for under this row, if there is one."""
    fresh = range(len(row), len(row) + len(atom.variables))
    variables = [new if old == ANY else old for old, new in zip(atom.variables, fresh, strict=True)]
    rows, named = np.append(row, fresh)[None], Atom(atom.relation, tuple(variables))
    tuples = solve(facts, [named], rows, set(range(len(row))), variables).values[:1]
    return facts.find(as_claims(facts, atom.relation, tuples)).tolist()
