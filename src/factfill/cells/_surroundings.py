"""What lies around a row: the entities that short paths reach, and their attributes."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from ..attributes import find_words
from ..store import Facts, distinct, encode_names, vocabulary_of

Matrix = Any  # SciPy's csr_array

_LONGEST_PATH = 3  # steps, as from an order's line to the customer's country
_MOST_STEPS, _MOST_LONGER = 120, 30  # paths of one step, and of more; those that most rows have
_MOST_ENDS = 20  # on average, of a path of several steps
_RARE, _FEWEST_ROWS = 0.004, 4  # a path or an attribute that fewer rows have cannot be weighed


class Step(NamedTuple):
    """From one argument of a relation's facts to another."""

    relation: int
    start: int
    end: int


class Path(NamedTuple):
    steps: tuple[Step, ...] = ()
    single: bool = True  # whether it leads to one entity at most, as foreign keys do


class Key(NamedTuple):
    """What rows can share: the entity at the end of a path, its attribute, or a word of that."""

    path: Path
    attribute: str | None = None
    words: bool = False


class Rows(NamedTuple):
    """Entities whose value is wanted. The values of a row's whole `unit` are hidden from it."""

    entity: np.ndarray
    unit: np.ndarray
    lacks: Mapping[Key, np.ndarray]  # masks of the rows that are to do without these

    @staticmethod
    def blank(entity: np.ndarray) -> "Rows":
        return Rows(entity, np.full(len(entity), -1), {})

    def take(self, which: np.ndarray | slice) -> "Rows":
        lacks = {key: mask[which] for key, mask in self.lacks.items()}
        return Rows(self.entity[which], self.unit[which], lacks)


def ones_at(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Matrix:
    indexes = rows.astype(np.int32), columns.astype(np.int32)
    return _as_ones(sparse.csr_array((np.ones(len(rows), np.float32), indexes), shape))


def _as_ones(matrix: Matrix) -> Matrix:
    matrix.data[:] = 1
    return matrix


def entries(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr)), matrix.indices


class Surroundings:
    """Every entity, text and number of the facts has one *code*, whichever column it is in."""

    def __init__(self, facts: Facts, orders: Collection[str] = ()) -> None:
        """`orders` are attributes that only number the rows of a table."""
        self.facts, self.size, self.orders = facts, len(facts.entities), orders
        self.attributes = {name: x for name, x in facts.attributes.items() if x.type != "vector"}
        self._steps: dict[Step, Matrix] = {}
        self._readers: dict[tuple[str, bool], Matrix] = {}
        self._numbers: dict[str, np.ndarray] = {}
        self.words: dict[str, pl.Series] = {}  # of the attributes whose words have been read

    @cached_property
    def texts(self) -> pl.Series:
        values = [x.value for x in self.attributes.values() if not x.is_ordered]
        return vocabulary_of(pl.concat(values))[0] if values else pl.Series([], dtype=pl.String)

    @cached_property
    def amounts(self) -> np.ndarray:
        values = [x.value.to_numpy() for x in self.attributes.values() if x.is_ordered]
        return distinct(np.concatenate([np.empty(0), *values]))

    @property
    def codes(self) -> int:
        return self.size + len(self.texts) + len(self.amounts)

    def numbers(self, name: str) -> np.ndarray:
        if name not in self._numbers:
            self._numbers[name] = self.attributes[name].numbers(self.facts.entities)
        return self._numbers[name]

    def step(self, step: Step) -> Matrix:
        if step not in self._steps:
            rows = self.facts.claims(self._by_relation[step.relation]).arguments
            self._steps[step] = ones_at(rows[:, step.start], rows[:, step.end], (self.size,) * 2)
        return self._steps[step]

    def reader(self, name: str, words: bool = False) -> Matrix:
        """From entities to the codes of their values, or to their words."""
        if (name, words) not in self._readers:
            attribute = self.attributes[name]
            owners, width = attribute.owners(self.facts.entities), self.codes
            if words:
                text, code, _, self.words[name] = find_words(attribute.value)
                owners, width = owners[text], len(self.words[name])
            elif attribute.is_ordered:
                code = self.amounts.searchsorted(attribute.value.to_numpy())
                code += self.size + len(self.texts)
            else:
                code = self.size + encode_names(attribute.value, self.texts)
            self._readers[name, words] = ones_at(owners, code, (self.size, max(1, width)))
        return self._readers[name, words]

    def ends(self, path: Path, rows: Rows, attribute: str | None = None) -> Matrix:
        """From rows to the entities that the path reaches, whose `attribute` is to be read."""
        kept = np.ones(len(rows.entity), bool)
        for key in (Key(Path(path.steps[:1])), Key(path, attribute)):
            kept &= ~rows.lacks.get(key, np.False_)
        which = np.flatnonzero(kept)
        reached = ones_at(which, rows.entity[which], (len(rows.entity), self.size))
        for step in path.steps:
            reached = reached @ self.step(step)
        return _as_ones(reached)

    def read(self, key: Key, rows: Rows) -> Matrix:
        """From rows to the codes, or the words, that they have under the key."""
        return _as_ones(self.count(key, rows))

    def count(self, key: Key, rows: Rows) -> Matrix:
        """As `read`, with the number of the path's ends that have each."""
        reached = self.ends(key.path, rows, key.attribute)
        if key.attribute:
            return reached @ self.reader(key.attribute, key.words)
        reached.resize(len(rows.entity), self.codes)
        return reached

    def paths(self, sample: Rows, without: str) -> dict[Path, list[str]]:
        """Those that enough of these rows have, the shortest first, with the attributes there.

        None uses the relation `without`, and at most one step of each leads to several entities.
        """
        found, level = {}, [(Path(), self.ends(Path(), sample))]
        least, room = max(_FEWEST_ROWS, _RARE * len(sample.entity)), _MOST_STEPS
        while level:
            longer = list[tuple[int, Path, Matrix]]()
            for path, reached in level:
                has = {
                    name: self._reaching(reached, mask) for name, mask in self._described.items()
                }
                found[path] = [name for name in has if has[name] >= least]
                longer += self._extensions(path, reached, without) if room > 0 else []
            best = sorted(
                (x for x in longer if x[0] >= least), key=lambda x: (not x[1].single, -x[0])
            )
            level = [
                (path, reached @ self.step(path.steps[-1])) for _, path, reached in best[:room]
            ]
            room = _MOST_LONGER if len(found) == 1 else room - len(level)
        return found

    def _extensions(
        self, path: Path, reached: Matrix, without: str
    ) -> Iterator[tuple[int, Path, Matrix]]:
        """Paths of one more step, each with the number of rows that have it."""
        if len(path.steps) == _LONGEST_PATH:
            return
        here = np.bincount(reached.indices, minlength=self.size) > 0
        for step, (starts, single) in self._starts.items():
            back = path.steps[-1:] == (Step(step.relation, step.end, step.start),)
            allowed = (single or path.single) and self.facts.schema.names[step.relation] != without
            if back or not allowed or not here[starts].any():
                continue
            ends = reached @ np.diff(self.step(step).indptr)
            if not path.steps or ends.mean() <= _MOST_ENDS:
                yield (
                    int(np.count_nonzero(ends)),
                    Path((*path.steps, step), single and path.single),
                    reached,
                )

    @staticmethod
    def _reaching(reached: Matrix, mask: np.ndarray) -> int:
        rows, ends = entries(reached)
        return len(distinct(rows[mask[ends]]))

    @cached_property
    def _by_relation(self) -> list[np.ndarray]:
        return np.split(self.facts.relation.argsort(kind="stable"), self.facts.sizes.cumsum())[:-1]

    @cached_property
    def _starts(self) -> dict[Step, tuple[np.ndarray, bool]]:
        """For each step: the entities that it starts from, and whether each has one such fact."""
        found = {}
        for relation, ids in enumerate(self._by_relation):
            rows = self.facts.claims(ids).arguments
            for start, end in permutations(range(self.facts.schema.arities[relation]), 2):
                starts = distinct(rows[:, start])
                found[Step(relation, start, end)] = starts, len(starts) == len(rows)
        return found

    @cached_property
    def _described(self) -> dict[str, np.ndarray]:
        """For each attribute, a mask of the entities that have it."""
        owners = {name: x.owners(self.facts.entities) for name, x in self.attributes.items()}
        return {name: np.bincount(ids, minlength=self.size) > 0 for name, ids in owners.items()}
