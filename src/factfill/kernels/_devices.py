"""Which kernels a tensor can take. Any other takes the PyTorch reference."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor


def suits_numba(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def triton_for(tensor: Tensor) -> Any:
    """The module `gpu`, or None."""
    if tensor.is_cuda and tensor.dtype == torch.float32 and find_spec("triton"):
        return import_module(".gpu", __package__)
    return None
