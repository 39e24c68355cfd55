"""A chunk of a table, with the statistics by which its header and its columns are recognised."""

import re
from collections.abc import Container, Iterable
from functools import cached_property

import polars as pl

from ._rows import join_words, place

_INTEGER = r"-?\d+"
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_DATE = r"\d+[-/]\d+[-/]\d+.*"


class Sample:
    """`names` is the header, or empty. `cells` are the rows below it. Columns count from 0."""

    def __init__(self, source: str, cells: pl.DataFrame, names: list[str]) -> None:
        self.source, self.cells, self.names = source, cells, names
        self.where = place(source, None)
        self._values: dict[int, pl.Series] = {}
        self._shared: dict[frozenset[int], int] = {}

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def filled(self) -> list[int]:
        """The columns that hold anything."""
        return [i for i, column in enumerate(self.cells[:, 2:]) if (column != "").any()]

    def column(self, i: int) -> pl.Series:
        if i < self.cells.width - 2:
            return self.cells[str(i)]
        return pl.repeat("", len(self), eager=True)

    def values(self, i: int) -> pl.Series:
        """The column's distinct names."""
        if i not in self._values:
            distinct = self.column(i).unique()
            self._values[i] = distinct.filter(distinct != "")
        return self._values[i]

    def has(self, i: int, name: str) -> bool:
        return bool(name) and bool((self.column(i) == name).any())

    def recurring(self, names: Iterable[str]) -> set[str]:
        """Those of the names that are in any column."""
        wanted, columns = list(filter(None, names)), map(self.column, self.filled)
        return {name for cells in columns for name in cells.filter(cells.is_in(wanted)).unique()}

    def count_shared(self, i: int, j: int) -> int:
        """The number of names that are in both columns."""
        if (key := frozenset((i, j))) not in self._shared:
            few, many = sorted((self.values(i), self.values(j)), key=len)
            self._shared[key] = int(many.is_in(few.implode()).sum())
        return self._shared[key]

    def all_match(self, i: int, pattern: str) -> bool:
        """Whether the column holds anything, and only cells that match."""
        parts = self.column(i)[:1], self.column(i)  # the first cell mostly decides it
        matches = (part.str.contains(f"^(?:{pattern})?$").all() for part in parts)
        return i in self.filled and all(matches)

    def has_integers(self, i: int) -> bool:
        return self.all_match(i, _INTEGER)

    def has_fractions(self, i: int) -> bool:
        return self.all_match(i, _NUMBER) and not self.has_integers(i)

    def has_quantities(self, i: int) -> bool:
        return self.all_match(i, f"{_NUMBER}|{_DATE}")

    def name(self, i: int) -> str:
        return self.names[i] if i < len(self.names) else ""

    def names_of(self, columns: Container[int]) -> list[str]:
        """The header with the names of all other columns blanked."""
        return [name if i in columns else "" for i, name in enumerate(self.names)]

    def title(self, i: int) -> str:
        """What a message calls the column."""
        return f"{self.name(i)!r:.60}" if self.name(i) else f"column {i + 1}"

    def titles(self, columns: Iterable[int]) -> str:
        return join_words(list(map(self.title, columns)), 30)

    def option_value(self, i: int) -> str | int:
        """What an option calls the column: its name if that is unambiguous, or its number."""
        usable = re.fullmatch(r"(?!\d+$)[^,=]{1,60}", name := self.name(i))
        return name if usable and self.names.count(name) == 1 else i + 1

    def find(self, column: str) -> int | None:
        """The column that an option means: by number if there are that many, or else by name."""
        if column in map(str, range(1, max(self.cells.width - 2, len(self.names)) + 1)):
            return int(column) - 1
        for spell in (str, str.casefold):
            if spell(column) in (spelled := list(map(spell, self.names))):
                return spelled.index(spell(column))
        return None

    def find_optional(self, column: str | int) -> int | None:
        """For `truth` and `ignore`. A number skips a named column: it is for another table."""
        i = self.find(text := str(column))
        return None if i is None or (text.isdecimal() and str(self.option_value(i)) != text) else i
