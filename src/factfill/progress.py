"""Notes and progress bars. Both go to standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

log = logging.getLogger("factfill")

_quiet = ContextVar("quiet", default=False)


@contextmanager
def silence(quiet: bool = True) -> Iterator[None]:
    """Show no progress bars inside this block."""
    token = _quiet.set(quiet or _quiet.get())
    try:
        yield
    finally:
        _quiet.reset(token)


class _Lines(tqdm):
    """For logs and notebooks: a new line at each update, with nothing to wipe afterwards."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None:
            print(self, file=sys.stderr, flush=True)
        return False


def progress(label: str, total: float) -> tqdm:
    """A bar with the time left. It appears only once the work has taken a second."""
    terminal = sys.stderr.isatty()
    return (tqdm if terminal else _Lines)(
        desc=label,
        total=total,
        delay=1,
        miniters=0,
        mininterval=0.2 if terminal else 5,
        leave=False,
        disable=_quiet.get(),
        smoothing=0,
        bar_format="{desc} {percentage:3.0f}%|{bar:16}| {elapsed}, {remaining} left{postfix}",
    )


def counted(count: int, noun: str) -> str:
    """`1 fact`, `1,200 facts`"""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"
