"""Losses that close gates (SpaLoc, section 2.3 and appendix C)."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .choices import SparsityLoss


def sparsity_loss(
    gates: Sequence[Tensor],
    tuples: int,
    kind: SparsityLoss = "hoyer",
    total: Callable[[Tensor], Tensor] = lambda sums: sums,
) -> Tensor:
    """A measure of each tensor of gates, summed, and divided by the number of tuples.

    Hoyer-Square is (sum g)^2 / sum g^2, which runs from 1 to the number of gates. Where several
    processes share a batch, `total` adds a tensor up over them.
    """
    sums = [term for gate in gates for term in (gate.sum(), gate.square().sum())]
    whole = total(torch.stack([*sums, sums[0].new_tensor(tuples)]))
    plain, squares = whole[:-1:2], whole[1::2]
    measures = {"l1": plain, "l2": squares, "hoyer": plain.square() / (squares + 1e-12)}
    return measures[kind].sum() / whole[-1].clamp(min=1)
