"""The column to predict, and how to hide its known cells so that they resemble its blanks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..store import run_starts
from ._surroundings import Key, Path, Rows, Step, Surroundings, entries

_SURVEYED = 2000  # rows from which paths are chosen
_FEWEST_BLANKS = 5  # with fewer, no pattern can be seen in them
_NOTABLY_MORE = 0.2  # of the blanks than of the known cells, for a pattern to be imitated
_FEWEST_UNITS = 4  # with fewer, hiding one would leave too little to learn from


@dataclass(frozen=True, eq=False)
class Column:
    """An attribute, or a relation that gives each row one entity at most."""

    around: Surroundings
    name: str
    blanks: np.ndarray  # the entities that lack it
    order: str | None = None  # an attribute that puts the rows in their order
    choices: np.ndarray | None = None  # the entities that a relation can lead to

    @property
    def type(self) -> str:
        attribute = self.around.attributes.get(self.name)
        return attribute.type if attribute and attribute.is_ordered else "class"

    @cached_property
    def known(self) -> tuple[np.ndarray, np.ndarray]:
        """The entities that have it, ascending, and their numbers or the codes of their classes."""
        around = self.around
        if self.type != "class":
            rows = np.flatnonzero(~np.isnan(around.numbers(self.name)))
            return rows, around.numbers(self.name)[rows]
        if self.name in around.attributes:
            return entries(around.reader(self.name))
        return entries(around.step(Step(around.facts.schema.ids[self.name], 0, 1)))

    @cached_property
    def sample(self) -> Rows:
        rows = self.known[0]
        return Rows.blank(rows[:: len(rows) // _SURVEYED + 1])

    @cached_property
    def paths(self) -> dict[Path, list[str]]:
        paths = self.around.paths(self.sample, self.name)
        return paths | {Path(): [name for name in paths[Path()] if name != self.name]}

    @cached_property
    def keys(self) -> list[Key]:
        """What its rows may share with each other, the nearest first."""
        keys = []
        for path, names in self.paths.items():
            keys += [Key(path)] * bool(path.steps)
            for name in (name for name in names if path.single and name != self.name):
                is_text = self.around.attributes[name].type in ("text", "name")
                keys += [
                    Key(path, name),
                    *[Key(path, name, True)] * (is_text and len(path.steps) < 2),
                ]
        return keys

    @cached_property
    def hiding(self) -> tuple[Rows, Key | None]:
        """The known rows with their units, and the key whose groups are hidden whole, if any.

        If whole albums lack a genre, a track must not be judged by the others of its album.
        """
        rng, rows = np.random.default_rng(0), self.known[0]
        unit, best = np.arange(len(rows)), None
        if len(self.blanks) < _FEWEST_BLANKS:
            return Rows(rows, unit, {}), None
        if patterns := list(self._patterns()):
            _, _, best, group, share = max(patterns, key=lambda pattern: pattern[:2])
            whole = (group >= 0) & (rng.random(group.max() + 1) < share)[group]
            unit = np.unique(np.where(whole, len(rows) + group, unit), return_inverse=True)[1]
        like = rng.integers(len(self.blanks), size=unit.max() + 1)[unit]
        return Rows(rows, unit, {key: mask[like] for key, mask in self._also_blank()}), best

    def _groups(self, key: Key, entities: np.ndarray) -> np.ndarray:
        """The code that each has under a key of single values, or -1."""
        group = np.full(len(entities), -1)
        row, code = entries(self.around.read(key, Rows.blank(entities)))
        group[row] = code
        return group

    def _patterns(self) -> Iterator[tuple[float, int, Key, np.ndarray, float]]:
        """Groups that blanks fill whole. Coarser ones win among those that show it as clearly."""
        rows = self.known[0]
        for key in (key for key in self.keys if key.path.single and not key.words):
            known, blank = self._groups(key, rows), self._groups(key, self.blanks)
            sizes = np.bincount(known[known >= 0], minlength=self.around.codes)
            alone = np.mean((blank >= 0) & (sizes[blank] == 0))
            usual = np.mean((known >= 0) & (sizes[known] == 1))
            groups = int(np.count_nonzero(sizes))
            if alone - usual > _NOTABLY_MORE and groups >= _FEWEST_UNITS:
                yield round(alone - usual, 1), -groups, key, known, (alone - usual) / (1 - usual)
        if self.order:  # or they come in runs, as the newest rows do
            place = (
                self.around.numbers(self.order)[np.append(rows, self.blanks)].argsort().argsort()
            )
            places = np.sort(place[len(rows) :])
            runs = run_starts(places - np.arange(len(places))).sum()
            if runs < len(places) * len(rows) / len(place) / 3:
                length = max(1, min(len(places) // runs, len(rows) // (4 * _FEWEST_UNITS)))
                yield 0.0, 0, Key(Path(), self.order), place[: len(rows)] // length, 1.0

    def _also_blank(self) -> Iterator[tuple[Key, np.ndarray]]:
        """What the blank rows lack more often than others, each with a mask of those that do."""
        for key in (key for key in self.keys if key.path.single and not key.words):
            blank, usual = (self._groups(key, x) < 0 for x in (self.blanks, self.sample.entity))
            if blank.mean() - usual.mean() > _NOTABLY_MORE:
                yield key, blank
