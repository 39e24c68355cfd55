"""Which kernels a tensor can take, and the arrays that stay on its device."""

import os
import re
import shutil
import weakref
from collections.abc import Callable, Hashable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..progress import log
from ..store import Graph

_OLDEST_TRITON = 3, 4
_kept: dict[tuple[int, Hashable], Any] = {}


def suits_numba(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def triton_for(tensor: Tensor) -> Any:
    """The module `gpu`, or None. A tensor that suits neither takes the PyTorch reference."""
    return _triton_kernels() if tensor.is_cuda and tensor.dtype == torch.float32 else None


@cache
def _triton_kernels() -> Any:
    if lack := what_triton_lacks():
        log.warning(f"The GPU kernels need {lack}. Plain PyTorch is used, which is slower.")
        return None
    return import_module(".anchored.gpu", __package__)


def what_triton_lacks() -> str | None:
    version = import_module("triton").__version__ if find_spec("triton") else ""
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST_TRITON:
        return "Triton {}.{} or later".format(*_OLDEST_TRITON)
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        return "a C compiler, with which Triton builds its launchers"
    return None


def resident(array: np.ndarray, name: Hashable, make: Callable[[np.ndarray], Any]) -> Any:
    """`make(array)`, computed once and kept under `name` while the array lives."""
    key = id(array), name
    if key not in _kept:
        _kept[key] = make(array)
        weakref.finalize(array, _kept.pop, key, None)
    return _kept[key]


def graph_on(graph: Graph, device: torch.device) -> Any:
    """The graph as tensors."""
    return resident(
        graph.link_fact,
        ("graph", device),
        lambda _: Graph._make(torch.tensor(array, device=device) for array in graph),
    )
