"""What the PyTorch modules of all models share: their weights as arrays, and time checks."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ..stopping import check_time

Module = TypeVar("Module", bound=nn.Module)


def arrays_of(module: nn.Module) -> dict[str, np.ndarray]:
    """On the CPU they share memory with the module, so they change if it is trained further."""
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def with_arrays(make: Callable[[], Module], arrays: Mapping[str, np.ndarray]) -> Module:
    """A new module with copies of these weights. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        module = make()
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return module.eval()


def check_time_backward(values: Tensor) -> None:
    """Let the backward pass be given up too, when it comes to these values."""
    if values.requires_grad:
        values.register_hook(lambda _: check_time())
