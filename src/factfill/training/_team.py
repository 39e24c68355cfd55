"""The processes that `torchrun` starts for one fit.

Each draws the same batches from the same seed and works on its share of each, so together they
follow one process up to rounding.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed

Value = TypeVar("Value")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @staticmethod
    def launched() -> "Team":
        if distributed.is_available() and distributed.is_initialized():
            return Team(distributed.get_rank(), distributed.get_world_size())
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return Team()
        return Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))

    @contextmanager
    def connected(self, device: torch.device) -> Iterator[None]:
        if self.size == 1 or distributed.is_initialized():
            yield
            return
        if device.type == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        try:
            yield
        finally:
            distributed.destroy_process_group()

    def share(self, count: int) -> slice:
        """This process's part of a batch."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def add_gradients(self, weights: list[Tensor]) -> None:
        if self.size > 1:
            gradients = [each.grad for each in weights if each.grad is not None]
            flat = torch.cat([each.flatten() for each in gradients])
            distributed.all_reduce(flat)
            for each, total in zip(
                gradients, flat.split([x.numel() for x in gradients]), strict=True
            ):
                each.copy_(total.view_as(each))

    def agree(self, value: Value) -> Value:
        """The first process's value. Clocks differ, so whatever hangs on one goes through here."""
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]
