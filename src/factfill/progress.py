"""Notes and progress bars. Both go to standard error."""

import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

log = logging.getLogger("factfill")

_quiet = ContextVar("quiet", default=False)
_muted = ContextVar("muted", default=False)
log.addFilter(lambda record: not _muted.get())


@contextmanager
def silence(quiet: bool = True) -> Iterator[None]:
    """Show no progress bars inside this block."""
    token = _quiet.set(quiet or _quiet.get())
    try:
        yield
    finally:
        _quiet.reset(token)


@contextmanager
def muted() -> Iterator[None]:
    """Log nothing inside this block, which is for a trial of what will be done again."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


class Progress(AbstractContextManager["Progress"]):
    """A bar with the time left. It appears, and tqdm is imported, after a second of work."""

    def __init__(self, label: str, total: float) -> None:
        self.done, self.note = 0.0, ""
        self._label, self._total = label, total
        self._bar: Any = None
        self._began = math.inf if _quiet.get() else time.time()

    def update(self, step: float = 1) -> None:
        self.done += step
        if self._bar is None and time.time() > self._began + 1:
            self._bar = _bar(self._label, self._total, self._began)
        if self._bar is not None:
            self._bar.set_postfix_str(self.note, refresh=False)
            self._bar.update(self.done - self._bar.n)

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _bar(label: str, total: float, began: float) -> Any:
    from tqdm import tqdm

    class Lines(tqdm):
        """For logs and notebooks: a new line at each update, with nothing to wipe afterwards."""

        def display(self, msg: str | None = None, pos: int | None = None) -> bool:
            if msg is None:
                print(self, file=sys.stderr, flush=True)
            return False

    terminal = sys.stderr.isatty()
    bar = (tqdm if terminal else Lines)(
        desc=label,
        total=total,
        delay=1,
        miniters=0,
        mininterval=0.2 if terminal else 5,
        leave=False,
        smoothing=0,
        bar_format="{desc} {percentage:3.0f}%|{bar:16}| {elapsed}, {remaining} left{postfix}",
    )
    bar.start_t = bar.last_print_t = began
    return bar


def counted(count: int, noun: str) -> str:
    """`1 fact`, `1,200 facts`"""
    plural = noun[:-1] + "ies" if noun.endswith("y") and not noun.endswith("key") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"
