"""The two predictors that all built-in models use. A model's own code is in its parts."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..inference import (
    Blend,
    CalibratedDeriver,
    ClaimCalibration,
    Constraints,
    GraphStatistics,
    Part,
    QueryScorer,
    Scorer,
)
from ..options import option
from ..progress import counted, log
from ..store import Facts, Schema
from ._interface import Predictor
from ._ranking import RankingEngine
from ._rules import RuleEngine


@dataclass(frozen=True)
class RankingPredictor(Predictor):
    """Fitted to incomplete facts. It has a network, or a blend, or both."""

    targets: tuple[str, ...]
    missing_share: float  # of all true facts, as the calibrations assume it
    statistics: GraphStatistics | None  # of the training graph; None in format 1
    network: Part | None = None
    network_calibration: Any = None
    blend: Blend | None = None
    blend_calibration: Any = None
    scorer: type[Scorer] = QueryScorer  # the one that suits the calibrations

    @property
    def parts(self) -> dict[str, Part]:
        return super().parts | {
            part.kind: part for part in (self.blend.parts if self.blend else [])
        }

    def schema_for(self, facts: Facts) -> Schema:
        takes_new = self.network and self.network.takes_new_relations
        return self.schema.extended(facts.schema) if takes_new else self.schema

    def bind(self, facts: Facts, device: str) -> RankingEngine:
        network: Any = self.network and self.network.bind(facts, device)
        ranker = self.blend.ranker(facts, network) if self.blend else network
        assumed = missing = self.missing_share / (1 - self.missing_share)
        if self.statistics:
            targets = [facts.schema.ids[name] for name in self.targets]
            missing = self.statistics.padded(facts.schema).missing_per_fact(
                facts, targets, self.missing_share
            )
        main = self.network_calibration if ranker is network else self.blend_calibration
        shift = math.log(missing / assumed)
        calibrations = main.shifted(shift), (self.network_calibration or main).shifted(shift)
        constraints = Constraints(facts, self.statistics and self.statistics.padded(facts.schema))
        scorer = self.scorer(ranker, *calibrations, constraints, missing, bool(self.statistics))
        new = facts.schema.names[len(self.schema.names) :]
        targeted = len(self.targets) < len(self.schema.real_names)  # then it keeps to its targets
        return RankingEngine(scorer, self.targets if targeted else self.targets + new)

    def privacy_note(self) -> str | None:
        if self.blend is None:
            return None
        return (
            "It holds no names, but hashes of them and vectors for the entities. "
            "They can reveal facts to someone who guesses the names."
            + f" {option('inductive', True)} leaves those parts out."
            * bool(self.network)
        )


@dataclass(frozen=True)
class RulePredictor(Predictor):
    """Fitted to labels."""

    network: Part
    calibrations: dict[str, ClaimCalibration]  # by target, in the order of their names

    @property
    def targets(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.calibrations)

    def bind(self, facts: Facts, device: str) -> RuleEngine:
        inputs = without_labelled(facts, self.targets)
        by_id = {facts.schema.ids[name]: line for name, line in self.calibrations.items()}
        deriver = CalibratedDeriver(self.network.bind(inputs, device), by_id)
        return RuleEngine(deriver, facts.only(self.targets))

    def _lacks(self, problem: str) -> None:
        """Without them, a rule would derive the wrong facts with full confidence."""
        raise InputError(problem)

    def privacy_note(self) -> str | None:
        if not self.network.names:
            return None
        return (
            f"It holds the {counted(len(self.network.names), 'name')} that its rules mention. "
            f"{option('inductive', True)} learns rules without any."
        )


def without_labelled(facts: Facts, targets: Iterable[str]) -> Facts:
    """Facts of a labelled relation are never inputs."""
    inputs = facts.only(set(facts.schema.names) - set(targets))
    if not len(inputs):
        raise InputError(
            "All facts are of the labelled relations, so there is nothing to derive them from."
        )
    if len(inputs) < len(facts):
        log.warning(
            f"Not used as inputs: {counted(len(facts) - len(inputs), 'fact')} of the targets."
        )
    return inputs
