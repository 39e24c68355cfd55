"""The settings of training SpaLoc, and which model honours which setting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..additive import AdditiveSettings, RescalSettings
from ..errors import InputError
from ..logic import SparsityLoss, sparsity_loss
from ..models import AnchoredShape, Grounding, MachineShape, PathSampling, SpaLocShape
from ..options import option
from ..sampling import Calibration, Sampler
from ..settings import Settings, setting
from ._team import ProcessGroup


@dataclass(frozen=True)
class Optimising(Settings):
    batch: int = setting(8, "Subgraphs in each step.", 1, 4096)
    learning_rate: float = setting(0.007, "AdamW's learning rate.", 1e-6, 1)
    weight_decay: float = setting(0.2, "AdamW's weight decay.", 0, 10)


@dataclass(frozen=True)
class SubgraphSampling(Settings):
    sampler: Sampler = setting("neighbour", "How subgraphs are drawn.")
    subgraph: int = setting(20, "Entities in each subgraph.", 2, 1000)
    tau: int = setting(None, "The most facts in a path or walk.", 1, 8)
    calibration: Calibration = setting("is", "How labels are calibrated.")
    is_power: float = setting(0.3, "Raise information sufficiency to this power.", 0, 10)


@dataclass(frozen=True)
class Sparsity(Settings):
    sparsity: SparsityLoss = setting("hoyer", "The loss on gates.")
    sparsity_weight: float = setting(0.1, "The weight of the loss on gates.", 0, 100)

    def loss(self, groundings: list[Grounding], processes: ProcessGroup) -> Tensor | float:
        if not groundings:
            return 0.0
        gates, tuples = (
            [each.gates for each in groundings],
            sum(each.computed for each in groundings),
        )
        return self.sparsity_weight * sparsity_loss(gates, tuples, self.sparsity, processes.total)


_PAPER = {
    "breadth": 3,
    "activation": "sigmoid",
    "expand": "all",
    "gates": "multiplicative",
    "epsilon": 0.05,
    "sparsity": "hoyer",
    "sparsity_weight": 0.01,
    "learning_rate": 0.005,
    "weight_decay": 0,
    "subgraph": 20,
}
_PAPER_LABELLED = {**_PAPER, "depth": 5, "width": 8, "batch": 8, "tau": 2, "is_power": 1}
_PAPER_GRAPHS = {**_PAPER, "depth": 6, "width": 64, "batch": 64, "tau": 3}
_GRAPHS = {"depth": 4, "width": 31, "batch": 128, "sparsity_weight": 0.01, "weight_decay": 0.1}


def resolve_settings(kind: str, labelled: bool, given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the user's settings, refusing any that the model would ignore, and add its presets."""
    groups: list[type[Settings]] = [AnchoredShape]
    machine = kind in ("spaloc", "nlm")
    if machine:
        groups = [Optimising, SubgraphSampling if labelled else PathSampling]
        groups += [SpaLocShape, Sparsity] if kind == "spaloc" else [MachineShape]
    if kind in ("additive", "rescal"):
        if labelled:
            raise InputError(f"--labels does not apply to --model {kind}. Use --target.")
        groups = [AdditiveSettings if kind == "additive" else RescalSettings]
    honoured = {name for group in groups for name in group.names()}
    if labelled:
        honoured -= {"rows", "links"}
    for name in given.keys() - honoured - ({"paper"} if machine else set()):
        raise InputError(
            f"{option(name)} does not apply to --model {kind} {'with' if labelled else 'without'} "
            f"--labels, which takes {', '.join(map(option, sorted(honoured)))}."
        )
    preset: Mapping[str, Any] = _GRAPHS if machine and not labelled else {}
    if given.get("paper"):
        preset = _PAPER_LABELLED if labelled else _PAPER_GRAPHS
    settings = {name: value for name, value in {**preset, **given}.items() if name in honoured}
    for group in groups:
        group.pick(settings)
    return settings
