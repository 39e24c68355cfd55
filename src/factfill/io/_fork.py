"""A forked process inherits Polars' thread pools without their threads, and would wait forever."""

import os
from functools import cache
from threading import Thread

import polars as pl

from ..errors import InputError

_IMPORTING_PROCESS = os.getpid()
_PROBE_SECONDS = 5  # the probe takes milliseconds; the margin keeps a busy machine from failing it


def check_not_forked() -> None:
    if (process := os.getpid()) != _IMPORTING_PROCESS and _polars_hangs(process):
        raise InputError(
            "This process was forked from one that had used Polars, so Polars would hang in it. "
            'Use the "spawn" start method: multiprocessing.get_context("spawn").'
        )


@cache
def _polars_hangs(process: int) -> bool:
    """Polars cannot say whether its threads were started, so try it on a thread of our own."""
    probe = Thread(target=lambda: pl.select(pl.Series([2, 1]).sort()).unique(), daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    return probe.is_alive()
