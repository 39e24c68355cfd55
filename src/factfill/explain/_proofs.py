"""Evidence and rules of a program. They are its own proofs and clauses, and no imitation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..datalog import ANY, Atom, Clause, Program, Step, as_claims, holds, matching_fact, solutions
from ..inference import CalibratedDeriver
from ..store import ABSENT, Claims, Facts
from ._evidence import Evidence
from ._rules import RULE_TYPES, Row, counted_entities, named_clause, rule_table

_MOST_SOLUTIONS = 100  # of one clause, that are tested to explain a claim


class Prover:
    def __init__(self, deriver: CalibratedDeriver) -> None:
        self._deriver, self._facts = deriver, deriver.facts

    def _program(self, target: int) -> tuple[Program, np.ndarray]:
        found: Any = self._deriver.deriver.program(target)
        return found

    def evidence(self, claims: Claims, probability: np.ndarray) -> Iterator[Evidence]:
        for i, row in enumerate(claims.arguments.tolist()):
            program, _ = self._program(int(claims.relation[i]))
            arguments = [entity for entity in row if entity != ABSENT]
            if not (steps := program.prove(arguments)):
                plain = [clause for clause in program.clauses if not clause.recursive]
                yield clause_evidence(self._facts, plain, arguments, derived=False)
                continue
            evidence = _proof_evidence(self._facts, steps)
            if not program.recursive:  # which would take a whole fixpoint for each claim
                evidence.probability_without = probability_without(
                    self._deriver, claims.take([i]), evidence
                )
            yield evidence

    def rules(self, targets: Sequence[int], given: Facts) -> pl.DataFrame:
        """`given` has the true facts of the targets, if the user passed any."""
        columns = RULE_TYPES | {"agreement": float, "probability": float}
        return rule_table(targets, lambda target: (self._rule_rows(target, given), 0), columns)

    def _rule_rows(self, target: int, given: Facts) -> list[Row]:
        """Each tuple counts for the first clause that derives it."""
        facts, (program, logits) = self._facts, self._program(target)
        derived, right = np.zeros((2, len(program.clauses)), int)
        for tuples, source in program.derive(counted_entities(facts)[:, None]):
            true = given.find(as_claims(facts, target, tuples)) != ABSENT
            np.add.at(derived, source, 1)
            np.add.at(right, source[true], 1)
        chances, rows = self._deriver.calibrations[target].probability(logits), []
        coverage = derived.cumsum() / max(1, derived.sum())
        for i, clause in enumerate(program.clauses):
            counted = given.sizes[target] and derived[i]
            figures = (int(right[i]), right[i] / derived[i]) if counted else (None, None)
            rows.append((*named_clause(facts, clause), *figures, coverage[i], 1.0, chances[i]))
        return rows


def probability_without(deriver: CalibratedDeriver, claim: Claims, evidence: Evidence) -> float:
    rest = deriver.deriver.on(deriver.facts.without(evidence.facts))
    return replace(deriver, deriver=rest).score(claim)[1].item()


def clause_evidence(
    facts: Facts, clauses: Sequence[Clause], arguments: Sequence[int], derived: bool
) -> Evidence:
    """The facts that match one of the clauses, if the model derives the claim.

    If it does not, they are facts that match a clause's body but fail one of its tests.
    """
    for clause in clauses:
        rows = solutions(facts, clause._replace(tests=()), np.array([arguments]))
        for row in rows[:_MOST_SOLUTIONS]:
            failed = [test for test in clause.tests if not holds(facts, test, row[None])[0]]
            if derived and not failed:
                return _proof_evidence(facts, [Step(clause, row)])
            if failed and not derived:
                against = _matching(facts, [test for test in failed if _denies_a_fact(test)], row)
                chains = [tuple(_matching(facts, clause.body, row))]
                basis = "absence" if against else "none"
                return Evidence(basis, chains, against=against, clauses=[clause])
    return Evidence("unknown" if derived else "none")


def _proof_evidence(facts: Facts, steps: list[Step]) -> Evidence:
    """The facts of a recursive atom's proof stand in the chain where that atom stands."""
    before, after, evidence = list[int](), list[int](), Evidence("chain")
    for clause, row in steps:
        own = [atom.relation == clause.head.relation and len(steps) > 1 for atom in clause.body]
        at = own.index(True) if any(own) else len(own)
        before += _matching(facts, clause.body[:at], row)
        after += _matching(facts, clause.body[at + 1 :], row)[::-1]
        evidence.further += _matching(facts, [test for test in clause.tests if test.binds], row)
        evidence.absent += [_instance(test, row) for test in clause.tests if _could_hold(test, row)]
    evidence.chains = [tuple(dict.fromkeys(before + after[::-1]))]
    evidence.clauses = list(dict.fromkeys(step.clause for step in steps))
    return replace(evidence, basis="absence") if evidence.absent else evidence


def _matching(facts: Facts, atoms: Sequence[Atom], row: np.ndarray) -> list[int]:
    return [fact for atom in atoms for fact in matching_fact(facts, atom, row)]


def _denies_a_fact(test: Atom) -> bool:
    return test.negated and test.relation >= 0


def _could_hold(test: Atom, row: np.ndarray) -> bool:
    """Whether it is a negation, and not of a constant that the graph lacks."""
    return _denies_a_fact(test) and all(
        row[term] != ABSENT for term in test.variables if term != ANY
    )


def _instance(atom: Atom, row: np.ndarray) -> tuple[int, list[int]]:
    return atom.relation, [ABSENT if term == ANY else int(row[term]) for term in atom.variables]
