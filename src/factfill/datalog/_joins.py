"""Joining atoms with a graph. A *row* holds a value for each variable, or ABSENT."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from ..kernels import in_parallel, number_rows, thread_count
from ..kernels.datalog import Plan, join
from ..memory import check_fits
from ..stopping import StepBudget, check_time
from ..store import Facts, expand_ranges
from ._clauses import Atom, variables_of
from ._planning import fan_out, in_order, make_plan

_MOST_ROWS = 1 << 22  # bounds the memory of a join of several rows: 16 MB per variable
_CALL_STEPS = 1 << 22  # of one call of the kernel, which cannot be interrupted: about 50 ms
_ROWS_PER_THREAD = 2048  # for fewer, waking a thread takes longer than the work
_HUB = 64  # facts in a typical group, from which merging the rows that enter it pays


class TooManyRows(Exception):
    """The solutions for these rows do not fit at once. Those for a single row never raise this."""


class Solutions(NamedTuple):
    row: np.ndarray  # the index of the row that each extends, ascending
    values: np.ndarray  # of the wanted variables


def solve(
    facts: Facts,
    atoms: Sequence[Atom],
    rows: np.ndarray,
    bound: Set[int],
    wanted: Sequence[int] = (),
    effort: StepBudget | None = None,
) -> Solutions:
    """For each row, the distinct values of `wanted` under which all the atoms can hold.

    `bound` are the variables that the rows give. Each fact that is tried costs a step of `effort`.
    """
    most = _MOST_ROWS if len(rows) > 1 and wanted else np.inf
    joiner = _Joiner(facts, effort or StepBudget(np.inf), most)
    found = joiner.solve(in_order(facts, atoms, bound), rows, bound, list(wanted))
    return Solutions(found[:, 0], found[:, 1:])


def holds(facts: Facts, atom: Atom, rows: np.ndarray) -> np.ndarray:
    """Whether the atom is true under each row, which gives all of its variables."""
    mask = np.zeros(len(rows), bool)
    mask[solve(facts, [atom], rows, variables_of([atom])).row] = True
    return mask


class _Joiner(NamedTuple):
    """Its results have a row's index, and then the wanted values."""

    facts: Facts
    effort: StepBudget
    most_rows: float

    def solve(
        self, atoms: list[Atom], rows: np.ndarray, bound: Set[int], wanted: list[int]
    ) -> np.ndarray:
        """Rows that meet at a hub are merged there, so that it is crossed only once."""
        if bound | set(wanted) >= variables_of(atoms):
            return self._run(atoms, rows, bound, wanted)
        for split in range(1, len(atoms) - 1):
            known = bound | variables_of(atoms[:split])
            if not known >= set(wanted) and fan_out(self.facts, atoms[split], known) > _HUB:
                return self._across_hub(atoms[:split], atoms[split:], rows, bound, wanted)
        found = self._run(atoms, rows, bound, wanted)
        return number_rows(found)[0] if wanted else found

    def _across_hub(
        self,
        front: list[Atom],
        back: list[Atom],
        rows: np.ndarray,
        bound: Set[int],
        wanted: list[int],
    ) -> np.ndarray:
        known = bound | variables_of(front)
        read, late = sorted(known & variables_of(back)), sorted(set(wanted) - known)
        early = [*read, *(variable for variable in wanted if variable in known)]
        before = self.solve(front, rows, bound, early)
        entering, merged_to = number_rows(before[:, 1 : 1 + len(read)])
        merged = np.empty((len(entering), rows.shape[1]), np.int32)
        merged[:, read] = entering
        after = self.solve(back, merged, set(read), late)
        first = after[:, 0].searchsorted(np.arange(len(merged) + 1))
        self._check_size(int(np.diff(first)[merged_to].sum()), len(early) + len(late))
        left, right = expand_ranges(first[merged_to], first[merged_to + 1])
        self.effort.spend(len(left))
        columns = [0, *(1 + (early + late).index(variable) for variable in wanted)]
        return number_rows(np.hstack([before[left], after[right, 1:]])[:, columns])[0]

    def _run(
        self, atoms: list[Atom], rows: np.ndarray, bound: Set[int], wanted: list[int]
    ) -> np.ndarray:
        """Call the kernel until all rows are done. A span that made no progress gets more room."""
        plan, rows = make_plan(self.facts, atoms, bound, wanted), np.ascontiguousarray(rows, "i4")
        shares = max(1, min(thread_count(), len(rows) // _ROWS_PER_THREAD))
        spans = [(len(rows) * i // shares, len(rows) * (i + 1) // shares, 1) for i in range(shares)]
        pieces, total = [], 0
        while spans:
            check_time()
            results, waiting, spans = self._advance(plan, rows, spans), spans, []
            for (first, last, scale), (done, found, steps) in zip(waiting, results, strict=True):
                self.effort.spend(steps)
                found[:, 0] += first
                pieces.append((first, found))
                total += len(found)
                self._check_size(total, len(wanted))
                if first + done < last:
                    spans.append((first + done, last, scale if done else 4 * scale))
        return np.concatenate([found for _, found in sorted(pieces, key=lambda piece: piece[0])])

    def _advance(
        self, plan: Plan, rows: np.ndarray, spans: list[tuple[int, int, int]]
    ) -> list[Any]:
        graph = self.facts.graph

        def work(i: int, _: int) -> tuple[int, np.ndarray, int]:
            first, last, scale = spans[i]
            room = scale * min(1 << 20, 1024 + 8 * (last - first))
            return join(graph, plan, rows[first:last], room, scale * _CALL_STEPS)

        return in_parallel(work, len(spans), len(spans))

    def _check_size(self, rows: int, variables: int) -> None:
        if rows > self.most_rows:
            raise TooManyRows
        if rows > _MOST_ROWS:  # a hash table and two copies are alive at once
            remedy = "One entity has too many solutions to a rule."
            check_fits(16 * rows * (variables + 2), "Joining the facts", remedy)
