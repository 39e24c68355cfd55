"""Choosing a set of clauses, by its description length on a sample of the examples."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from operator import or_

import numpy as np

from ...datalog import Clause, Program
from ...memory import TooLarge
from ...stopping import StepBudget, TooCostly, check_time
from ...store import Facts
from ._description import Counts

Choice = frozenset[int]
"""Some clauses of a pool, by their numbers."""


class Pool:
    """The clauses that have been proposed. A set of examples is an integer, with a bit for each."""

    def __init__(self, facts: Facts, tuples: np.ndarray, true: np.ndarray, steps: float) -> None:
        """A program that takes more than `steps` to run is taken to cover nothing."""
        self._facts, self._tuples, self.true, self._steps = facts, tuples, true, steps
        self._numbers = dict[Clause, int]()
        self._clauses = list[Clause]()
        self._bits = list[float]()
        self._alone, self._together = list[int](), dict[Choice, int]()
        self._true, self._totals = _as_integer(true), (float(true.sum()), float((~true).sum()))
        self.recursive = set[int]()

    def add(self, clause: Clause, bits: float) -> int:
        if (number := self._numbers.setdefault(clause, len(self._clauses))) == len(self._clauses):
            self._clauses.append(clause)
            self._bits.append(np.inf)
            self._alone.append(0 if clause.recursive else self._run([number]))
            self.recursive.update([number] * clause.recursive)
        self._bits[number] = min(float(bits), self._bits[number])
        return number

    @property
    def plain(self) -> list[int]:
        """The clauses without recursion. Of those that cover the same examples, the shortest."""
        numbers = sorted(set(range(len(self._alone))) - self.recursive, key=self._bits.__getitem__)
        return sorted({self._alone[number]: number for number in reversed(numbers)}.values())

    def _run(self, numbers: Iterable[int]) -> int:
        clauses = [self._clauses[number] for number in sorted(numbers)]
        with suppress(TooCostly, TooLarge):
            return _as_integer(
                Program(self._facts, clauses, StepBudget(self._steps)).covers(self._tuples)
            )
        return 0

    def _covered(self, choice: Choice) -> int:
        """Only a recursive program has to be run as a whole."""
        if self.recursive.isdisjoint(choice):
            return reduce(or_, map(self._alone.__getitem__, choice), 0)
        if choice not in self._together:
            self._together[choice] = self._run(choice)
        return self._together[choice]

    def uncovered(self, choice: Choice) -> np.ndarray:
        """A mask of the examples."""
        data = np.frombuffer(self._covered(choice).to_bytes(len(self.true) // 8 + 1), np.uint8)
        return np.unpackbits(data[::-1], count=len(self.true), bitorder="little") == 0

    def counts(self, choice: Choice) -> Counts:
        hits = ((covered := self._covered(choice)) & self._true).bit_count()
        return Counts(*self._totals, float(hits), float(covered.bit_count() - hits))

    def size(self, choice: Choice) -> float:
        return math.fsum(map(self._bits.__getitem__, choice))

    def cost(self, choice: Choice) -> float:
        return self.counts(choice).cost(self.size(choice))

    def improved(self, choice: Choice, offered: list[int]) -> Choice:
        """Drop a clause, add one of those on offer, or swap one, for as long as that helps."""

        def changes() -> Iterator[Choice]:
            fewer = [choice - {number} for number in sorted(choice)]
            yield from fewer
            for rest in (choice, *fewer):
                check_time()
                yield from (rest | {number} for number in offered if number not in choice)

        while (best := min([choice, *changes()], key=self.cost)) is not choice:
            choice = best
        return choice

    def toggled(self, choice: Choice, offered: list[int]) -> Choice:
        """Add or drop each clause in turn, if that helps. It tries fewer sets than `improved`."""
        before = None
        while choice != before:
            before = choice
            for number in offered:
                choice = min(choice, choice ^ {number}, key=self.cost)
        return choice

    def program(self, choice: Choice) -> dict[Clause, float]:
        """The clauses with their bits: the most reliable first, and recursive ones last."""

        def order(number: int) -> tuple[bool, float, int]:
            counts = self.counts(frozenset([number]) - self.recursive)
            return number in self.recursive, (counts.false_alarms + 1) / (counts.hits + 1), number

        return {self._clauses[number]: self._bits[number] for number in sorted(choice, key=order)}


def _as_integer(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")
