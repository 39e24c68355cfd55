"""What the PyTorch modules of all models share: their weights as arrays, and time checks."""

import threading
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ..stopping import check_time

_building = threading.Lock()  # PyTorch's generator is global, so threads must take turns with it


def arrays_of(module: nn.Module) -> dict[str, np.ndarray]:
    """Copies of its weights, which stay as they are if it is trained further."""
    state = module.state_dict()
    return {name: state[name].to("cpu", copy=True).numpy() for name in state}


def with_arrays[Module: nn.Module](
    make: Callable[[], Module], arrays: Mapping[str, np.ndarray]
) -> Module:
    """A new module with copies of these weights. The caller's random state is left as it was."""
    with _building, torch.random.fork_rng(devices=[]):
        module = make()
    module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    return module.eval()


def check_time_backward(values: Tensor) -> None:
    """Check the time limit during the backward pass too, when it comes to these values."""
    if values.requires_grad:
        values.register_hook(lambda _: check_time())
