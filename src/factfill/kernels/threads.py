"""How many threads the CPU kernels use, and keeping other libraries' threads out of their way."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_kernel_count: ContextVar[int | None] = ContextVar("kernel threads", default=None)
_library_count: ContextVar[int | None] = ContextVar("library threads", default=None)

# The libraries' counts are shared by the process, so calls that overlap must not take each other's
# for the user's. The first call notes the user's counts, and they stand until the last has ended.
_lock = threading.Lock()
_users_counts: dict[Any, int] = {}
_open_blocks = 0


@cache
def _blas_libraries(with_scipy: bool) -> list[Any]:
    """The search is slow, so it is repeated only once SciPy has brought its own BLAS."""
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _libraries() -> list[Any]:
    """Those that are loaded, PyTorch first. Each has `get_num_threads` and `set_num_threads`."""
    torch = [sys.modules["torch"]] if hasattr(sys.modules.get("torch"), "nn") else []
    return torch + _blas_libraries("scipy.linalg" in sys.modules)


def thread_count() -> int:
    """The count given to `kernel_threads`, or else the one that PyTorch or NumPy uses."""
    if count := _kernel_count.get():
        return count
    counts = (_users_counts.get(library) or library.get_num_threads() for library in _libraries())
    return next(counts, os.cpu_count() or 1)


@contextmanager
def kernel_threads(count: int | None, *, dense: bool = False) -> Iterator[None]:
    """Give `count` threads to the kernels, or by default `thread_count`.

    PyTorch and NumPy keep one meanwhile: their idle workers spin, and would take cores from the
    kernels. For `dense` work, which is mostly matrix products, they get them all too.
    """
    global _open_blocks
    with _lock:
        count, libraries, outer = count or thread_count(), _libraries(), _library_count.get()
        for library in libraries:
            _users_counts.setdefault(library, library.get_num_threads())
            library.set_num_threads(count if dense else 1)
        _open_blocks += 1
    tokens = _kernel_count.set(count), _library_count.set(count if dense else 1)
    try:
        yield
    finally:
        _kernel_count.reset(tokens[0])
        _library_count.reset(tokens[1])
        with _lock:
            for library in libraries:
                library.set_num_threads(outer or _users_counts[library])
            _open_blocks -= 1
            if not _open_blocks:
                _users_counts.clear()
