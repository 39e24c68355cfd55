"""The settings of training SpaLoc, and which model honours which setting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..additive import AdditiveSettings, RescalSettings
from ..errors import InputError
from ..logic import SparsityLoss, sparsity_loss
from ..models import AnchoredShape, Grounding, MachineShape, PathSampling, SpaLocShape
from ..sampling import Calibration, Sampler
from ..settings import Checked, flag, within
from ._team import Team


@dataclass(frozen=True)
class Optimising(Checked):
    batch: int = within(8, 1, 4096)
    learning_rate: float = within(0.007, 1e-6, 1)
    weight_decay: float = within(0.2, 0, 10)


@dataclass(frozen=True)
class SubgraphSampling(Checked):
    sampler: Sampler = "neighbour"
    subgraph: int = within(20, 2, 1000)
    tau: int = within(None, 1, 8)
    calibration: Calibration = "is"
    is_power: float = within(0.3, 0, 10)


@dataclass(frozen=True)
class Sparsity(Checked):
    sparsity: SparsityLoss = "hoyer"
    sparsity_weight: float = within(0.1, 0, 100)

    def loss(self, groundings: list[Grounding], team: Team) -> Tensor | float:
        if not groundings:
            return 0.0
        gates, tuples = (
            [each.gates for each in groundings],
            sum(each.computed for each in groundings),
        )
        return self.sparsity_weight * sparsity_loss(gates, tuples, self.sparsity, team.total)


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
    groups: list[type[Checked]] = [AnchoredShape]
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
            f"{flag(name)} does not apply to --model {kind} {'with' if labelled else 'without'} "
            f"--labels, which takes {', '.join(map(flag, sorted(honoured)))}."
        )
    preset: Mapping[str, Any] = _GRAPHS if machine and not labelled else {}
    if given.get("paper"):
        preset = _PAPER_LABELLED if labelled else _PAPER_GRAPHS
    settings = {name: value for name, value in {**preset, **given}.items() if name in honoured}
    for group in groups:
        group.pick(settings)
    return settings
