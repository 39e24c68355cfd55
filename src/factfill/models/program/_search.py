"""The search for a program on one sample of the examples.

It goes through ever longer skeletons. For each length, it covers the true examples with one clause
after another, and then improves the set of clauses as a whole.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, starmap

import numpy as np

from ...datalog import Atom, Clause
from ...stopping import check_time
from ._beam import Found, Goal, best_clauses
from ._description import EXACT_WEIGHT, Savings
from ._selection import Choice, Pool
from ._tables import BindingTable
from ._writing import write_clause

_LONGEST_SKELETON = 4  # as in two cars of a train, and a load in each
_MOST_TABLES, _MOST_WORK = 48, 3e7  # in all; that work takes about a second
_FEW_CLAUSES, _MOST_CLAUSES = 2, 40
_HOPELESS = 1.6  # clauses this much longer than the best whole description will not be kept
_OFFERED = 4  # clauses of each search, for the choice of the whole set
CONVINCING = 8  # true examples that only one clause covers; fewer may hint at a better clause
_MOSTLY = 0.8  # the least precision of a base clause, whose errors recursion multiplies
_MOST_RECURSIVE, _BASES = 8, 10  # clauses to try; each set of them takes a fixpoint
_EXACT, _NOISY, _RECURSIVE = Goal(exact=True, weight=EXACT_WEIGHT), Goal(), Goal(recursive=True)
# One long clause can cover parts of several true ones, and so be taken before any of them.
_SHORT = Goal(exact=True, weight=2.5)


class Search:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._true, self._tables = pool, pool.true, list[BindingTable]()
        self._contents, self._work = set[object](), 0.0
        self._searched: dict[tuple[bytes, Goal], tuple[int, list[Found]]] = {}
        self._waiting: list[tuple[int, BindingTable, Atom]] = []
        self.best: Choice = frozenset()

    def run(self, root: BindingTable, earlier: Iterable[dict[Clause, float]] = ()) -> None:
        """`earlier` programs compete too. `best` is kept up to date, in case time runs out."""
        self._tables.append(root)
        for program in earlier:
            self._offer(frozenset(starmap(self._pool.add, program.items())))
        for length in range(_LONGEST_SKELETON + 1):
            if length and not self._grow(length):
                continue
            for stage in self._stages():
                stage()
                if self._convincing:
                    return

    def _stages(self) -> Iterator[Callable[[], None]]:
        """The cheapest first. Many clauses may only be an unrolled recursion, so that is next."""
        yield partial(self._cover, _EXACT, most=_FEW_CLAUSES)
        yield self._try_recursion
        yield partial(self._cover, _EXACT)
        if self._pool.counts(self.best).errors:
            yield partial(self._cover, _NOISY)
        yield partial(self._cover, _SHORT, _EXACT)
        yield self._revise

    @property
    def _convincing(self) -> bool:
        counts = self._pool.counts
        if counts(self.best).errors:
            return False
        return all(counts(self.best - {clause}).errors >= CONVINCING for clause in self.best)

    def _offer(self, clauses: Choice) -> None:
        self.best = min(self.best, clauses, key=self._pool.cost)

    def _grow(self, length: int) -> bool:
        """Add the tables whose skeletons have this length, as far as the limits allow."""
        before = len(self._tables)
        for parent in self._tables:
            if len(parent.skeleton) == length - 1:
                self._waiting += [(size, parent, atom) for size, atom in parent.generators()]
        for size, parent, generator in self._waiting:
            if size != length or len(self._tables) >= _MOST_TABLES or self._work > _MOST_WORK:
                continue
            check_time()
            if (table := parent.extended(generator)) and table.content not in self._contents:
                self._contents.add(table.content)
                table = table.closed(len(parent.columns))
                self._tables += [table] * (table.work < _MOST_WORK / 3)
                self._work += min(table.work, _MOST_WORK / 3)
        return len(self._tables) > before

    def _clauses_for(self, live: np.ndarray, goal: Goal, count: int = 1) -> list[Found]:
        """The best clauses of all tables. Only the tables that are new to this search are read."""
        key = (live.tobytes(), goal)
        savings = Savings(*np.bincount(~self._true[live], minlength=2).tolist())
        done, found = self._searched.get(key, (0, []))
        for table in self._tables[done:] if savings.positives else ():
            to_beat = max(0.0, found[min(count, len(found)) - 1].gain) if found else 0.0
            found += best_clauses(table, live, savings, goal, to_beat if count == 1 else 0.0, count)
            found = sorted(found, key=lambda clause: -clause.gain)[: max(count, _OFFERED)]
        self._searched[key] = len(self._tables), found
        return found

    def _added(self, found: list[Found]) -> list[int]:
        return [self._pool.add(write_clause(x.table, x.tests), x.bits) for x in found]

    def _cover(self, *goals: Goal, most: int = _MOST_CLAUSES) -> None:
        """Add the best clause for the examples that are left, until none saves anything."""
        clauses, live = frozenset[int](), np.ones(len(self._true), bool)
        for goal in goals:
            while len(clauses) < most and (found := self._clauses_for(live, goal)):
                clauses |= {self._added(found)[0]}
                live = live & ~found[0].covered
                self._offer(clauses)
                if self._pool.size(clauses) > _HOPELESS * self._pool.cost(self.best):
                    break
        self._offer(self._pool.improved(clauses, self._pool.plain))

    def _revise(self) -> None:
        """Search anew for each clause, and for one more, given what the others cover."""
        before = None
        while self.best != before and self._pool.recursive.isdisjoint(self.best):
            before = self.best
            goal = _NOISY if self._pool.counts(before).false_alarms else _EXACT
            for rest in (before, *(before - {clause} for clause in sorted(before))):
                self._added(self._clauses_for(self._pool.uncovered(rest), goal))
            self._offer(self._pool.improved(before, self._pool.plain))

    def _try_recursion(self) -> None:
        """Recursive clauses are proposed as if the true examples were facts, and then really run.

        One alone derives nothing, so each starts with all the base clauses that might serve it.
        """
        pool, every = self._pool, np.ones(len(self._true), bool)
        bases, recursive = self._simplest(), list(self._recursive_clauses(every))
        for found in recursive[:2]:
            bases += self._added(self._clauses_for(~(found.covered & self._true), _EXACT))
        bases, clauses = list(dict.fromkeys(bases)), self._added(recursive)
        if not (bases and clauses):
            return
        start = min((frozenset([*bases, x]) for x in clauses), key=lambda x: pool.counts(x).bits)
        if pool.counts(start).bits < pool.counts(frozenset(bases)).bits:
            longest_first = sorted(bases, key=lambda base: -pool.size(frozenset([base])))
            self._offer(pool.toggled(start, [*clauses, *longest_first]))

    def _recursive_clauses(self, live: np.ndarray) -> Iterator[Found]:
        """The best for all examples, and then the best for those that the first one leaves."""
        found = self._clauses_for(live, _RECURSIVE, _MOST_RECURSIVE)
        yield from found
        for _ in range(2):
            if found:
                live = live & ~found[0].covered
                yield from (found := self._clauses_for(live, _RECURSIVE)[:1])

    def _simplest(self) -> list[int]:
        """The shortest clauses that are mostly right, however little they cover."""
        root = self._tables[0]
        plain = np.flatnonzero(~root.tests.recursive)
        shortest = plain[np.argsort(root.tests.bits[plain], kind="stable")].tolist()
        found = (Found(0.0, float(root.tests.bits[test]), root, (test,)) for test in shortest)
        right = (x for x in found if self._true[x.covered].mean() > _MOSTLY)
        return self._added(list(islice(right, _BASES)))
