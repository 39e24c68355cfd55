"""What a killed fit needs to go on where it was.

A fit is a fixed sequence of stages. To resume, it runs again from the start, and each training
loop picks up its saved state instead of working for it.
"""

import glob
import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.torch
from torch import Tensor

from ..errors import InputError
from ..files import check_output, checksum, replacing, under
from ..progress import log
from ..store import Facts, Labels

Value = TypeVar("Value")

_KEY = "factfill-checkpoint"
_MOST_OVERHEAD = 0.03


class Checkpoint:
    """One safetensors file. Without a path nothing is kept, and only a `writer` changes the file.

    `identity` stands for the facts and the options, and a file with another one is not resumed.
    """

    def __init__(
        self, path: Path | None = None, identity: str = "", every: float = 0, *, writer: bool = True
    ) -> None:
        self._path, self._identity, self._every = path if writer else None, identity, every
        self._failed = False
        self._values: dict[str, Any] = {}
        self._tensors: dict[str, Tensor] = {}
        self.spent = 0.0  # the seconds of learning that the file holds
        if path:
            check_output(path)
        if path and path.exists():
            self._load(path)
        self.start_clock()

    def start_clock(self) -> None:
        self._began = time.monotonic() - self.spent
        self._next = time.monotonic() + self._every

    @property
    def due(self) -> bool:
        return self._path is not None and time.monotonic() >= self._next

    def recall(self, name: str, decide: Callable[[], Value]) -> Value:
        """A decision that hangs on the clock is made once. It must be fit for JSON."""
        if name not in self._values:
            self._values[name] = decide()
        return self._values[name]

    def get(self, stage: str) -> tuple[Any, dict[str, Tensor]] | None:
        if stage not in self._values:
            return None
        return self._values[stage], under(f"{stage}:", self._tensors)

    def put(self, stage: str, values: Any, tensors: dict[str, Tensor]) -> None:
        """Replace a stage's state, and write the file if that is due."""
        if self._path is None:
            return
        began, self._values[stage] = time.monotonic(), json.loads(json.dumps(values))
        self._tensors = {k: x for k, x in self._tensors.items() if not k.startswith(f"{stage}:")}
        self._tensors |= {
            f"{stage}:{k}": x.detach().cpu().clone().contiguous() for k, x in tensors.items()
        }
        if self.due:
            self._write(self._path, began)

    def close(self) -> None:
        """Write the file now, and no more: work that follows an interrupt is cut short."""
        if self._path is not None:
            self._write(self._path, time.monotonic())
            self._path = None

    def _write(self, path: Path, began: float) -> None:
        state = {"identity": self._identity, "spent": began - self._began, "values": self._values}
        text = json.dumps({**state, "checksum": _checksum(self._tensors)})
        try:
            with replacing(path) as temporary:
                temporary.write_bytes(safetensors.torch.save(self._tensors, {_KEY: text}))
        except (OSError, InputError) as error:
            if not self._failed:
                log.warning(f"The fit goes on, but its checkpoint could not be written: {error}")
            self._failed = True
        self._next = began + max(self._every, (time.monotonic() - began) / _MOST_OVERHEAD)

    def _load(self, path: Path) -> None:
        try:
            with safetensors.safe_open(path, "pt") as file:
                state = json.loads((file.metadata() or {})[_KEY])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(
                f"{path} is in the way: it is no checkpoint, or a damaged one. Move or delete it."
            ) from error
        if state["identity"] != self._identity or state["checksum"] != _checksum(tensors):
            log.warning(f"{path} is from other facts or options, so this fit starts afresh.")
            return
        self._values, self._tensors, self.spent = state["values"], tensors, state["spent"]
        log.info(f"Resuming from {path}, after {self.spent:.0f} s of learning.")


def discard_checkpoint(path: Path) -> None:
    """Remove it, and any half-written one that a killed fit left."""
    for each in (path, *path.parent.glob(f".{'[0-9a-f]' * 12}.{glob.escape(path.name[-100:])}")):
        with suppress(OSError):  # the model is saved, and a stale checkpoint does no harm
            each.unlink()


def _checksum(tensors: dict[str, Tensor]) -> int:
    return checksum({name: tensor.numpy() for name, tensor in tensors.items()})


def digest(value: Any) -> str:
    """A hash of everything that decides a fit."""
    if isinstance(value, Facts):
        value = [value.schema, len(value.entities), value.relation, value.arguments]
    elif isinstance(value, Labels):
        value = [value.true, value.false, sorted(value.partial)]
    if isinstance(value, list | tuple):
        value = list(map(digest, value))
    elif isinstance(value, Tensor):
        value = value.cpu().numpy()
    content = value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
    return hashlib.sha256(content).hexdigest()
