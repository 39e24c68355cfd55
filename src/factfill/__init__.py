"""Learn the rules behind a table of facts, and rank the facts that are missing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api import Model, cross_validate, fit, load
    from .io._read import read
    from .io._rows import ReadOptions
    from .preparing import inspect, split
    from .store._facts import Facts

__all__ = [
    "Facts",
    "InputError",
    "Model",
    "ReadOptions",
    "cross_validate",
    "fit",
    "inspect",
    "load",
    "read",
    "split",
]
_LIGHT = {
    "Facts": ".store",
    "ReadOptions": ".io",
    "read": ".io",
    **dict.fromkeys(["inspect", "split"], ".preparing"),
}


def __getattr__(name: str) -> Any:
    """Import PyTorch and Polars only when a name that needs them is used."""
    if name not in __all__:
        raise AttributeError(f"module 'factfill' has no attribute {name!r}")
    return getattr(import_module(_LIGHT.get(name, ".api"), __name__), name)


def __dir__() -> list[str]:
    return __all__
