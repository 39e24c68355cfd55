"""Which kernels a tensor can take, and the arrays that stay on its device."""

import os
import re
import shutil
import weakref
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from ..progress import log
from ..store import Graph

_OLDEST_TRITON = 3, 4  # for `triton.knobs`
_copies: dict[tuple[int, torch.device], Graph] = {}


def suits_numba(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def suits_triton(tensor: Tensor) -> bool:
    """A tensor that suits neither Numba nor Triton takes the PyTorch reference."""
    return tensor.is_cuda and tensor.dtype == torch.float32 and _triton_works()


@cache
def _triton_works() -> bool:
    if lack := what_triton_lacks():
        log.warning(f"The GPU kernels need {lack}. Plain PyTorch is used, which is slower.")
    return not lack


def what_triton_lacks() -> str | None:
    version = import_module("triton").__version__ if find_spec("triton") else ""
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST_TRITON:
        return "Triton {}.{} or later".format(*_OLDEST_TRITON)
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        return "a C compiler, with which Triton builds its launchers"
    return None


def graph_on(graph: Graph, device: torch.device) -> Any:
    """The graph as tensors. They are copied to a device once, and kept while the graph lives."""
    key = id(graph.link_fact), device
    if key not in _copies:
        _copies[key] = Graph._make(torch.tensor(array, device=device) for array in graph)
        weakref.finalize(graph.link_fact, _copies.pop, key, None)
    return _copies[key]
