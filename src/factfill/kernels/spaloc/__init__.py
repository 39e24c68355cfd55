"""SpaLoc's kernels: which tuples a layer has, its arithmetic, and sampling paths."""

from ._fused import Gating, Sources
from ._paths import Search, collect_paths
from ._plan import Plan
