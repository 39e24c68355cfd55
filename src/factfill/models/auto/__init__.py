"""The default model. It tries the others that suit the data, and keeps those that help."""

from .._kind import Learner, ModelKind, deferred
from ..anchored.settings import AnchoredShape, AnchoredSize

AUTO = ModelKind(
    "auto",
    without_labels=Learner(
        fit=deferred(__name__, "learn:fit_ranking"),
        settings=(AnchoredShape,),
        warm_up=deferred(__name__, "learn:warm_up_ranking"),
        extends=("anchored", "pretrained"),
    ),
    with_labels=Learner(
        fit=deferred(__name__, "learn:fit_rules"),
        settings=(AnchoredSize,),
        warm_up=deferred(__name__, "learn:warm_up_rules"),
    ),
    trains_in_steps=True,
    inductive=True,
    gpu=True,
)
