"""Evidence by analogy, for facts of three or more arguments. It is only a part of `auto`."""

from .._kind import Learner, ModelKind, deferred

ANALOGIES = ModelKind("analogies", Learner(load=deferred(__name__, "predict:AnalogyPart")))
