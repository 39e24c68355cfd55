"""A cache of arrays that threads can share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

_SLOT_CELLS = 1 << 24  # 64 MB of logits
_FEWEST_SLOTS = 16  # so that a huge graph still serves a few relations in turn


class Cache[Value]:
    """Keeps the values that were used last, up to a total `size`. A pickled one is empty."""

    def __init__(self, capacity: int, size: Callable[[Value], int] | None = None) -> None:
        self._capacity, self._size, self._used = capacity, size, 0
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, (self._capacity, self._size)

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        return self.get_many([key], lambda _: [make()])[0]

    def get_many(
        self, keys: list[Any], make: Callable[[list[Any]], Iterable[Value]]
    ) -> list[Value]:
        """`make` gives the values of those of these distinct keys that are not in the cache."""
        with self._lock:
            entries = self._entries
            if missing := [key for key in keys if key not in entries]:
                for key, value in zip(missing, make(missing), strict=True):
                    entries[key] = value, self._size(value) if self._size else 1
                    self._used += entries[key][1]
            for key in keys:
                entries.move_to_end(key)
            values = [entries[key][0] for key in keys]
            while self._used > self._capacity:
                self._used -= entries.popitem(last=False)[1][1]
        return values


def slot_cache(entities: int) -> Cache[Any]:
    """For values by slot, each of which is as long as the list of entities."""
    return Cache(max(_FEWEST_SLOTS, _SLOT_CELLS // entities))
