"""The processes that `torchrun` starts for one fit.

Each draws the same batches from the same seed and works on its share of each, so together they
follow one process up to rounding.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, distributed

from ..errors import InputError


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @staticmethod
    def launched() -> "ProcessGroup":
        if distributed.is_available() and distributed.is_initialized():
            return ProcessGroup(distributed.get_rank(), distributed.get_world_size())
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return ProcessGroup()
        return ProcessGroup(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    @contextmanager
    def connected(self, device: str) -> Iterator[None]:
        if self.size == 1 or distributed.is_initialized():
            yield
            return
        if device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo")
        try:
            yield
        finally:
            distributed.destroy_process_group()

    def share(self, count: int) -> slice:
        """This process's part of a batch."""
        if count < self.size:
            raise InputError(f"A batch of {count} cannot be shared by {self.size} processes.")
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def total(self, part: Tensor) -> Tensor:
        """The sum over all processes. Its gradient flows to this one's part."""
        if self.size == 1:
            return part
        whole = part.detach().clone()
        distributed.all_reduce(whole)
        return whole + (part - part.detach())

    def joined(self, part: np.ndarray) -> np.ndarray:
        """An array for the whole batch, from those for its shares."""
        parts = [part] * self.size
        if self.size > 1:
            distributed.all_gather_object(parts, part)
        return np.concatenate(parts)

    def add_gradients(self, weights: list[Tensor]) -> None:
        """A weight is left without a gradient only if no process has one for it."""
        if self.size == 1:
            return
        used = weights[0].new_tensor([weight.grad is not None for weight in weights])
        pieces = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights] + [used]
        flat = self.total(torch.cat([piece.flatten() for piece in pieces]))
        *totals, used = flat.split([piece.numel() for piece in pieces])
        for weight, total, anywhere in zip(weights, totals, used.tolist(), strict=True):
            weight.grad = total.view_as(weight) if anywhere else None

    def agree[Value](self, value: Value) -> Value:
        """The first process's value. Clocks differ, so every timed decision goes through here."""
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]


ALONE = ProcessGroup()
