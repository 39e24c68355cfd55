"""The anchored network: reasoning outward from a query's known arguments."""

from .._kind import Learner, ModelKind, deferred
from .settings import AnchoredShape, AnchoredSize

_warm_up = deferred(__name__, "learn:warm_up")

ANCHORED = ModelKind(
    "anchored",
    without_labels=Learner(
        fit=deferred(__name__, "learn:fit_ranking"),
        load=deferred(__name__, "predict:AnchoredPart"),
        settings=(AnchoredShape,),
        warm_up=_warm_up,
        extends=("anchored",),
    ),
    with_labels=Learner(
        fit=deferred(__name__, "learn:fit_rules"),
        load=deferred(__name__, "predict_rules:AnchoredRulePart"),
        settings=(AnchoredSize,),
        warm_up=_warm_up,
    ),
    trains_in_steps=True,
    inductive=True,
    gpu=True,
)
