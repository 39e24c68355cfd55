"""Sparse relations, their operators, and the gated layer that is built from them."""

from . import dense
from ._layer import LayerSettings, RelationalLayer
from ._orbits import Orbits, orderings
from ._relation import Domain, Expansion, SparseRelation, concatenate, expand, permute, reduce
from ._sparsity import SparsityLoss, sparsity_loss

__all__ = [
    "Domain",
    "Expansion",
    "LayerSettings",
    "Orbits",
    "RelationalLayer",
    "SparseRelation",
    "SparsityLoss",
    "concatenate",
    "dense",
    "expand",
    "orderings",
    "permute",
    "reduce",
    "sparsity_loss",
]
