"""Compiling kernels, or loading them from their cache, before the clock of a fit starts."""

from collections.abc import Callable

import numpy as np
import polars as pl
import torch

from ..evaluation import entity_kinds
from ..kernels import find_rows, number_rows
from ..progress import silence
from ..store import Facts, Schema
from ._request import FitRequest


def one_fact() -> Facts:
    """The graph that kernels are warmed up on."""
    ids = np.arange(2, dtype=np.int32)
    return Facts(Schema(("r",), (2,)), pl.Series(["a", "b"]), ids[:1], ids)


def warm_up_for(request: FitRequest, warm_up: Callable[[FitRequest], None] | None) -> None:
    """What every fit needs, and then the learner's own `warm_up`."""
    rows = one_fact().claims().arguments
    entity_kinds(one_fact())
    find_rows(number_rows(rows)[0], rows)
    if warm_up:
        with torch.random.fork_rng(devices=[]), silence():
            warm_up(request)
