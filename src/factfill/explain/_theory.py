"""The search for clauses that imitate a model that was fitted to labels.

Chains are lifted to clauses. Those then get *tests*, such as `not father(X, Y)` or `X != Y`, until
they derive only what the network derives. A clause's *cover* is the network's tuples that it
derives, and its *precision* is their share of all that it derives.
"""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from ..datalog import ANY, DIFFERENT, Atom, Clause, as_claims, holds, solutions
from ..kernels import number_rows
from ..stopping import StepBudget, TooCostly
from ..store import ABSENT, Facts, distinct, expand_ranges
from ._chains import short_proofs

# Round limits on the search. Lower ones miss rules, and higher ones are slow where there is none.
_LONGEST_CHAIN, _MOST_TESTS = 6, 3  # in one clause
_LONG_CHAIN = 4  # from this length on, a tolerable clause ends the search for a good one
_MOST_CLAUSES, _MOST_FAILURES = 40, 6  # rounds that find a clause, and rounds that find none
_SEEDS = 12  # uncovered tuples whose chains are lifted in one round
_MOST_REFINED = 25  # clauses of one length in one round
_GOOD, _TOLERABLE = 0.99, 0.5  # precisions: right but for the network's slips; more right than not
_PRECISION_POWER = 4  # among tolerable clauses, precision counts for much more than cover
_BACKWARD, _LONGER = 0.8, 0.9  # discounts per reversed step and per atom, for readable clauses
# A step is a row that is joined or tested. One core takes about twenty million a second, and a
# family rule of five facts with a test needs half of the whole search's budget.
_MOST_STEPS, _MOST_CLAUSE_STEPS = 3e8, 1e7
_CALL_STEPS, _SEARCH_STEPS = 1000, 100_000  # the cost of an array operation, and of `short_proofs`


class _Refined(NamedTuple):
    clause: Clause
    cover: np.ndarray
    precision: float


class Theory:
    """Clauses for one target. `derived` has all the network's tuples that begin with `starts`.

    `cut_short` is true if the search gave up on a clause, or ended at a limit. `exact` is true if
    the clauses cover all of `derived`, and each has a precision of at least `_GOOD`.
    """

    def __init__(self, facts: Facts, derived: Facts, starts: np.ndarray) -> None:
        self.facts, self.derived, self.starts = facts, derived, starts
        self._refinements: dict[Clause, _Refined] = {}
        self._covers: dict[Clause, np.ndarray] = {}
        self._budget, self.cut_short = StepBudget(_MOST_STEPS), False
        chosen, uncovered, failures = list[_Refined](), np.ones(len(derived), bool), 0
        with suppress(TooCostly):
            while uncovered.any() and len(chosen) < _MOST_CLAUSES and failures < _MOST_FAILURES:
                seeds = np.flatnonzero(uncovered)[:: uncovered.sum() // _SEEDS + 1]
                if best := self._best_clause(seeds, uncovered):
                    chosen.append(best)
                    uncovered[best.cover] = False
                else:
                    uncovered[seeds], failures = False, failures + 1
        self.cut_short |= bool(uncovered.any())
        good = all(found.precision >= _GOOD for found in chosen)
        self.exact = good and not failures and not uncovered.any()
        for i in reversed(range(len(chosen))):  # later clauses may have made one needless
            others = [found.cover for found in chosen[:i] + chosen[i + 1 :]]
            if np.isin(chosen[i].cover, np.concatenate([[ABSENT], *others])).all():
                del chosen[i]
        self.clauses = [found.clause for found in chosen]

    def _best_clause(self, seeds: np.ndarray, uncovered: np.ndarray) -> _Refined | None:
        """Longer chains are tried only if no shorter one makes a good clause."""
        relation, rows = self.derived.claims(seeds)
        tolerable, seen = list[tuple[float, _Refined]](), set[Clause]()
        for length in range(1, _LONGEST_CHAIN + 1):
            queue = []
            for row in rows.tolist():
                self._budget.spend(_SEARCH_STEPS)
                arguments = [entity for entity in row if entity != ABSENT]
                for proof in short_proofs(self.facts, arguments, length):
                    ids = list(dict.fromkeys(fact for chain in proof for fact in chain))
                    clause = Clause.lifted(self.facts, int(relation[0]), arguments, ids)
                    if clause and clause not in seen:
                        seen.add(clause)
                        newly_covered = uncovered[self._cover(clause)]
                        queue.append((-_priority(clause, newly_covered), clause, False))
            # Tests can only narrow a clause, so it is refined only when it comes to the top.
            heapq.heapify(queue)
            for _ in range(2 * _MOST_REFINED):  # a good clause comes to the top twice
                if not queue:
                    break
                _, plain, refined = heapq.heappop(queue)
                if not len(self._cover(plain)):
                    continue
                clause, cover, precision = found = self._refined(plain)
                if precision >= _GOOD and refined and uncovered[cover].any():
                    return found
                if precision >= _GOOD and not refined:
                    heapq.heappush(queue, (-_priority(clause, uncovered[cover]), plain, True))
                if precision >= _TOLERABLE and uncovered[cover].any():
                    tolerable.append((precision**_PRECISION_POWER * uncovered[cover].sum(), found))
            if length >= _LONG_CHAIN and tolerable:
                break
        return max(tolerable, key=lambda scored: scored[0])[1] if tolerable else None

    def _solved(self, clause: Clause) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its solutions, the index of each one's head, and each head's id in `self.derived`."""
        budget = StepBudget(_MOST_CLAUSE_STEPS, self._budget)
        budget.spend(_CALL_STEPS * (len(clause.body) + 2))
        rows = solutions(self.facts, clause, self.starts[:, None], budget)
        tuples, index = number_rows(rows[:, clause.head.variables])
        return rows, index, self.derived.find(as_claims(self.facts, clause.head.relation, tuples))

    def _cover(self, clause: Clause) -> np.ndarray:
        """Empty if the clause is too costly. Solutions are not kept, as they could fill memory."""
        if clause not in self._covers:
            try:
                ids = self._solved(clause)[2]
            except TooCostly:
                self.cut_short, ids = True, np.empty(0, int)
                self._budget.spend(0)  # raises again if the whole search is out of steps
            self._covers[clause] = ids[ids != ABSENT]
        return self._covers[clause]

    def _refined(self, plain: Clause) -> _Refined:
        """Adds, one at a time, the test with the highest information gain, as FOIL does."""
        if plain in self._refinements:
            return self._refinements[plain]
        rows, index, ids = self._solved(plain)
        kept, tests, true = np.ones(len(rows), bool), list[Atom](), ids != ABSENT

        def measure(mask: np.ndarray) -> tuple[np.ndarray, float]:
            left = np.bincount(index[mask], minlength=len(ids)) > 0
            return ids[left & true], (left & true).sum() / max(1, left.sum())

        cover, precision = measure(kept)
        masks = dict(self._tests(plain, rows)) if precision < 1 else {}
        while precision < 1 and len(tests) < _MOST_TESTS and masks:
            self._budget.spend(len(masks) * (len(rows) + _CALL_STEPS) / 10)  # masks are cheap
            tried = {test: measure(kept & mask) for test, mask in masks.items()}
            gain = {t: len(c) * np.log(max(p, 1e-9) / precision) for t, (c, p) in tried.items()}
            if gain[best := max(gain, key=gain.__getitem__)] <= 0:
                break
            tests.append(best)
            kept, (cover, precision) = kept & masks.pop(best), tried[best]
        self._refinements[plain] = _Refined(plain._replace(tests=tuple(tests)), cover, precision)
        return self._refinements[plain]

    def _tests(self, clause: Clause, rows: np.ndarray) -> Iterator[tuple[Atom, np.ndarray]]:
        """Tests that some rows pass and others fail, in order of preference, with their masks."""
        facts, schema = self.facts, self.facts.schema
        variables, atoms = range(clause.variables), list[Atom]()
        for pair in sorted(permutations(variables, 2), key=max):
            if schema.max_arity > 1:
                self._budget.spend(len(rows) / 3 + _CALL_STEPS)  # most pairs repeat, and count once
                pairs = as_claims(facts, 0, number_rows(rows[:, pair])[0])
                linked = facts.between(pairs).pairs()[1]
                atoms += [Atom(r, pair) for r in np.unique(facts.relation[linked]).tolist()]
        atoms += [Atom(DIFFERENT, pair) for pair in combinations(variables, 2)]
        for variable in variables:
            entities, graph = distinct(rows[:, variable]), facts.graph
            starts, stops = graph.entity_groups[entities], graph.entity_groups[entities + 1]
            for slot in np.unique(graph.group_slot[expand_ranges(starts, stops)[1]]).tolist():
                relation, at = int(schema.slot_relation[slot]), schema.slot_position[slot]
                places = range(schema.arities[relation])
                atoms.append(Atom(relation, tuple(variable if i == at else ANY for i in places)))
        for atom in atoms:
            self._budget.spend(len(rows) + _CALL_STEPS)
            if (mask := holds(facts, atom, rows)).any() and not mask.all():
                yield atom, mask
                if atom.relation != DIFFERENT:
                    yield atom._replace(negated=True), ~mask


def _priority(clause: Clause, newly_covered: np.ndarray) -> float:
    seen, backward = {0}, 0
    for atom in clause.body:
        backward += atom.variables[0] not in seen
        seen.update(atom.variables)
    atoms = len(clause.body + clause.tests)
    return int(newly_covered.sum()) * _BACKWARD**backward * _LONGER**atoms
