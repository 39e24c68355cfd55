"""Rules and evidence of a model that was fitted to labels.

Such a network computes an exact rule, which often hangs on what is *not* in a chain. So chains
are lifted to clauses, and tests are added to those until they derive what the network derives.
"""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, permutations

import numpy as np

from ..datalog import ANY, DIFFERENT, Atom, Clause, ground, heads, holds, matches, solve, solve_for
from ..kernels import number_rows
from ..stopping import StepBudget, TooCostly
from ..store import ABSENT, Facts, distinct, expand_ranges
from ._chains import short_proofs
from ._evidence import Evidence

_LONGEST_CHAIN = 6
_MOST_TESTS = 3
_MOST_CLAUSES = 40
_MOST_FAILURES = 6
_MOST_REFINED = 25
_SEEDS = 12
_GOOD, _TOLERABLE = 0.99, 0.5
"""Shares of a clause's tuples that the network derives too."""
_BACKWARD, _LONGER = 0.8, 0.9
"""What a clause's worth is multiplied by, for each step against a fact and for each atom."""
_MOST_STEPS, _MOST_CLAUSE_STEPS = 3e8, 1e7
"""Rows that are joined or tested, in the whole search and for one clause. One core takes about
twenty million a second, and a family rule of five facts with a test needs half of the first."""
_CALL_STEPS, _SEARCH_STEPS = 1000, 100_000
"""What one operation on arrays, and one search for chains, cost in such steps."""


class Theory:
    """Clauses for one target. `derived` has all the network's tuples that begin with `starts`.

    `cut_short` tells whether the search gave up on a clause, or ended at a limit. `exact` tells
    whether the clauses derive what the network does, and next to nothing else.
    """

    def __init__(self, facts: Facts, derived: Facts, starts: np.ndarray) -> None:
        self.facts, self.derived, self.starts = facts, derived, starts
        self._pool: dict[Clause, tuple[Clause, np.ndarray, float]] = {}
        self._reaches: dict[Clause, np.ndarray] = {}
        self._effort, self.cut_short = StepBudget(_MOST_STEPS), False
        self.clauses: list[Clause] = []
        covers, open_, failures = list[np.ndarray](), np.ones(len(derived), bool), 0
        with suppress(TooCostly):
            while open_.any() and len(covers) < _MOST_CLAUSES and failures < _MOST_FAILURES:
                seeds = np.flatnonzero(open_)
                seeds = seeds[:: len(seeds) // _SEEDS + 1]
                if found := self._best(seeds, open_):
                    self.clauses.append(found[0])
                    covers.append(found[1])
                    open_[found[1]] = False
                else:
                    open_[seeds], failures = False, failures + 1
        self.cut_short |= bool(open_.any())
        precision = {clause: share for clause, _, share in self._pool.values()}
        good = all(precision[clause] >= _GOOD for clause in self.clauses)
        self.exact = good and not failures and not open_.any()
        for i in reversed(range(len(covers))):  # later clauses may have made one needless
            if np.isin(covers[i], np.concatenate([[ABSENT], *covers[:i], *covers[i + 1 :]])).all():
                del covers[i], self.clauses[i]

    def explain(self, arguments: Sequence[int], believed: bool) -> Evidence:
        """A solution of a clause or, for a claim that is false, one that only a test stops."""
        facts, stopped = self.facts, None
        for clause in self.clauses:
            for row in solve_for(facts, clause, arguments)[:100]:
                failed = [test for test in clause.tests if not holds(facts, test, row[None])[0]]
                chain = tuple(fact for atom in clause.body for fact in matches(facts, atom, row))
                if believed and not failed:
                    wanted = [t for t in clause.tests if t.relation != DIFFERENT and not t.negated]
                    absent = [_instance(test, row) for test in clause.tests if test.negated]
                    further = [fact for test in wanted for fact in matches(facts, test, row)]
                    return Evidence(
                        "absence" if absent else "chain", [chain], further, [], absent, clause
                    )
                if failed and not believed and stopped is None:
                    against = [
                        f for test in failed if test.negated for f in matches(facts, test, row)
                    ]
                    stopped = Evidence(
                        "absence" if against else "none", [chain], [], against, [], clause
                    )
        return Evidence("unknown") if believed else stopped or Evidence("none")

    def _best(self, seeds: np.ndarray, open_: np.ndarray) -> tuple[Clause, np.ndarray] | None:
        """Longer chains are tried only if no shorter one makes a good clause."""
        relation, rows = self.derived.claims(seeds)
        tolerable: list[tuple[float, Clause, np.ndarray]] = []
        seen = set[Clause | None]([None])
        for length in range(1, _LONGEST_CHAIN + 1):
            queue = []
            for row in rows.tolist():
                self._effort.spend(_SEARCH_STEPS)
                arguments = [entity for entity in row if entity != ABSENT]
                for proof in short_proofs(self.facts, arguments, length):
                    ids = list(dict.fromkeys(fact for chain in proof for fact in chain))
                    clause = Clause.lifted(self.facts, int(relation[0]), arguments, ids)
                    if clause and clause not in seen:
                        seen.add(clause)
                        queue.append((-_worth(clause, open_[self._reach(clause)]), clause, False))
            # Tests can only narrow a clause, so it is refined only when it comes to the top.
            heapq.heapify(queue)
            for _ in range(2 * _MOST_REFINED):
                if not queue:
                    break
                _, plain, refined = heapq.heappop(queue)
                if not len(self._reach(plain)):
                    continue
                clause, cover, precision = self._refined(plain)
                if precision >= _GOOD and refined and open_[cover].any():
                    return clause, cover
                if precision >= _GOOD and not refined:
                    heapq.heappush(queue, (-_worth(clause, open_[cover]), plain, True))
                if precision >= _TOLERABLE and open_[cover].any():
                    tolerable.append((precision**4 * open_[cover].sum(), clause, cover))
            if length >= 4 and tolerable:
                break
        return max(tolerable, key=lambda each: each[0])[1:] if tolerable else None

    def _solved(self, clause: Clause) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, the index of each one's tuple, and each tuple's id among the derived."""
        effort = StepBudget(_MOST_CLAUSE_STEPS, self._effort)
        effort.spend(_CALL_STEPS * (len(clause.body) + 2))
        rows = np.concatenate(list(solve(self.facts, clause, self.starts, effort)))
        claims, index = heads(self.facts, clause, rows)
        return rows, index, self.derived.find(claims)

    def _reach(self, clause: Clause) -> np.ndarray:
        """The ids of the network's tuples that it derives: none, if it is too costly to solve."""
        if clause not in self._reaches:
            try:
                ids = self._solved(clause)[2]
            except TooCostly:
                self.cut_short, ids = True, np.empty(0, int)
                self._effort.spend(0)  # ends the search if it was that whose effort ran out
            self._reaches[clause] = ids[ids != ABSENT]
        return self._reaches[clause]

    def _refined(self, plain: Clause) -> tuple[Clause, np.ndarray, float]:
        """It with the tests that gain the most, as in FOIL; its cover; and its precision."""
        if plain in self._pool:
            return self._pool[plain]
        rows, index, ids = self._solved(plain)
        kept, tests, true = np.ones(len(rows), bool), list[Atom](), ids != ABSENT

        def figures(mask: np.ndarray) -> tuple[np.ndarray, float]:
            left = np.bincount(index[mask], minlength=len(ids)) > 0
            return ids[left & true], (left & true).sum() / max(1, left.sum())

        cover, precision = figures(kept)
        masks = dict(self._tests(plain, rows)) if precision < 1 else {}
        while precision < 1 and len(tests) < _MOST_TESTS and masks:
            self._effort.spend(len(masks) * (len(rows) + _CALL_STEPS) / 10)  # masks are cheap
            tried = {test: figures(kept & mask) for test, mask in masks.items()}
            gain = {t: len(c) * np.log(max(p, 1e-9) / precision) for t, (c, p) in tried.items()}
            if gain[best := max(gain, key=gain.__getitem__)] <= 0:
                break
            tests.append(best)
            kept, (cover, precision) = kept & masks.pop(best), tried[best]
        self._pool[plain] = plain._replace(tests=tuple(tests)), cover, precision
        return self._pool[plain]

    def _tests(self, clause: Clause, rows: np.ndarray) -> Iterator[tuple[Atom, np.ndarray]]:
        """The tests that tell some rows apart. Of equally good ones, the first is taken."""
        facts, variables, atoms = self.facts, range(clause.variables), list[Atom]()
        for pair in sorted(permutations(variables, 2), key=max):
            if facts.schema.max_arity > 1:
                self._effort.spend(len(rows) / 3 + _CALL_STEPS)  # most pairs repeat, and count once
                pairs = ground(facts, Atom(0, (0, 1)), number_rows(rows[:, pair])[0])
                linked = facts.between(pairs).pairs()[1]
                atoms += [Atom(r, pair) for r in np.unique(facts.relation[linked]).tolist()]
        atoms += [Atom(DIFFERENT, pair) for pair in combinations(variables, 2)]
        for variable in variables:
            entities, graph = distinct(rows[:, variable]), facts.graph
            groups = expand_ranges(
                graph.entity_groups[entities], graph.entity_groups[entities + 1]
            )[1]
            for slot in np.unique(graph.group_slot[groups]).tolist():
                relation, at = (
                    int(facts.schema.slot_relation[slot]),
                    facts.schema.slot_position[slot],
                )
                places = range(facts.schema.arities[relation])
                atoms.append(Atom(relation, tuple(variable if i == at else ANY for i in places)))
        for atom in atoms:
            self._effort.spend(len(rows) + _CALL_STEPS)
            if (mask := holds(facts, atom, rows)).any() and not mask.all():
                yield atom, mask
                if atom.relation != DIFFERENT:
                    yield atom._replace(negated=True), ~mask


def _worth(clause: Clause, newly_covered: np.ndarray) -> float:
    seen, backward = {0}, 0
    for atom in clause.body:
        backward += atom.variables[0] not in seen
        seen.update(atom.variables)
    return (
        int(newly_covered.sum()) * _BACKWARD**backward * _LONGER ** len(clause.body + clause.tests)
    )


def _instance(atom: Atom, row: np.ndarray) -> tuple[int, list[int]]:
    return atom.relation, [ABSENT if each == ANY else int(row[each]) for each in atom.variables]
