"""What `evaluate` is given, and what it returns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..store import Claims, Facts, Labels

WORST = 15  # mistakes in a report: as many as fit on one screen


class EvaluationResult(NamedTuple):
    fields: dict[str, Any]  # what `Reasoner.evaluate` returns
    errors: Sequence[dict[str, Any]] = ()  # descriptions of the surest mistakes
    mistaken: Claims | None = None  # those mistakes


class EvaluationInput(NamedTuple):
    """The arguments of `Reasoner.evaluate`, once they are read."""

    labels: Labels
    known: Facts | None
    allowed: np.ndarray | None  # a mask of the candidates
    protocol: str | None
    seed: int
