"""What every fitted model offers, whatever its kind. Entities and relations are numbers here."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..evaluation import EvaluationInput, EvaluationResult
from ..explain import Evidence
from ..inference import Part
from ..store import Claims, EncodedQueries, Facts, Schema
from ._sharding import RunShards


class Answers(NamedTuple):
    """Some answers to queries. Those of one query come best first."""

    query: np.ndarray  # an index into the queries
    entity: np.ndarray
    score: np.ndarray
    probability: np.ndarray
    probability_if_missing: np.ndarray


class Engine(ABC):
    """A predictor on one graph. `factfill.Reasoner` gives its verbs names and frames."""

    facts: Facts  # those that it reasons over
    given: Facts  # the known facts of its targets, and perhaps others, in the same numbering
    targets: tuple[str, ...]  # the relations that it predicts
    summary: Mapping[str, Any] = MappingProxyType(
        {}
    )  # replaces that of the fit, if it has checked itself

    @cached_property
    def target_mask(self) -> np.ndarray:
        """A mask of the relations that it predicts, with a last False for ABSENT."""
        return np.array([*map(set(self.targets).__contains__, self.facts.schema.names), False])

    @abstractmethod
    def answers(
        self, queries: EncodedQueries, top: int, allowed: np.ndarray | None, run_shards: RunShards
    ) -> Iterator[Answers]:
        """Each query's best new answers, from the entities that the mask allows; `top` or more."""

    @abstractmethod
    def score(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        """The score and the probability of each claim."""

    @abstractmethod
    def infer(
        self, targets: Sequence[int], least: float, run_shards: RunShards
    ) -> Iterator[tuple[Claims, np.ndarray]]:
        """Batches of the tuples whose probability is at least `least`, with that probability."""

    @abstractmethod
    def evidence(
        self, claims: Claims, score: np.ndarray, probability: np.ndarray
    ) -> Iterator[Evidence]:
        """Why each claim has this score and probability."""

    @abstractmethod
    def rules(self, targets: Sequence[int]) -> pl.DataFrame:
        """The table of `Reasoner.rules`."""

    @abstractmethod
    def evaluate(self, test: EvaluationInput) -> EvaluationResult:
        """The result of `Reasoner.evaluate`."""

    def warn_about(self, claims: Claims) -> None:  # noqa: B027
        """Log a warning if the user seems to have mistyped one of these claims."""

    def layer_sizes(self) -> list[tuple[int, int, int, int]] | None:
        """See `Deriver.layer_sizes`."""
        return None

    def build_indexes(self) -> None:
        """Build now what would be built on first use, so that it is shipped with the engine."""
        _ = self.facts.graph


class Predictor(ABC):
    """What a learner returns: parts, and the calibration that turns logits into probabilities."""

    network: Part | None  # the part that applies to any entities, if there is one
    targets: tuple[str, ...]  # the relations that it predicts

    @property
    def parts(self) -> dict[str, Part]:
        """By kind. The network comes first."""
        return {self.network.kind: self.network} if self.network else {}

    @property
    def kind(self) -> str:
        """That of its first part."""
        return next(iter(self.parts))

    @property
    def schema(self) -> Schema:
        return self.parts[self.kind].schema

    @abstractmethod
    def bind(self, facts: Facts, device: str) -> Engine:
        """`facts` have the schema that `schema_for` gives."""

    def schema_for(self, facts: Facts) -> Schema:
        """The relations that it can use. Facts of any others are left out."""
        return self.schema

    def privacy_note(self) -> str | None:
        """What its file may reveal about single entities."""
        return None
