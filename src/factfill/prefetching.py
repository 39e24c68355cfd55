"""Making the next item of a stream while the last one is in use."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context


def prefetched[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Each item but the first is made in another thread, in the caller's context. None ends it."""
    with ThreadPoolExecutor(1) as pool:
        item = next(items, None)
        while item is not None:
            following = pool.submit(copy_context().run, lambda: next(items, None))
            yield item
            item = following.result()
