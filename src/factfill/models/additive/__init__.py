"""The logistic additive model, for every target. `factfill.additive` fits one relation."""

from ...additive import AdditiveSettings
from .._kind import Learner, ModelKind, deferred

ADDITIVE = ModelKind(
    "additive",
    Learner(
        fit=deferred(__name__, "learn:fit"),
        load=deferred(__name__, "predict:AdditivePart"),
        settings=(AdditiveSettings,),
        warm_up=deferred(__name__, "learn:warm_up"),
    ),
)
