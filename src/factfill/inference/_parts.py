"""Parts: what a model has learned, as plain arrays that know nothing of the graph at hand."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ..store import EncodedQueries, Facts, Lists, Schema, attributes_of
from ._dense_logits import DenseLogits
from ._ranker import Ranker


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """A network, or a table of vectors. These four fields are all that a model file keeps of it."""

    kind: str  # the name under which its class is registered
    schema: Schema = field(repr=False)
    settings: Mapping[str, Any]  # fit for JSON
    arrays: Mapping[str, np.ndarray] = field(repr=False)

    takes_new_relations: ClassVar[bool] = False  # whether the facts may have more, after its own

    @property
    def names(self) -> list[str]:
        """Those of entities that it holds as text."""
        return []

    @property
    def attributes(self) -> set[str]:
        """Those that it draws on."""
        return attributes_of(self.schema.names)

    @abstractmethod
    def bind(self, facts: Facts, device: str = "cpu") -> Any:
        """Its `FittedRanker` on these facts or, if it was fitted to labels, its `Deriver`."""


class DensePart(Part):
    """A part that scores every entity of its training graph, by the entity's number there."""

    basis: ClassVar[str] = "factors"  # what `explain` calls its contribution
    reads_facts: ClassVar[bool] = False

    def prepare(self, facts: Facts) -> Any:
        """What `logits` needs of a graph. It is computed once for each graph."""
        return facts

    @abstractmethod
    def logits(self, prepared: Any, queries: EncodedQueries) -> np.ndarray:
        """A new float32 array with a row for each query, and a logit for each entity."""

    def bind(self, facts: Facts, device: str = "cpu") -> "DenseRanker":
        return DenseRanker(self, facts)


class DenseRanker(Ranker):
    """One dense part alone. Users meet it only within a blend, which matches the entities."""

    dense = True

    def __init__(self, part: DensePart, facts: Facts) -> None:
        self.part, self.facts, self._prepared = part, facts, part.prepare(facts)

    def matrix(self, queries: EncodedQueries) -> np.ndarray:
        return self.part.logits(self._prepared, queries)

    def logits(self, queries: EncodedQueries, hidden: Lists) -> DenseLogits:
        return DenseLogits.over(self.matrix(queries))
