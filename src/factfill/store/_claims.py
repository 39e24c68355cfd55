"""Queries and claims in arrays: by number, and by name."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from ._numbering import ABSENT, run_starts
from ._ranges import expand_ranges, offsets
from ._schema import Schema


class EncodedQueries(NamedTuple):
    """Queries by number. Each asks for one slot, given the other arguments.

    `arguments` has one padded row per query. At the asked position it holds the right answer,
    where one is known.
    """

    slot: np.ndarray
    arguments: np.ndarray

    def take(self, which: np.ndarray | slice) -> "EncodedQueries":
        return EncodedQueries(self.slot[which], self.arguments[which])

    def slot_runs(self) -> tuple[list[int], np.ndarray]:
        """For queries that are sorted by slot: the distinct slots, and each query's among them."""
        starts = run_starts(self.slot)
        return self.slot[starts].tolist(), starts.cumsum() - 1

    def answers(self, schema: Schema) -> np.ndarray:
        return self.arguments[np.arange(len(self.slot)), schema.slot_position[self.slot]]

    def answered(self, schema: Schema, entity: np.ndarray) -> "Claims":
        """The claim that each query makes with its entity as the answer."""
        arguments = self.arguments.copy()
        arguments[np.arange(len(self.slot)), schema.slot_position[self.slot]] = entity
        return Claims(schema.slot_relation[self.slot], arguments)


class Claims(NamedTuple):
    """Tuples by number, true or not: a relation and a padded row of arguments each."""

    relation: np.ndarray
    arguments: np.ndarray

    def take(self, which: np.ndarray | slice | list[int]) -> "Claims":
        return Claims(self.relation[which], self.arguments[which])

    @staticmethod
    def joined(parts: Iterable["Claims"]) -> "Claims":
        return Claims(*map(np.concatenate, zip(*parts, strict=True)))

    def complete(self, schema: Schema) -> np.ndarray:
        """A mask of the claims that have no ABSENT argument."""
        return (self.arguments != ABSENT).sum(axis=1) == schema.arity[self.relation]

    def asking(self, schema: Schema, position: np.ndarray) -> EncodedQueries:
        """One query for each claim, about its argument at that position."""
        return EncodedQueries(schema.first_slot[self.relation] + position, self.arguments)

    def queries(self, schema: Schema) -> tuple[np.ndarray, EncodedQueries]:
        """One query for each argument of each claim, and the claim that each comes from."""
        first = schema.first_slot[self.relation]
        claim, slot = expand_ranges(first, first + schema.arity[self.relation])
        return claim, EncodedQueries(slot.astype(np.int32), self.arguments[claim])


class NamedClaims(NamedTuple):
    """Tuples by name. `arguments` lists those of all the tuples, one tuple after another."""

    relation: pl.Series
    arguments: pl.Series
    arity: np.ndarray

    @staticmethod
    def of(rows: pl.DataFrame) -> "NamedClaims":
        """From the columns `relation` and `arguments`."""
        arity = rows["arguments"].list.len().to_numpy().astype(np.int64)
        return NamedClaims(rows["relation"], rows["arguments"].explode(), arity)

    def take(self, which: np.ndarray) -> "NamedClaims":
        pointers = offsets(self.arity)
        arguments = self.arguments.gather(expand_ranges(pointers[which], pointers[which + 1])[1])
        return NamedClaims(self.relation.gather(which), arguments, self.arity[which])

    def rows(self) -> Iterator[tuple[str | None, list[str | None]]]:
        names, pointers = self.arguments.to_list(), offsets(self.arity).tolist()
        spans = map(slice, pointers, pointers[1:])
        return zip(self.relation.to_list(), (names[span] for span in spans), strict=True)
