"""Beam search for the best conjunction of tests in one table."""

from typing import NamedTuple

import numpy as np

from ...kernels import number_rows
from ...kernels.program import count_covered, pack
from ...stopping import check_time
from ._description import Savings
from ._tables import BindingTable

_MOST_TESTS = 6
_WORDS_PER_LEVEL = 1 << 19  # about a millisecond; it sets the width of the beam
_WIDTHS = 6, 96


class Goal(NamedTuple):
    exact: bool = False  # the clause must cover no false example
    recursive: bool = False  # it must have one recursive atom, and otherwise has none
    weight: float = 1.0  # of its own bits


class Found(NamedTuple):
    gain: float  # the bits that it saves, less its own
    bits: float
    table: BindingTable
    tests: tuple[int, ...]

    @property
    def covered(self) -> np.ndarray:
        """A mask of the examples. A recursive atom matches the true examples here."""
        table = self.table
        words = np.bitwise_and.reduce(table.tests.rows[list(self.tests)], initial=~np.uint64(0))
        rows = np.unpackbits(words.view(np.uint8), count=len(table.example), bitorder="little")
        return np.bincount(table.example, rows, len(table.true)) > 0


def best_clauses(
    table: BindingTable,
    live: np.ndarray,
    savings: Savings,
    goal: Goal,
    to_beat: float,
    count: int = 1,
) -> list[Found]:
    """Up to `count` clauses for the `live` examples, the best first. They gain over `to_beat`."""
    tests, found = table.tests, list[Found]()
    least = 1 if savings.positives < 4 else 2  # among several examples, one alone is no pattern
    sets, chosen = pack(live[table.example])[None], [tuple[int, ...]()]
    true, false = count_covered(sets, sets, *table.ends, 0)[:, 0]
    bits, usable = np.array([table.bits]), np.flatnonzero(tests.recursive == goal.recursive)
    if not (goal.recursive or (goal.exact and false[0])):
        found.append(
            Found(savings(true, false).item() - goal.weight * table.bits, table.bits, table, ())
        )
    for depth in range(1, _MOST_TESTS + 1):
        check_time()
        now_true, now_false = count_covered(sets, tests.rows[usable], *table.ends, least)
        # `A != B` gains nothing by itself, and without it neither may the tests that follow.
        apart = tests.apart[usable] & (depth == 1)
        parent, test = np.nonzero((now_true >= least) & ((now_false < false[:, None]) | apart))
        true, false = now_true[parent, test], now_false[parent, test]
        bits = bits[parent] + np.maximum(tests.bits[usable[test]] - np.log2(depth), 1)  # any order
        gain = savings(true, false) - goal.weight * bits
        ranked = np.where(false > 0, -np.inf, gain) if goal.exact else gain
        for i in _highest(ranked, count).tolist():
            tried = *chosen[parent[i]], int(usable[test[i]])
            found.append(Found(float(ranked[i]), float(bits[i]), table, tried))
        found = sorted(found, key=lambda clause: -clause.gain)[:count]
        bar = max(to_beat, found[-1].gain if len(found) == count else to_beat)
        hopeful = np.flatnonzero((false > 0) & (savings(true, 0) - goal.weight * (bits + 1) > bar))
        if not len(hopeful):
            break
        promise = savings.on_the_true(true, false) - goal.weight * bits if goal.exact else gain
        promise[apart[test]] = np.inf
        width = int(np.clip(_WORDS_PER_LEVEL // (len(usable) * sets.shape[1]), *_WIDTHS))
        beam = hopeful[_highest(promise[hopeful], 3 * width)]  # many are the same set of rows
        sets = sets[parent[beam]] & tests.rows[usable[test[beam]]]
        number = number_rows(sets.view(np.int32))[1]
        first = np.flatnonzero(np.diff(np.maximum.accumulate(number), prepend=-1))[:width]
        beam, sets = beam[first], sets[first]
        chosen = [
            (*chosen[i], j) for i, j in zip(parent[beam], usable[test[beam]].tolist(), strict=True)
        ]
        false, bits = false[beam], bits[beam]
        if goal.recursive and depth == 1:
            usable = np.flatnonzero(~tests.recursive)
        else:
            usable = usable[(savings(now_true.max(axis=0), 0) - goal.weight * bits.min() > bar)]
        if not len(usable):
            break
    return [clause for clause in found if clause.gain > to_beat]


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """The indexes of so many of the highest values, in order. Of equal ones, the first win."""
    level = np.partition(values, -count)[-count] if len(values) > count else -np.inf
    best = np.flatnonzero((values >= level) & (values > -np.inf))
    return best[np.argsort(-values[best], kind="stable")[:count]]
