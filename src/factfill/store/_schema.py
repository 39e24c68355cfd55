"""Relations, their arities, and the numbering of their argument positions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..errors import InputError
from ._evidence_names import MARK

MAX_ARITY = 16  # a fact has arity squared links, and the kernels keep room for the widest


@dataclass(frozen=True)
class Schema:
    """The relations of a graph or a model.

    A *slot* is one argument position of one relation. A relation's slots are numbered
    consecutively, so `father(?, y)` and `father(x, ?)` ask about neighbouring slots.
    """

    names: tuple[str, ...]
    arities: tuple[int, ...]

    @staticmethod
    def union(schemas: Iterable["Schema"]) -> "Schema":
        """All their relations, in the order of their names."""
        arity: dict[str, int] = {}
        for schema in schemas:
            for name, count in zip(schema.names, schema.arities, strict=True):
                if arity.setdefault(name, count) != count:
                    raise InputError(
                        f"The relation {name!r} has {arity[name]} arguments in the facts, "
                        f"but {count} in the labels, the model or the added facts."
                    )
        return Schema(tuple(sorted(arity)), tuple(arity[name] for name in sorted(arity)))

    def extended(self, other: "Schema") -> "Schema":
        """These relations, numbered as they are, and then the further ones of the other."""
        new = other.only([name for name in other.names if name not in self.ids])
        return Schema(self.names + new.names, self.arities + new.arities) if new.names else self

    def slots_of(self, other: "Schema") -> np.ndarray:
        """The slot here of each slot of a schema that has some of these relations."""
        ids = np.array([self.ids[name] for name in other.names], int)
        return self.first_slot[ids[other.slot_relation]] + other.slot_position

    def only(self, names: Sequence[str]) -> "Schema":
        return Schema(tuple(names), tuple(self.arities[self.ids[name]] for name in names))

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: relation for relation, name in enumerate(self.names)}

    @cached_property
    def is_evidence(self) -> np.ndarray:
        """A mask of the relations that stand for attributes, and are never predicted."""
        return np.array([name.startswith(MARK) for name in self.names], bool)

    @cached_property
    def real_names(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if not name.startswith(MARK))

    @cached_property
    def vocabulary(self) -> pl.Series:
        """The names, for `encode_names`."""
        names = pl.Series(self.names, dtype=pl.String)
        return names.set_sorted() if names.is_sorted() else names

    @cached_property
    def arity(self) -> np.ndarray:
        return np.array(self.arities, np.int32)

    @cached_property
    def first_slot(self) -> np.ndarray:
        return np.cumsum(self.arity, dtype=np.int32) - self.arity

    @cached_property
    def slot_relation(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.names), dtype=np.int32), self.arity)

    @cached_property
    def slot_position(self) -> np.ndarray:
        return np.arange(self.slots, dtype=np.int32) - self.first_slot[self.slot_relation]

    @cached_property
    def slot_arity(self) -> np.ndarray:
        return self.arity[self.slot_relation]

    @cached_property
    def other_end(self) -> np.ndarray:
        """For each slot of a pair, the other one. Any other slot has itself."""
        return np.arange(self.slots) + (self.slot_arity == 2) * (1 - 2 * self.slot_position)

    @cached_property
    def slots(self) -> int:
        return sum(self.arities)

    @cached_property
    def only_pairs(self) -> bool:
        return set(self.arities) == {2}

    @cached_property
    def max_arity(self) -> int:
        return max(self.arities, default=1)
