"""A Datalog program, learned from labels."""

from .._kind import Learner, ModelKind, deferred

PROGRAM = ModelKind(
    "program",
    with_labels=Learner(
        fit=deferred(__name__, "learn:fit"),
        load=deferred(__name__, "predict:ProgramPart"),
        warm_up=deferred(__name__, "learn:warm_up"),
    ),
    inductive=True,
)
