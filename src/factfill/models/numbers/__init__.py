"""Evidence from the numbers and dates of entities. It is only a part of `auto`."""

from .._kind import Learner, ModelKind, deferred

NUMBERS = ModelKind("numbers", Learner(load=deferred(__name__, "predict:NumberPart")))
