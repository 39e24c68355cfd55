"""What a clause may say, as inferred from the facts. It takes the place of a bias file."""

import numpy as np
import polars as pl

from ...datalog import ANY, Atom
from ...kernels import program as kernels
from ...store import Facts, distinct

_FEW_VALUES, _OFTEN = 12, 10  # a slot has constants if its few values recur, or if they recur often
_WALKED, _WALKED_AT_HUBS = 256, 16  # facts of a group; a hub's are found from their other ends
_UNLIKE = 4  # numbers that go so many times as high as others are taken to count something else
_HUB = 8  # facts of a typical value, from which it leads to too many entities to say anything


class Language:
    """A *type* is a slot. Those of the target have the entities of its labelled tuples.

    `graph` has the facts, and the target's true tuples, for a recursive clause to match.
    """

    def __init__(
        self,
        graph: Facts,
        target: int,
        labelled: np.ndarray,
        *,
        constants: bool,
        typed: bool = True,
    ) -> None:
        """If it is `typed`, small numbers are not joined to slots that hold far larger ones."""
        self.graph, self.target, schema = graph, target, graph.schema
        self.head_types = (schema.first_slot[target] + np.arange(labelled.shape[1])).tolist()
        index, self._labelled = graph.graph, labelled
        self._sizes = np.bincount(index.group_slot, minlength=schema.slots)
        self._recur = np.array(_recur(self._sizes, graph.sizes[schema.slot_relation]))
        numbers = graph.entities.cast(pl.UInt32, strict=False).cast(float).fill_null(-1).to_numpy()
        self._highest = np.zeros(
            schema.slots
        )  # zero unless most of the slot's entities are numbers
        by_group = numbers.repeat(np.diff(index.entity_groups)) + 1
        np.maximum.at(self._highest, index.group_slot, by_group)
        self._highest *= 2 * np.bincount(index.group_slot, by_group > 0, schema.slots) > self._sizes
        self._highest *= typed & (schema.slot_arity > 1)  # a class, such as `zero`, may be small
        for slot, column in zip(self.head_types, labelled.T, strict=True):
            values = distinct(column)
            subjects = np.isin(values, labelled[:, 0]).mean() > 0.5 and len(values) > _FEW_VALUES
            self._recur[slot] = _recur(len(values), len(column)) and not subjects
            self._highest[slot] = (
                typed * (np.median(numbers[values]) >= 0) * (numbers[values].max() + 1)
            )
        self._named, self._thresholds = self._recur & constants, dict[str, int]()

    def threshold(self, name: str) -> int:
        """The term for a value to compare with. Those come after the graph's entities."""
        number = self._thresholds.setdefault(name, len(self._thresholds))
        return kernels.FIRST_CONSTANT - len(self.graph.entities) - number

    def constant(self, term: int) -> str:
        names, number = self.graph.entities, kernels.FIRST_CONSTANT - term
        return names[number] if number < len(names) else [*self._thresholds][number - len(names)]

    def joinable(self, types: list[int]) -> np.ndarray:
        """[types, slots]: whether an entity from the one can mean something in the other.

        Only numbers are in doubt: size 3 and train 3 are one entity, but not the same thing.
        """
        own, other = self._highest[types, None], self._highest
        return (own * other == 0) | (np.maximum(own, other) < _UNLIKE * np.minimum(own, other))

    @property
    def has_unlike_numbers(self) -> bool:
        return not self.joinable([int(self._highest.argmax())]).all()

    def fans_out(self, atom: Atom) -> bool:
        """Whether it leads from values, such as `red`, to the many entities that have them."""
        slots = self.graph.schema.first_slot[atom.relation] + np.flatnonzero(
            np.array(atom.variables) >= 0
        )
        if self.graph.schema.is_evidence[atom.relation] and atom.variables[0] == ANY:
            return True
        values = self._recur[slots] & (self.graph.typical_group[slots] > _HUB)
        return bool((values & (self._sizes[slots] <= _FEW_VALUES)).all())

    def for_columns(self, types: list[int]) -> kernels.Language:
        """For a table whose columns have these types. The first are the arguments of the head."""
        bits = np.uint64(1) << np.arange(len(types), dtype=np.uint64)
        columns = bits @ self.joinable(types).astype(np.uint64)
        own = self.graph.schema.slot_relation == self.target
        most = np.where(self._recur | own & (len(self.head_types) == 2), _WALKED_AT_HUBS, _WALKED)
        walked, named = self.graph.typical_group <= most, bits[self._named[types]].sum()
        return kernels.Language(columns, self._named & ~own, walked, np.uint64(named))

    def domain(self, position: int, variable: int) -> Atom:
        """An atom that gives an argument of the head its values, if no other does.

        Its slot has the most of the labelled entities there, and then the fewest others.
        """
        graph, schema = self.graph.graph, self.graph.schema
        mask = np.zeros(len(self.graph.entities), bool)
        mask[self._labelled[:, position]] = True
        shared = np.bincount(
            graph.group_slot, mask.repeat(np.diff(graph.entity_groups)), schema.slots
        )
        shared[schema.slot_relation == self.target] = -1
        slot = np.lexsort((schema.slot_arity, self._sizes, -shared))[0]
        terms = [ANY] * schema.slot_arity[slot]
        terms[schema.slot_position[slot]] = variable
        return Atom(int(schema.slot_relation[slot]), tuple(terms))


def _recur(values: np.ndarray | int, facts: np.ndarray | int) -> np.ndarray | np.bool_:
    return facts >= np.where(values <= _FEW_VALUES, 2, _OFTEN) * values
