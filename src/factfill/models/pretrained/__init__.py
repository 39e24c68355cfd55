"""The pre-trained network: the anchored network, with slot codes that are computed from counts."""

from pathlib import Path

from .._kind import Learner, ModelKind, deferred

PRETRAINED_FILE = Path(__file__).with_name("weights.model")

PRETRAINED = ModelKind(
    "pretrained",
    Learner(
        fit=deferred(__name__, "learn:fit"),
        load=deferred(__name__, "predict:CountedPart"),
        warm_up=deferred(__name__, "learn:warm_up"),
        extends=("pretrained",),
    ),
    trains_in_steps=True,
    inductive=True,
    gpu=True,
)
