"""How many threads the CPU kernels use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_chosen: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The count given to `kernel_threads`, or else PyTorch's."""
    return _chosen.get() or torch.get_num_threads()


@contextmanager
def kernel_threads(count: int | None, *, dense: bool = False) -> Iterator[None]:
    """Give `count` threads (by default, as many as PyTorch has) to the kernels.

    PyTorch and NumPy keep one meanwhile: their idle workers spin, and would take cores from the
    kernels. For `dense` work, which is mostly matrix products, they get them all too.
    """
    token = _chosen.set(count or thread_count())
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count() if dense else 1)
    try:
        with _libraries().limit(limits=torch.get_num_threads(), user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)
        _chosen.reset(token)
