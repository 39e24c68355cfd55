"""What a user asks of training, and what comes back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from ..evaluation import Assessment
from ..models import Blend, ClaimCalibration, GraphStatistics, Network, QueryCalibration
from ..store import Facts
from ._limits import Limits
from ._loop import TrainingResult


@dataclass(frozen=True)
class FitRequest:
    """`facts` and `start` share one schema."""

    kind: str
    facts: Facts
    relations: np.ndarray  # ids of the relations to predict, ascending
    start: Any  # a network to train further, or None
    settings: dict[str, Any]
    device: torch.device
    limits: Limits
    rng: np.random.Generator

    def targets(self, facts: Facts) -> np.ndarray:
        """The ids of the facts of the relations to predict."""
        return np.flatnonzero(np.isin(facts.relation, self.relations))


class Fitted(NamedTuple):
    network: Network | None
    odds: list[ClaimCalibration] | list[QueryCalibration]  # see `Model.odds`
    metric: str
    outcome: TrainingResult
    blend: Blend | None = None
    alone: dict[str, float] | None = None  # the metric of each part that was tried
    assessment: Assessment | None = None  # on the validation data; None if none could be held out
    census: GraphStatistics | None = None  # of the training graph; None with labels
