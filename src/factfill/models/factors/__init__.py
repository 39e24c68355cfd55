"""Complex-valued entity factors, for facts of any arity. They are only a part of `auto`."""

from .._kind import Learner, ModelKind, deferred

FACTORS = ModelKind("factors", Learner(load=deferred(__name__, "predict:FactorPart")))
