"""How many threads the CPU kernels use, and keeping other libraries' threads out of their way."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from threadpoolctl import ThreadpoolController


@dataclass(eq=False)
class _Block:
    """An open `kernel_threads` block, and the threads that it gives out."""

    kernels: int
    libraries: int


_current: ContextVar[_Block | None] = ContextVar("kernel threads", default=None)

# The libraries' counts belong to the process, so blocks that overlap must not take each other's
# for the user's. The first block notes the user's counts, and they stand until the last has ended.
_lock = threading.RLock()
_open_blocks: list[_Block] = []
_users_counts: dict[str, int] = {}


@cache
def _blas_libraries(with_scipy: bool) -> dict[str, Any]:
    """The search is slow, so it is repeated only once SciPy has brought its own BLAS."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return {library.filepath: library for library in found}


def _libraries() -> dict[str, Any]:
    """Those that are loaded, PyTorch first. Each has `get_num_threads` and `set_num_threads`."""
    torch = {"torch": sys.modules["torch"]} if hasattr(sys.modules.get("torch"), "nn") else {}
    return torch | _blas_libraries("scipy.linalg.cython_blas" in sys.modules)


def _set_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Recent threadpoolctl ignores other threads' changes to OpenBLAS until this one lets go.
    if hasattr(type(library), "clear_controlling_thread"):
        library.clear_controlling_thread()


def thread_count() -> int:
    """The count given to `kernel_threads`, or else the one that PyTorch or NumPy uses."""
    if block := _current.get():
        return block.kernels
    with _lock:
        for name, library in _libraries().items():
            return _users_counts.get(name) or library.get_num_threads()
    return os.cpu_count() or 1


@contextmanager
def kernel_threads(count: int | None, *, dense: bool = False) -> Iterator[None]:
    """Give `count` threads to the kernels, or by default `thread_count`.

    PyTorch and NumPy keep one meanwhile: their idle workers spin, and would take cores from the
    kernels. For `dense` work, which is mostly matrix products, they get them all too.
    """
    count, outer = count or thread_count(), _current.get()
    block = _Block(count, count if dense else 1)
    token = _current.set(block)
    try:
        with _lock:
            _open_blocks.append(block)
            for name, library in _libraries().items():
                _users_counts.setdefault(name, library.get_num_threads())
                _set_threads(library, block.libraries)
        yield
    finally:
        _current.reset(token)
        with _lock:
            _open_blocks.remove(block)
            _restore(outer if outer in _open_blocks else None)


def _restore(outer: _Block | None) -> None:
    """OpenMP's counts, being per thread, return to `outer`; others to the latest open block."""
    latest, libraries = _open_blocks[-1] if _open_blocks else None, _libraries()
    for name in _users_counts.keys() & libraries.keys():
        per_thread = name == "torch" or getattr(libraries[name], "threading_layer", "") == "openmp"
        block = outer if per_thread else latest
        _set_threads(libraries[name], block.libraries if block else _users_counts[name])
    if not _open_blocks:
        _users_counts.clear()


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process id, because a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(workers, thread_name_prefix="factfill")


def in_parallel[Result](
    work: Callable[[int, int], Result], count: int, threads: int, shares: int | None = None
) -> list[Result]:
    """Call `work(first, last)` on equal shares of `range(count)`, by default one per thread.

    Each thread takes the next share when it is free. The shares are fixed and the results come in
    their order, so sums over them are the same on every run.
    """
    shares = max(1, min(shares or threads, count))
    if shares == 1:
        return [work(0, count)]
    todo = deque(enumerate(pairwise(count * share // shares for share in range(shares + 1))))
    results: dict[int, Result] = {}

    def drain() -> None:
        while True:
            try:
                share, span = todo.popleft()
            except IndexError:
                return
            results[share] = work(*span)

    helpers = min(threads, shares) - 1
    futures = [_pool(threads - 1, os.getpid()).submit(drain) for _ in range(helpers)]
    try:
        drain()
    finally:
        todo.clear()
        for future in futures:
            future.result()
    return [results[share] for share in range(shares)]
