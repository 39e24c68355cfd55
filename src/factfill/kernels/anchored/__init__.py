"""The anchored network's kernels.

`cpu` (Numba) works on NumPy arrays, without PyTorch. For tensors, `autograd` (the same kernels),
`gpu` (Triton) and `reference` (plain PyTorch) offer `score`, `loss` and `trace` with equal results.
"""

from .contract import Batch, Budget, Contrast, Scored, Tables, Trace
