"""The training loop, its tasks, and calibration."""

from ._checkpoint import Checkpoint, digest, discard_checkpoint
from ._completion import fit_completion
from ._derivation import fit_rules
from ._examples import Examples
from ._limits import Limits
from ._loop import Schedule, Task, TrainingResult, train
from ._recovery import RankingTask
from ._request import FitRequest, Fitted
from ._settings import resolve_settings
from ._subgraphs import SubgraphTraining
from ._team import ProcessGroup
from ._warm_up import warm_up
