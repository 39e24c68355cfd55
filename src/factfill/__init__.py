"""Learn the rules behind a table of facts, and rank the facts that are missing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api import Model, fit, load
    from .facts import Facts, ReadOptions, read

__all__ = ["Facts", "InputError", "Model", "ReadOptions", "fit", "load", "read"]


def __getattr__(name: str) -> Any:
    """Import PyTorch and Polars only when a name that needs them is used."""
    if name not in __all__:
        raise AttributeError(f"module 'factfill' has no attribute {name!r}")
    package = ".facts" if name in ("Facts", "ReadOptions", "read") else ".api"
    return getattr(import_module(package, __name__), name)


def __dir__() -> list[str]:
    return __all__
