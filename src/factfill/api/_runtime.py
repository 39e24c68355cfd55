"""Threads, device and quietness, for the length of one call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, TypedDict, get_args

from ..errors import InputError
from ..io import ReadOptions, Source
from ..kernels import kernel_threads
from ..models import check_device
from ..options import option
from ..progress import silence

Device = Literal["auto", "cpu", "cuda"]

_MOST_THREADS = 256  # more is surely a slip, and each thread takes scratch memory


class Options(TypedDict, total=False):
    threads: int | None  # by default, one for each core
    device: Device  # auto is the CPU
    quiet: bool  # no progress bars
    reading: ReadOptions | None  # how to read the files that a verb is given
    attributes: Source  # of the entities; they go with the facts, so a reasoner's verbs take none


def choose_device(kind: str, device: str) -> str:
    if device not in get_args(Device):
        raise InputError(f"{option('device')} is {device!r}; it must be auto, cpu or cuda.")
    check_device(kind, device)
    if device != "cuda":
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        raise InputError(
            f"{option('device', 'cuda')}: PyTorch finds no CUDA device here. "
            f"Use {option('device', 'cpu')}."
        )
    return device


@contextmanager
def runtime(threads: int | None, quiet: bool) -> Iterator[None]:
    if threads is not None and not 1 <= threads <= _MOST_THREADS:
        raise InputError(f"{option('threads')} is {threads}; it must be from 1 to {_MOST_THREADS}.")
    with kernel_threads(threads), silence(quiet):
        yield
