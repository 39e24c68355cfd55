"""Hot loops, array in and array out.

`cpu` (Numba) and `reference` (PyTorch, any device) each offer `score` and `loss` with the same
signatures and the same results.
"""

from ._paths import collect_paths
from .contract import Batch, Budget, Contrast, Scored, Tables
from .threads import kernel_threads

__all__ = ["Batch", "Budget", "Contrast", "Scored", "Tables", "collect_paths", "kernel_threads"]
