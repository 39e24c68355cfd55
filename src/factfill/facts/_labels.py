"""Labelled tuples of the relations to be derived."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..errors import InputError
from ._read import Source, read_rows
from ._rows import ReadOptions, refuse
from ._store import Claims, Facts


@dataclass(frozen=True)
class Labels:
    """True tuples. If `false` is None every other tuple is false; else only listed ones count."""

    true: Facts
    false: Facts | None

    @staticmethod
    def read(source: Source, options: ReadOptions | None = None) -> "Labels":
        if isinstance(source, Facts):
            return Labels(source, None)
        rows = read_rows(source, options)
        negative = ~pl.col("label").fill_null(True)
        true, false = rows.filter(~negative), rows.filter(negative)
        if not len(true):
            raise InputError(f"{rows['source'][0]}: no tuple is labelled true.")
        if not len(false):
            return Labels(Facts.from_rows(true), None)
        both = false.join(true, on=["relation", "arguments"], how="semi", maintain_order="left")
        refuse(both, pl.lit(True), "this tuple is labelled both true and false.")
        return Labels(Facts.from_rows(true), Facts.from_rows(false))

    def only(self, relations: Iterable[str]) -> "Labels":
        names = list(relations)
        return Labels(self.true.only(names), None if self.false is None else self.false.only(names))

    def within(self, graph: Facts) -> "Labels":
        """The labels whose entities are all in the graph, in its numbering."""
        return Labels(
            self.true.within(graph), None if self.false is None else self.false.within(graph)
        )

    def first_arguments(self) -> np.ndarray:
        parts = (each for each in (self.true, self.false) if each is not None)
        return np.concatenate([each.arguments[each.pointers[:-1]] for each in parts])

    def joined(self, other: "Labels") -> "Labels":
        """The union with labels in the same numbering."""
        false = [each for each in (self.false, other.false) if each is not None]
        return Labels(_union([self.true, other.true]), _union(false) if false else None)


def _union(parts: list[Facts]) -> Facts:
    rows = np.unique(np.column_stack(Claims.joined(each.claims() for each in parts)), axis=0)
    return Facts.from_claims(parts[0].schema, parts[0].entities, Claims(rows[:, 0], rows[:, 1:]))
