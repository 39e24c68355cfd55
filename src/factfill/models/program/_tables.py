"""Tables of the values that a clause's variables can take for each example.

A body has *generators*, such as `piece(X, A)`, which give an example several rows, and *tests*,
which keep some rows. An atom with at most one solution, such as `size(A, S)`, is *determinate*. It
adds a column and no rows, so every table has all of those, and a clause pays for one only if one of
its tests reads that column.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...datalog import ANY, AT_LEAST, Atom, TooManyRows, solve, variables_of
from ...kernels import number_rows
from ...kernels.program import EQUAL, FIRST_CONSTANT, MOST_COLUMNS, Patterns, find_patterns, pack
from ...stopping import StepBudget, TooCostly
from ...store import ABSENT
from ._comparisons import comparisons
from ._language import Language

_MOST_ROWS = 40_000  # a generator that gives more leads through a hub
_DEPTH = 3  # determinate atoms in a row, as from a person to a great-grandparent
_SURVEYED = 128  # rows from which the determinate atoms and the generators are proposed
_RARE = 0.05  # an atom that holds in a smaller share of those gets no column
# How much less likely than a plain atom these are taken to be in a rule, in atoms.
_NEGATION, _CONSTANT, _INEQUALITY = 1.0, 0.25, 0.5
_BITS_PER_ATOM = 0.5  # on top of the choice among tests, so that the shorter of two equals wins
_RECURSION_BITS = 4.0  # a fixpoint has to be kept in memory, so it must not win by a hair
_GENERATOR_BITS = 2.0  # there are seldom more than a few to choose from


class Column(NamedTuple):
    type: int
    support: tuple[Atom, ...] = ()  # the determinate atoms that lead to it


class Tests(NamedTuple):
    """The tests of a table that differ in the rows they keep. Their terms are those of patterns."""

    keys: np.ndarray
    negated: np.ndarray
    rows: np.ndarray
    bits: np.ndarray  # to name each
    recursive: np.ndarray
    apart: np.ndarray  # whether it only says that two generated entities differ


@dataclass(frozen=True, eq=False)
class BindingTable:
    """The rows of an example stand together, and those of the positive examples come first."""

    language: Language
    true: np.ndarray  # for each example
    own: np.ndarray  # for each example, the id of its fact in the language's graph, or ABSENT
    example: np.ndarray  # of each row
    values: np.ndarray  # [rows, columns]; ABSENT where a determinate atom has no solution
    columns: tuple[Column, ...]
    skeleton: tuple[Atom, ...] = ()  # its generators, and the determinate atoms that they need

    @staticmethod
    def of(
        language: Language, tuples: np.ndarray, true: np.ndarray, own: np.ndarray
    ) -> "BindingTable":
        columns = tuple(map(Column, language.head_types))
        return BindingTable(language, true, own, np.arange(len(tuples)), tuples, columns).closed(0)

    @property
    def bits(self) -> float:
        return _GENERATOR_BITS * len(self.skeleton)

    def support(self, terms: tuple[int, ...]) -> list[Atom]:
        """The determinate atoms that these terms need, apart from those of the skeleton."""
        needed = (atom for term in terms if term >= 0 for atom in self.columns[term].support)
        return [atom for atom in dict.fromkeys(needed) if atom not in self.skeleton]

    def atom(self, key: np.ndarray, negated: bool = False) -> Atom:
        relation, *terms = key.tolist()
        arity = 2 if relation < 0 else self.language.graph.schema.arities[relation]
        return Atom(relation, tuple(terms[:arity]), negated)

    def _patterns(self, rows: np.ndarray | slice) -> Patterns:
        wanted = self.language.for_columns([column.type for column in self.columns])
        own = self.own[self.example[rows]]
        return find_patterns(self.language.graph.graph, wanted, self.values[rows], own)

    @cached_property
    def _survey(self) -> tuple[Patterns, int]:
        """The patterns of some positive rows, and the number of those rows."""
        positive = np.flatnonzero(self.true[self.example])
        rows = positive[:: len(positive) // _SURVEYED + 1]
        return self._patterns(rows), len(rows)

    @property
    def work(self) -> float:
        """About how many times a pattern will be found to hold, in listing the tests."""
        patterns, rows = self._survey
        return patterns.matches * len(self.values) / max(1, rows)

    @cached_property
    def _openings(self) -> list[tuple[Atom, bool]]:
        """The atoms that could add a column, and whether each seems to have several solutions."""
        (keys, bits, several, _), rows = self._survey
        often = np.unpackbits(bits.view(np.uint8), axis=1).sum(axis=1) >= _RARE * rows
        often &= (keys[:, 0] != EQUAL) & (keys[:, 0] != self.language.target)
        often &= (keys[:, 1:] > FIRST_CONSTANT).all(axis=1)
        found = zip(map(self.atom, keys[often]), several[often].tolist(), strict=True)
        opening = [(atom, many) for atom, many in found if ANY in atom.variables]
        return sorted(opening, key=lambda pair: (len(self.support(pair[0].variables)), pair[0]))

    def _solutions(self, atom: Atom) -> tuple[np.ndarray, np.ndarray]:
        """The row of each solution, and its values for the atom's `_`."""
        width = len(self.columns)
        new = range(width, width + atom.variables.count(ANY))
        rows = np.hstack([self.values, np.empty((len(self.values), len(new)), np.int32)])
        effort, graph = StepBudget(20 * _MOST_ROWS), self.language.graph
        return solve(graph, [_filled(atom, list(new))], rows, variables_of([atom]), new, effort)

    def _with_columns(self, atom: Atom, values: np.ndarray, determinate: bool) -> "BindingTable":
        """Without those that only repeat another. They stay `_` in the atom."""
        present = values[:, 0] != ABSENT
        some = present.nonzero()[0][:8]  # rules most columns out at little cost
        schema, width, terms = self.language.graph.schema, len(self.columns), []
        kept = list[int]()
        for i, column in enumerate(values.T):
            alike = (self.values[some] == column[some, None]).all(axis=0).nonzero()[0]
            repeats = any((self.values[:, j] == column)[present].all() for j in alike)
            new = not repeats and np.ptp(column[present]) > 0 and width + len(kept) < MOST_COLUMNS
            terms.append(width + len(kept) if new else ANY)
            kept += [i] * bool(new)
        if not kept:
            return self
        filled, first = _filled(atom, terms), int(schema.first_slot[atom.relation])
        needed = *self.support(atom.variables), filled
        added = (
            Column(first + position, needed if determinate else ())
            for position, term in enumerate(filled.variables)
            if term >= width
        )
        return replace(
            self,
            values=np.hstack([self.values, values[:, kept]]),
            columns=(*self.columns, *added),
            skeleton=self.skeleton if determinate else (*self.skeleton, *needed),
        )

    def closed(self, first_new: int) -> "BindingTable":
        """With the determinate atoms that read a column from `first_new` on, and so on."""
        table = self
        for _ in range(_DEPTH):
            openings, newest, first_new = table._openings, first_new, len(table.columns)
            for atom, several in openings:
                if several or max(atom.variables) < newest or len(table.columns) >= table._room:
                    continue
                try:
                    row, found = table._solutions(atom)
                except (TooManyRows, TooCostly):
                    continue
                if len(row) and np.diff(row).all():
                    values = np.full((len(table.values), found.shape[1]), ABSENT, np.int32)
                    values[row] = found
                    table = table._with_columns(atom, values, determinate=True)
            if len(table.columns) == first_new:
                break
        return table

    @property
    def _room(self) -> int:
        """Some columns are kept for later generators."""
        return min(MOST_COLUMNS, MOST_COLUMNS // 2 + 12 * len(self.skeleton))

    def generators(self) -> Iterator[tuple[int, Atom]]:
        """Atoms with several solutions, and the length of the skeleton that each would make."""
        for atom, several in self._openings:
            if several and not self.language.fans_out(atom):
                yield len(self.skeleton) + len(self.support(atom.variables)) + 1, atom

    def extended(self, generator: Atom) -> "BindingTable | None":
        """None if the generator gives too many rows, or nothing new. It is not yet `closed`."""
        try:
            row, found = self._solutions(generator)
        except (TooManyRows, TooCostly):
            return None
        if not 0 < len(row) <= _MOST_ROWS:
            return None
        grown = replace(self, example=self.example[row], values=self.values[row])
        table = grown._with_columns(generator, found, determinate=False)
        return None if table is grown else table

    @property
    def content(self) -> tuple[int, bytes]:
        """The same for two tables whose generators differ only in their order or direction."""
        generated = [i for i, column in enumerate(self.columns) if not column.support]
        squares = np.square(self.values[:, generated] + 1, dtype=np.int64).sum(axis=1)
        return len(generated), np.bincount(self.example, squares % 1_000_003).tobytes()

    @cached_property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The last row of each example as bits, and the last row of each positive one."""
        last = np.diff(self.example, append=len(self.true)) != 0
        return pack(last), pack(last & self.true[self.example])

    def _with_comparisons(self, patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
        found = list(comparisons(self.language, self.values, self.true[self.example]))
        keys = np.full((len(found), patterns.keys.shape[1]), ANY, np.int32)
        keys[:, :3] = np.reshape([(AT_LEAST, first, second) for first, second, _ in found], (-1, 3))
        return np.vstack([patterns.keys, keys]), np.vstack(
            [patterns.rows, *(pack(x[2]) for x in found)]
        )

    @cached_property
    def tests(self) -> Tests:
        keys, rows = self._with_comparisons(self._patterns(slice(None)))
        terms, relation, schema = keys[:, 1:], keys[:, 0], self.language.graph.schema
        recursive, equal = relation == self.language.target, relation == EQUAL
        bound = (terms >= 0).sum(axis=1)
        usable = ~recursive | (bound == schema.arities[self.language.target])
        if len(self.language.head_types) == 1:  # a unary example has no link by which to hide it
            usable &= ~recursive | (terms[:, 0] > 0)
        compared = np.flatnonzero(equal & (bound == 2))
        types = [column.type for column in self.columns]
        joinable = self.language.joinable(types)[:, types]
        usable[compared] = joinable[terms[compared, 0], terms[compared, 1]]
        lengths = np.array([*(len(self.support((i,))) for i in range(len(types))), 0])
        read = np.maximum(terms, ANY)
        size = np.maximum(lengths[read].sum(axis=1) + ~equal, 0.5)
        size += _CONSTANT * (terms <= FIRST_CONSTANT).sum(axis=1)
        present = pack(np.c_[self.values != ABSENT, np.ones(len(self.values), bool)].T)
        defined = np.bitwise_and.reduce(present[read], axis=1)
        size = np.append(
            size, size + np.where(equal, _INEQUALITY, _NEGATION * (relation != AT_LEAST))
        )
        rows, usable = np.vstack([rows, defined & ~rows]), np.append(usable, usable & ~recursive)
        holds_for_some = (rows & pack(self.true[self.example])).any(axis=1)
        order = np.flatnonzero(usable & holds_for_some & (rows != present[-1]).any(axis=1))
        pattern = order % len(keys)
        order = order[np.lexsort((*keys[pattern].T[::-1], size[order], recursive[pattern]))]
        number = number_rows(rows[order].view(np.int32))[1]
        order = order[np.diff(np.maximum.accumulate(number), prepend=-1) > 0]
        size, pattern = size[order], order % len(keys)
        bits = np.log2(np.sort(size).searchsorted(size, side="right")) + _BITS_PER_ATOM * size
        bits += _RECURSION_BITS * recursive[pattern]
        negated = order >= len(keys)
        apart = negated & (equal & (bound == 2) & ~lengths[read].any(axis=1))[pattern]
        return Tests(keys[pattern], negated, rows[order], bits, recursive[pattern], apart)


def _filled(atom: Atom, terms: list[int]) -> Atom:
    """With these terms in place of its `_`."""
    new = iter(terms)
    return atom._replace(variables=tuple(next(new) if v == ANY else v for v in atom.variables))
