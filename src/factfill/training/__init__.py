"""The training loop, its tasks, and calibration."""

from ._calibration import ClaimOdds
from ._completion import Request, fit_anchored, warm_up
from ._loop import Limits, Outcome, Recipe, Task, train
from ._recovery import Recovery

__all__ = [
    "ClaimOdds",
    "Limits",
    "Outcome",
    "Recipe",
    "Recovery",
    "Request",
    "Task",
    "fit_anchored",
    "train",
    "warm_up",
]
