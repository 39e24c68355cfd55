"""The CPU kernels as differentiable PyTorch functions, and the choice of a backend for tensors."""

import sys
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ...store import Graph
from ..devices import suits_numba, suits_triton
from . import cpu, reference
from ._driver import LOSS, PULL_BACK
from .contract import Batch, Budget, Contrast, Scored, Tables, Trace
from .cpu import NO_CONTRAST, Job, room_for_losses


def backend_for(tensor: Tensor) -> ModuleType:
    """The module with the fastest kernels for this tensor's device and type."""
    if suits_triton(tensor):
        from . import gpu  # Triton is optional

        return gpu
    return sys.modules[__name__] if suits_numba(tensor) else reference


def score(graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> Scored:
    """The logits of the entities that each query reaches or lists."""
    return Scored(*_Score.apply(Job(graph, _arrays(tables), batch, budget), *tables))


def loss(graph: Graph, tables: Tables, batch: Batch, budget: Budget, contrast: Contrast) -> Tensor:
    """The mean softmax cross-entropy of the answers, computed in one pass with its gradient."""
    return _Loss.apply(Job(graph, _arrays(tables), batch, budget), contrast, *tables)


def trace(graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> Trace:
    """The messages of each query, and their effects on the logit of its answer."""
    return cpu.trace(graph, _arrays(tables), batch, budget)


class _Score(torch.autograd.Function):
    """Keeps no tape: the backward pass runs each query's forward pass again."""

    @staticmethod
    def forward(ctx: Any, job: Job, *tables: Tensor) -> tuple[Any, ...]:
        ctx.job, ctx.scored = job, job.score()
        logit, traffic = map(torch.from_numpy, (ctx.scored.logit, ctx.scored.traffic))
        return tuple(ctx.scored._replace(logit=logit, traffic=traffic))

    @staticmethod
    def backward(ctx: Any, *d_outputs: Any) -> tuple[Tensor | None, ...]:
        logit, traffic = (d.contiguous().numpy() for d in d_outputs[2:4])
        d_scored = ctx.scored._replace(logit=logit, traffic=traffic)
        return None, *map(torch.from_numpy, ctx.job.gradients(PULL_BACK, NO_CONTRAST, d_scored))


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, job: Job, contrast: Contrast, *tables: Tensor) -> Tensor:
        out = room_for_losses(len(job.batch.slot))
        ctx.gradients, ctx.queries = job.gradients(LOSS, contrast, out), len(out.logit)
        return torch.from_numpy(out.logit).mean()

    @staticmethod
    def backward(ctx: Any, *d_outputs: Any) -> tuple[Tensor | None, ...]:
        scale = d_outputs[0] / ctx.queries
        return None, None, *(torch.from_numpy(gradient) * scale for gradient in ctx.gradients)


def _arrays(tables: Tables) -> Tables:
    return Tables(*(table.detach().numpy() for table in tables))
