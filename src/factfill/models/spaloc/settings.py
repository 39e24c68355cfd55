"""The settings of SpaLoc and the NLM.

The defaults are for short fits on a CPU. `paper` replaces them with those of the SpaLoc paper's
Appendix A. Widths are one short of a power of two, as each tuple also has a gate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ...logic import Expansion, SparsityLoss
from ...sampling import Calibration, Sampler
from ...settings import Settings, setting

MAX_BREADTH = 4  # a layer's work grows with the factorial of the arity


@dataclass(frozen=True)
class MachineShape(Settings):
    depth: int = setting(5, "Layers.", 1, 16)
    breadth: int = setting(3, "The highest arity inside the network.", 1, MAX_BREADTH)
    width: int = setting(15, "Numbers in each hidden state.", 1, 256)
    activation: Literal["tanh", "sigmoid"] = setting("tanh", "The activation of each layer.")


@dataclass(frozen=True)
class SpaLocShape(MachineShape):
    expand: Expansion = setting("linked", "Which tuples EXPAND adds.")
    gates: Literal["fading", "multiplicative"] = setting("fading", "How gates act on rows.")
    epsilon: float = setting(0.05, "Prune tuples whose gate is this low.", 0, 0.5)


@dataclass(frozen=True)
class PathSampling(Settings):
    subgraph: int = setting(10, "Entities in each subgraph.", 2, 1000)
    tau: int = setting(3, "The most facts in a path or walk.", 1, 8)


@dataclass(frozen=True)
class Coding(Settings):
    codes: Literal["named", "counted"] = setting("named", "How relations are shown.")


@dataclass(frozen=True)
class Optimising(Settings):
    paper: bool = setting(False, "Start from the SpaLoc paper's settings.")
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


_PAPER = {
    "breadth": 3,
    "activation": "sigmoid",
    "expand": "all",
    "gates": "multiplicative",
    "epsilon": 0.05,
    "sparsity": "hoyer",
    "sparsity_weight": 0.01,
    "learning_rate": 0.005,
    "weight_decay": 0.0,
    "subgraph": 20,
}
_PAPER_LABELLED = {**_PAPER, "depth": 5, "width": 8, "batch": 8, "tau": 2, "is_power": 1.0}
_PAPER_UNLABELLED = {**_PAPER, "depth": 6, "width": 64, "batch": 64, "tau": 3}
# Without labels, and without `paper`: smaller than the paper's network, to train on a CPU.
_UNLABELLED = {
    "codes": "counted",
    "depth": 4,
    "width": 31,
    "batch": 128,
    "sparsity_weight": 0.01,
    "weight_decay": 0.1,
}


def presets_with_labels(given: Mapping[str, Any]) -> Mapping[str, Any]:
    return _PAPER_LABELLED if given.get("paper") else {}


def presets_without_labels(given: Mapping[str, Any]) -> Mapping[str, Any]:
    return _PAPER_UNLABELLED if given.get("paper") else _UNLABELLED
