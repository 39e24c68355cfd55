"""Saving the state of a fit, so that it can be resumed after it was killed.

A fit is a fixed sequence of stages. To resume, it runs again from the start, and each training
loop picks up its saved state instead of training again.
"""

import glob
import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..errors import InputError
from ..files import check_output, checksum, replacing, under
from ..progress import log
from ..store import Facts, Labels

_KEY = "factfill-checkpoint"
_MOST_OVERHEAD = 0.03  # of the time; a checkpoint that is slow to write is written less often


class Checkpoint:
    """One safetensors file. Without a path nothing is kept, and only a `writer` changes the file.

    `identity` stands for the facts and the options, and a file with another one is not resumed.
    """

    def __init__(
        self, path: Path | None = None, identity: str = "", every: float = 0, *, writer: bool = True
    ) -> None:
        self._path, self._identity, self._every = path if writer else None, identity, every
        self._failed, self._stages = False, 0
        self._values: dict[str, Any] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self.spent = 0.0  # the seconds of learning that the file holds
        if path:
            check_output(path)
        if path and path.exists():
            self._load(path)
        self.start_clock()

    def start_clock(self) -> float:
        """Returns when the fit would have begun, had it never been stopped."""
        self._began = time.monotonic() - self.spent
        self._next = time.monotonic() + self._every
        return self._began

    @property
    def due(self) -> bool:
        return self._path is not None and time.monotonic() >= self._next

    def next_stage(self) -> str:
        """A name for the next training loop, which is the same when the fit is resumed."""
        self._stages += 1
        return f"stage {self._stages}"

    def recall[Value](self, name: str, decide: Callable[[], Value]) -> Value:
        """A decision that depends on the clock is made once. It must be JSON-serialisable."""
        if name not in self._values:
            self._values[name] = decide()
        return self._values[name]

    def get(self, stage: str) -> tuple[Any, dict[str, np.ndarray]] | None:
        if stage not in self._values:
            return None
        return self._values[stage], under(f"{stage}:", self._arrays)

    def put(self, stage: str, values: Any, arrays: Mapping[str, np.ndarray]) -> None:
        """Replace a stage's state, and write the file if that is due."""
        if self._path is None:
            return
        began, self._values[stage] = time.monotonic(), json.loads(json.dumps(values))
        for name in under(f"{stage}:", self._arrays):
            del self._arrays[f"{stage}:{name}"]
        for name, array in arrays.items():
            self._arrays[f"{stage}:{name}"] = np.array(array, order="C")
        if self.due:
            self._write(self._path, began)

    def close(self) -> None:
        """Write the file now, and no more: work that follows an interrupt is cut short."""
        if self._path is not None:
            self._write(self._path, time.monotonic())
            self._path = None

    def _write(self, path: Path, began: float) -> None:
        state = {"identity": self._identity, "spent": began - self._began, "values": self._values}
        text = json.dumps({**state, "checksum": checksum(self._arrays)})
        try:
            with replacing(path) as temporary:
                temporary.write_bytes(safetensors.numpy.save(self._arrays, {_KEY: text}))
        except (OSError, InputError) as error:
            if not self._failed:
                log.warning(f"The fit goes on, but its checkpoint could not be written: {error}")
            self._failed = True
        self._next = began + max(self._every, (time.monotonic() - began) / _MOST_OVERHEAD)

    def _load(self, path: Path) -> None:
        try:
            with safetensors.safe_open(path, "np") as file:
                state = json.loads((file.metadata() or {})[_KEY])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(
                f"{path} is in the way: it is no checkpoint, or a damaged one. Move or delete it."
            ) from error
        if state["identity"] != self._identity or state["checksum"] != checksum(arrays):
            log.warning(f"{path} is from other facts or options, so this fit starts afresh.")
            return
        self._values, self._arrays, self.spent = state["values"], arrays, state["spent"]
        log.info(f"Resuming from {path}, after {self.spent:.0f} s of learning.")


def discard_checkpoint(path: Path) -> None:
    """Remove it, and any half-written one that a killed fit left."""
    for file in (path, *path.parent.glob(f".{'[0-9a-f]' * 12}.{glob.escape(path.name[-100:])}")):
        with suppress(OSError):  # the model is saved, and a stale checkpoint does no harm
            file.unlink()


def digest(value: Any) -> str:
    """A hash of everything that decides a fit."""
    if isinstance(value, Facts):
        value = [value.schema, len(value.entities), value.relation, value.arguments] + [
            (name, x.owners(value.entities), x.value.to_numpy())
            for name, x in value.attributes.items()
            if x.is_ordered  # the other attributes are among the facts by now
        ]
    elif isinstance(value, Labels):
        value = [value.true, value.false, sorted(value.partial)]
    if isinstance(value, list | tuple):
        value = list(map(digest, value))
    content = value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
    return hashlib.sha256(content).hexdigest()
