"""Everything that a program derives, by stratified, semi-naive evaluation."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..kernels import RowSet
from ..memory import check_fits
from ..stopping import StepBudget
from ..store import ABSENT, Claims, Facts
from ._clauses import Clause
from ._deriving import as_claims, bind, derive, in_pieces
from ._joins import solve

_ROUND_STEPS = 3000  # what one join costs in Python, apart from its facts
_CHECKED_FROM = 1 << 22  # tuples; fewer fit on any machine


class NotStratified(Exception):
    """The clause with the index `args[0]` negates a relation that depends on its own head."""


class Derivation:
    """One relation's tuples, in the order in which they were derived.

    So each follows from facts and from tuples that come before it. Its given facts come first.
    """

    def __init__(self, facts: Facts, relation: int) -> None:
        self._name, arity = facts.schema.names[relation], facts.schema.arities[relation]
        self.tuples, self._runs = RowSet(arity), list[tuple[int, int]]()
        self.add(
            facts.claims(np.flatnonzero(facts.relation == relation)).arguments[:, :arity], ABSENT
        )
        self.given = len(self.tuples)

    def add(self, tuples: np.ndarray, clause: int) -> None:
        if (size := len(self.tuples) + len(tuples)) > _CHECKED_FROM:
            needed = size * (16 + 12 * tuples.shape[1])  # the set doubles, and then is copied
            check_fits(needed, f"Deriving {self._name!r}", "Give fewer facts at a time.")
        self._runs.append((clause, self.tuples.add(tuples)))

    @property
    def clause(self) -> np.ndarray:
        """For each tuple, the index of the clause that derived it first, or ABSENT."""
        return np.repeat(*np.array(self._runs, np.int32).T)


def fixpoint(
    facts: Facts, clauses: Sequence[Clause], effort: StepBudget | None = None
) -> dict[int, Derivation]:
    """The tuples of each relation that stands in a head."""
    derived, graph, indexed = dict[int, Derivation](), facts, set[int]()
    for relations in _strata(clauses):
        own = {i: clause for i, clause in enumerate(clauses) if clause.head.relation in relations}
        read = {atom.relation for clause in own.values() for atom in clause.atoms}
        if read & derived.keys() - indexed:
            graph, indexed = with_derived(facts, derived), set(derived)
        derived |= _stratum(graph, own, effort or StepBudget(np.inf))
    return derived


def with_derived(facts: Facts, derived: Mapping[int, Derivation]) -> Facts:
    """The facts of other relations, and then the derived relations with their tuples sorted."""
    parts = [facts.claims(np.flatnonzero(~np.isin(facts.relation, list(derived))))]
    for relation, derivation in derived.items():
        tuples = derivation.tuples.rows
        parts.append(as_claims(facts, relation, tuples[np.lexsort(tuples.T[::-1])]))
    return Facts.from_claims(facts.schema, facts.entities, Claims.joined(parts))


def _strata(clauses: Sequence[Clause]) -> list[frozenset[int]]:
    """The sets of relations that depend on each other. A set comes after those that it needs."""
    needs = {clause.head.relation: {clause.head.relation} for clause in clauses}
    for clause in clauses:
        needs[clause.head.relation].update(needs.keys() & (atom.relation for atom in clause.atoms))
    for middle, further in needs.items():  # Warshall's transitive closure
        for reached in needs.values():
            reached.update(further if middle in reached else ())
    for i, clause in enumerate(clauses):
        negated = (atom.relation for atom in clause.atoms if atom.negated)
        if any(clause.head.relation in needs.get(relation, ()) for relation in negated):
            raise NotStratified(i)
    order = sorted(needs, key=lambda relation: len(needs[relation]))
    return list(dict.fromkeys(frozenset(r for r in needs[x] if x in needs[r]) for x in order))


def _stratum(facts: Facts, clauses: dict[int, Clause], effort: StepBudget) -> dict[int, Derivation]:
    """After the first round, one atom of each join takes only the tuples of the round before."""
    heads = sorted({clause.head.relation for clause in clauses.values()})
    derived = {relation: Derivation(facts, relation) for relation in heads}
    every = np.arange(len(facts.entities), dtype=np.int32)[:, None]
    for i, clause in clauses.items():
        for tuples, _ in derive(facts, [clause], every, effort):
            derived[clause.head.relation].add(tuples, i)
    joins = [
        (i, at)
        for i, clause in clauses.items()
        for at, atom in enumerate(clause.atoms)
        if atom.relation in derived
    ]
    linear = len(dict(joins)) == len(joins)  # then the derived tuples never need an index
    done = {relation: derivation.given for relation, derivation in derived.items()}
    while joins and any(len(derived[r].tuples) > count for r, count in done.items()):
        new = {relation: derived[relation].tuples.rows[done[relation] :] for relation in heads}
        done = {relation: len(derived[relation].tuples) for relation in heads}
        graph = facts if linear else with_derived(facts, derived)
        for i, at in joins:
            clause = clauses[i]
            for tuples in _from_new(graph, clause, at, new[clause.atoms[at].relation], effort):
                derived[clause.head.relation].add(tuples, i)
    return derived


def _from_new(
    facts: Facts, clause: Clause, at: int, new: np.ndarray, effort: StepBudget
) -> Iterator[np.ndarray]:
    """What the clause derives if its atom number `at` is one of the `new` tuples."""
    effort.spend(_ROUND_STEPS)
    rows, bound, _ = bind(facts, clause, clause.atoms[at].variables, new)
    others = clause.atoms[:at] + clause.atoms[at + 1 :]

    def work(some: np.ndarray) -> np.ndarray:
        found = solve(facts, others, some, bound, clause.head.variables, effort).values
        return found[(found != ABSENT).all(axis=1)]

    return in_pieces(work, rows)
