"""Losses that close gates (SpaLoc, section 2.3 and appendix C)."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

SparsityLoss = Literal["hoyer", "l1", "l2"]


def sparsity_loss(gates: Sequence[Tensor], tuples: int, kind: SparsityLoss = "hoyer") -> Tensor:
    """A measure of each tensor of gates, summed, and divided by the number of tuples.

    Hoyer-Square is (sum g)^2 / sum g^2, which runs from 1 to the number of gates.
    """

    def measure(gate: Tensor) -> Tensor:
        if kind == "l1":
            return gate.sum()
        squares = gate.square().sum()
        return squares if kind == "l2" else gate.sum().square() / (squares + 1e-12)

    return torch.stack([measure(gate) for gate in gates]).sum() / max(tuples, 1)
