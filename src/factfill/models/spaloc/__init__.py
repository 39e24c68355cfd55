"""SpaLoc, and the dense Neural Logic Machine that it derives from. They differ only in layers."""

from ...settings import Settings
from .._kind import Learner, ModelKind, deferred
from . import settings


def _kind(name: str, *layers: type[Settings]) -> ModelKind:
    warm_up = deferred(__name__, "learn:warm_up")
    without_labels = Learner(
        fit=deferred(__name__, "learn:fit_ranking"),
        load=deferred(__name__, "predict:SubgraphPart"),
        settings=(*layers, settings.Optimising, settings.PathSampling, settings.Coding),
        presets=settings.presets_without_labels,
        warm_up=warm_up,
    )
    with_labels = Learner(
        fit=deferred(__name__, "learn:fit_rules"),
        load=deferred(__name__, "predict:MachinePart"),
        settings=(*layers, settings.Optimising, settings.SubgraphSampling),
        presets=settings.presets_with_labels,
        warm_up=warm_up,
    )
    return ModelKind(
        name, without_labels, with_labels, trains_in_steps=True, inductive=True, gpu=True
    )


SPALOC = _kind("spaloc", settings.SpaLocShape, settings.Sparsity)
DENSE = _kind("nlm", settings.MachineShape)
