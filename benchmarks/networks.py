"""Training and asking a network directly, for the benchmarks that time its inner loops."""

from contextlib import nullcontext
from typing import Any
from unittest import mock

import numpy as np
from torch import nn

from factfill import Facts
from factfill.inference import Ranker
from factfill.kernels.anchored import autograd, reference
from factfill.models import AnchoredNetwork
from factfill.training import FitBudget, FitRequest, Schedule, train


def train_steps(network: nn.Module, task: Any, facts: Facts, steps: int, rate: float) -> None:
    """Exactly so many steps of the loop that `fit` runs, without its validation."""
    task.validate = lambda network: 0.0
    relations, budget = np.arange(len(facts.schema.names)), FitBudget(steps=steps)
    request = FitRequest("", facts, relations, {}, task.rng, budget=budget)
    train(network, task, Schedule(steps, steps, learning_rate=rate), request)


def ranker_of(network: AnchoredNetwork, facts: Facts) -> Ranker:
    """On the network's device and with its backend, neither of which its part remembers."""
    device, kernels = str(network.mix.device), nullcontext[Any]()
    if network.backend == "reference":
        device = "cpu:0" if device == "cpu" else device  # "cpu" would mean NumPy, and no tensors
        kernels = mock.patch.object(autograd, "backend_for", return_value=reference)
    with kernels:
        return network.part().bind(facts, device)
