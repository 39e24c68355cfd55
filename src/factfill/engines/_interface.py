"""What every fitted model offers, whatever its kind. Entities and relations are numbers here."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..attributes import evidence_of, with_classes_as_facts, with_evidence
from ..evaluation import EvaluationInput, EvaluationResult
from ..explain import Evidence
from ..inference import Part, Rivals
from ..options import option
from ..progress import log
from ..store import Claims, EncodedQueries, Facts, Schema, attributes_of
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
    takes_facts_as_incomplete = True  # false if it derives its targets by a rule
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

    def suspect(self, claims: Claims) -> tuple[np.ndarray, np.ndarray]:
        """As `score`, for given facts: how likely each is to be right."""
        return self.score(claims)

    def rivals(self, claims: Claims) -> Rivals | None:
        """For each claim, the likeliest one that differs in one argument, if it can rank those."""
        return None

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

    @property
    def attributes(self) -> set[str]:
        """Those that it draws on."""
        return set().union(*(part.attributes for part in self.parts.values()))

    def graph_for(self, facts: Facts) -> Facts:
        """The facts, and those that stand for the attributes that it was fitted with."""
        facts = with_classes_as_facts(facts, self.schema.real_names)
        if lacking := sorted(self.attributes - facts.attributes.keys()):
            self._lacks(
                f"The model was fitted with the attributes {', '.join(map(repr, lacking))}, and "
                f"they are not given. Pass them in {option('attributes')}."
            )
        names = sorted(attributes_of(self.schema.names) & facts.attributes.keys())
        evidence = (pairs for name in names for pairs in evidence_of(facts, name))
        return with_evidence(facts, (x for x in evidence if x.relation in self.schema.ids))

    def _lacks(self, problem: str) -> None:
        log.warning(problem)

    def schema_for(self, facts: Facts) -> Schema:
        """The relations that it can use. Facts of any others are left out."""
        return self.schema

    def privacy_note(self) -> str | None:
        """What its file may reveal about single entities."""
        return None
