"""What all learners share: the training loop, budgets, checkpoints, blending and calibration."""

from ._budget import FitBudget
from ._calibration import CalibrationData, fit_claim_calibration
from ._checkpoint import Checkpoint, digest, discard_checkpoint
from ._distances import MOST_DEPTH, MOST_LINKS, SAMPLE_SIZE, distance, label_distance
from ._examples import Examples
from ._finishing import (
    FINISHING_SHARE,
    PartFit,
    blend_and_calibrate,
    fit_dense_part,
    plan_finishing,
    seconds_for,
)
from ._loop import Schedule, train
from ._processes import ALONE, ProcessGroup
from ._request import FitRequest, Fitted, TrainingResult
from ._trials import Final, Trained, Trainer, fit_best_of
from ._validation_split import ValidationSplit
from ._warm_up import one_fact, warm_up_for
