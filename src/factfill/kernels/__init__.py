"""Hot loops, array in and array out.

`cpu` (Numba), `gpu` (Triton) and `reference` (PyTorch, any device) each offer `score`, `loss` and
`trace`, with the same signatures and the same results.
"""

from ._compile import in_parallel
from ._devices import suits_numba, triton_for
from ._paths import collect_paths
from ._two_hops import count_two_hops
from .contract import Batch, Budget, Contrast, Scored, Tables, Trace
from .threads import kernel_threads, thread_count

__all__ = [
    "Batch",
    "Budget",
    "Contrast",
    "Scored",
    "Tables",
    "Trace",
    "collect_paths",
    "count_two_hops",
    "in_parallel",
    "kernel_threads",
    "suits_numba",
    "thread_count",
    "triton_for",
]
