"""Threads, device and quietness, for the length of one call."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypedDict

import torch

from ..errors import InputError
from ..io import ReadOptions
from ..kernels import kernel_threads
from ..progress import silence

Device = Literal["auto", "cpu", "cuda"]

_MOST_THREADS = 256
_WIDE = 48
"""From this width, SpaLoc spends more time in matrix products than in its kernels."""


class Options(TypedDict, total=False):
    threads: int | None  # by default, as many as PyTorch uses
    device: Device  # auto is the CPU
    quiet: bool  # no progress bars
    reading: ReadOptions | None  # how to read the files that a verb is given


@contextmanager
def runtime(
    kind: str,
    settings: Mapping[str, Any],
    *,
    threads: int | None = None,
    device: Device = "auto",
    quiet: bool = False,
    reading: ReadOptions | None = None,
) -> Iterator[torch.device]:
    if threads is not None and not 1 <= threads <= _MOST_THREADS:
        raise InputError(f"--threads is {threads}; it must be from 1 to {_MOST_THREADS}.")
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"--device is {device!r}; it must be auto, cpu or cuda.")
    if device == "cuda" and kind in ("additive", "rescal"):
        raise InputError(f"--device cuda does not apply to --model {kind}, which runs on the CPU.")
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch finds no CUDA device here. Use --device cpu.")
    dense = kind == "nlm" or (kind == "spaloc" and settings.get("width", 0) >= _WIDE)
    with kernel_threads(threads, dense=dense), silence(quiet):
        yield torch.device("cuda" if device == "cuda" else "cpu")
