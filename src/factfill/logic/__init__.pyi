from . import dense as dense
from ._layer import LayerSettings as LayerSettings, RelationalLayer as RelationalLayer
from ._orbits import Orbits as Orbits, orderings as orderings
from ._relation import (
    Domain as Domain,
    SparseRelation as SparseRelation,
    concatenate as concatenate,
    expand as expand,
    permute as permute,
    reduce as reduce,
)
from ._sparsity import sparsity_loss as sparsity_loss
from .choices import Expansion as Expansion, SparsityLoss as SparsityLoss
