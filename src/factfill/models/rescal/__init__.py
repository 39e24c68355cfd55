"""RESCAL, the additive paper's baseline. `factfill.additive` has its solver."""

from ...additive import RescalSettings
from .._kind import Learner, ModelKind, deferred

RESCAL = ModelKind(
    "rescal",
    Learner(
        fit=deferred(__name__, "learn:fit"),
        load=deferred(__name__, "predict:RescalPart"),
        settings=(RescalSettings,),
        warm_up=deferred(__name__, "learn:warm_up"),
    ),
)
