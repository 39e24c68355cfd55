"""Applying a learned program."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...datalog import Atom, Clause, Program, as_claims
from ...inference import Derived, Deriver, Part, Wanted
from ...store import ABSENT, Facts, Schema, attributes_of, value_type


class ProgramPart(Part):
    """Its settings list the clauses. Its arrays have each one's `logit`, and its size in `bits`."""

    @staticmethod
    def of(
        schema: Schema, clauses: Sequence[Clause], logits: np.ndarray, bits: Sequence[float]
    ) -> "ProgramPart":
        arrays = {"logit": np.array(logits, np.float32), "bits": np.array(bits, np.float32)}
        return ProgramPart("program", schema, {"clauses": _as_lists(clauses)}, arrays)

    @property
    def clauses(self) -> list[Clause]:
        def atoms(listed: list[Any]) -> tuple[Atom, ...]:
            return tuple(
                Atom(relation, tuple(terms), negated) for relation, terms, negated in listed
            )

        return [
            Clause(atoms([head])[0], atoms(body), atoms(tests), tuple(map(tuple, constants)))
            for head, body, tests, constants in self.settings["clauses"]
        ]

    @property
    def names(self) -> list[str]:
        constants = {name for clause in self.clauses for _, name in clause.constants}
        return sorted(name for name in constants if not value_type(name))

    @property
    def attributes(self) -> set[str]:
        used = {atom.relation for clause in self.clauses for atom in clause.atoms}
        return attributes_of(self.schema.names[relation] for relation in used if relation >= 0)

    def bind(self, facts: Facts, device: str = "cpu") -> "ProgramDeriver":
        return ProgramDeriver(self, facts)


def _as_lists(value: Any) -> Any:
    """As JSON gives it back."""
    return list(map(_as_lists, value)) if isinstance(value, list | tuple) else value


class ProgramDeriver(Deriver):
    """A tuple gets the logit of the first clause that derives it."""

    def __init__(self, part: ProgramPart, facts: Facts) -> None:
        self._part, self.facts, clauses = part, facts, part.clauses
        heads = np.array([clause.head.relation for clause in clauses], int)
        self._logits = {head: part.arrays["logit"][heads == head] for head in heads.tolist()}
        self._programs = {
            head: Program(facts, [clause for clause in clauses if clause.head.relation == head])
            for head in self._logits
        }
        self.one_pass = any(program.recursive for program in self._programs.values())

    def on(self, facts: Facts) -> "ProgramDeriver":
        return ProgramDeriver(self._part, facts)

    def program(self, target: int) -> tuple[Program, np.ndarray]:
        empty = Program(self.facts, []), np.empty(0, np.float32)
        return (self._programs[target], self._logits[target]) if target in self._logits else empty

    def derive(
        self, targets: Sequence[int], first: np.ndarray, lowest: float, wanted: Wanted | None = None
    ) -> Derived:
        for target in targets:
            (program, logits), prefixes = self.program(target), first[:, None]
            if wanted and target in wanted:
                prefixes = wanted[target][:, : self.facts.schema.arities[target]]
                prefixes = prefixes[
                    np.isin(prefixes[:, 0], first) & (prefixes != ABSENT).all(axis=1)
                ]
            for tuples, clause in program.derive(prefixes):
                kept = logits[clause] > lowest
                yield as_claims(self.facts, target, tuples[kept]), logits[clause[kept]]
