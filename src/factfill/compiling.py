"""How Numba kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from .progress import log

Array = Any  # a tensor or a NumPy array, depending on the backend


# Kernels allocate nothing, so they can do without Numba's reference counts, which are atomic
# and make threads that share an array wait for each other.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

# Every helper is inlined. Otherwise a process that has just compiled calls other copies of them
# than one that loads the cache, and the two round differently.
inline: Callable[..., Any] = numba.njit(**_INTERNAL, forceinline=True)


@cache
def _checksum() -> int:
    here = Path(__file__).parent
    sources = [Path(__file__), *sorted(here.glob("kernels/**/*.py"))]
    sources += [here / "store/_index.py", here / "store/_bisection.py"]
    return zlib.crc32(b"".join(map(Path.read_bytes, sources)))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first call, and cache the code on disk if there is a place to write to."""
    # Numba notices edits to a kernel's own file only. It names cache files after the function, so
    # with a checksum of the helpers in that name, no upgrade can leave stale code behind.
    function.__qualname__ += f"_{_checksum():08x}"
    try:
        dispatcher = numba.njit(**_OPTIONS, cache=True)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)
    with suppress(AttributeError):
        disk = dispatcher._cache
        disk.load_overload = partial(_load_quickly, disk._load_overload, disk.load_overload)
    return dispatcher


def _load_quickly(read: Callable[..., Any], load: Callable[..., Any], *arguments: Any) -> Any:
    """Read a cached kernel without first setting up the compiler, as Numba's own `load` does.

    The set-up imports SciPy and starts Numba's allocator, and kernels use neither. `read` is
    private to Numba, so if it fails in any way, `load` takes over.
    """
    with suppress(Exception):
        return read(*arguments)
    return load(*arguments)


class _Announcer(event.Listener):
    """Says so when the one slow kernel is compiled. Loading it from the cache raises no event."""

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if (
            function.__module__ == f"{__package__}.kernels.anchored._driver"
            and function.__name__ == "run"
        ):
            log.info("Compiling the kernels. This is done once, and takes about 20 seconds.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
