"""The training loop, its tasks, and calibration."""

from ._checkpoint import Checkpoint, digest, discard_checkpoint
from ._completion import fit_completion
from ._derivation import fit_rules
from ._examples import Examples
from ._limits import Limits
from ._loop import Outcome, Recipe, Task, train
from ._recovery import Recovery
from ._request import Fitted, Request
from ._settings import resolve_settings
from ._subgraphs import SubgraphTraining
from ._team import Team
from ._warm_up import warm_up

__all__ = [
    "Checkpoint",
    "Examples",
    "Fitted",
    "Limits",
    "Outcome",
    "Recipe",
    "Recovery",
    "Request",
    "SubgraphTraining",
    "Task",
    "Team",
    "digest",
    "discard_checkpoint",
    "fit_completion",
    "fit_rules",
    "resolve_settings",
    "train",
    "warm_up",
]
