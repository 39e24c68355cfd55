"""A program on one graph: the tuples that it derives, and their proofs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..kernels import find_rows
from ..stopping import StepBudget
from ..store import ABSENT, Facts
from ._clauses import Clause
from ._deriving import derive, solutions
from ._fixpoint import Derivation, fixpoint

_BATCH = 1 << 20  # tuples; as text, some tens of megabytes


class Step(NamedTuple):
    """One use of a clause in a proof."""

    clause: Clause
    row: np.ndarray  # the values of its variables


class Program:
    """The clauses of one relation. A body may use that relation once, and no other derived one.

    With recursion, the whole fixpoint is computed when it is first needed, and kept.
    """

    def __init__(
        self, facts: Facts, clauses: Sequence[Clause], effort: StepBudget | None = None
    ) -> None:
        self.facts, self.clauses, self._effort = facts, list(clauses), effort
        self.recursive = any(clause.recursive for clause in clauses)
        self._derivation: Derivation | None = None

    def derive(self, prefixes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of the tuples that begin with one of the distinct `prefixes`.

        With each comes the index of the clause that derived it first.
        """
        if not self.recursive:
            yield from derive(self.facts, self.clauses, prefixes, self._effort)
            return
        tuples, clause = self._fixpoint.tuples, self._fixpoint.clause
        if prefixes.shape[1] == tuples.rows.shape[1]:
            found = (at := tuples.find(prefixes))[at != ABSENT]
        else:
            found = np.flatnonzero(
                find_rows(prefixes, tuples.rows[:, : prefixes.shape[1]]) != ABSENT
            )
        for some in np.split(found, range(_BATCH, len(found), _BATCH)):
            yield tuples.rows[some], clause[some]

    def covers(self, tuples: np.ndarray) -> np.ndarray:
        """A mask of those of these distinct tuples that it derives."""
        derived = np.concatenate([tuples[:0], *(found for found, _ in self.derive(tuples))])
        return find_rows(derived, tuples) != ABSENT

    def prove(self, arguments: Sequence[int]) -> list[Step]:
        """A shortest proof, from the claim down to a clause without recursion; or no steps."""
        goal, steps = np.array([arguments], np.int32), list[Step]()
        first = np.concatenate([np.empty(0, int), *(source for _, source in self.derive(goal))])
        sources = self._fixpoint.clause if self.recursive else first
        for index in first.tolist():
            while (clause := self.clauses[index]).recursive:
                (atom,) = (atom for atom in clause.body if atom.relation == clause.head.relation)
                others = tuple(other for other in clause.body if other != atom)
                rows = solutions(self.facts, clause._replace(body=others), goal)
                place = self._fixpoint.tuples.find(rows[:, atom.variables])
                earliest = place.view(np.uint32).argmin()  # unsigned, so that ABSENT comes last
                steps.append(Step(clause, rows[earliest]))
                goal, index = rows[earliest, atom.variables][None], sources[place[earliest]]
            steps.append(Step(clause, solutions(self.facts, clause, goal)[0]))
        return steps

    @property
    def _fixpoint(self) -> Derivation:
        if self._derivation is None:
            (self._derivation,) = fixpoint(self.facts, self.clauses, self._effort).values()
        return self._derivation
