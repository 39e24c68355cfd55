"""Datalog clauses over numbered relations and variables."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..store import ABSENT, Facts

ANY = -1  # a variable that occurs once: `_`
DIFFERENT = -1  # the relation that holds of two entities that are not the same
AT_LEAST = -2  # holds of two numbers or dates if the first is not below the second


class Atom(NamedTuple):
    relation: int
    variables: tuple[int, ...]
    negated: bool = False

    @property
    def binds(self) -> bool:
        """Whether it can give its variables their values, or only test them."""
        return not self.negated and self.relation >= 0


def variables_of(atoms: Iterable[Atom]) -> set[int]:
    return {variable for atom in atoms for variable in atom.variables} - {ANY}


class Clause(NamedTuple):
    """`tests` add no variable to those of `body`. A constant is a variable with a fixed name."""

    head: Atom
    body: tuple[Atom, ...]
    tests: tuple[Atom, ...] = ()
    constants: tuple[tuple[int, str], ...] = ()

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
    def atoms(self) -> tuple[Atom, ...]:
        return self.body + self.tests

    @property
    def variables(self) -> int:
        return 1 + max(variables_of([self.head, *self.atoms]).union(dict(self.constants)))

    @property
    def recursive(self) -> bool:
        return any(atom.relation == self.head.relation for atom in self.atoms)

    @property
    def unsafe(self) -> set[int]:
        """The variables that nothing gives a value. A clause with one cannot be evaluated."""
        bound = (
            variables_of(atom for atom in self.atoms if atom.binds) | dict(self.constants).keys()
        )
        return variables_of([self.head, *self.atoms]) - bound
