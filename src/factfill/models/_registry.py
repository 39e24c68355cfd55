"""The kinds of model: the built-in ones, and those that other packages add."""

from functools import cache

from ..errors import InputError
from ..options import option
from ._kind import ModelKind
from .additive import ADDITIVE
from .analogies import ANALOGIES
from .anchored import ANCHORED
from .auto import AUTO
from .factors import FACTORS
from .numbers import NUMBERS
from .pretrained import PRETRAINED
from .program import PROGRAM
from .rescal import RESCAL
from .spaloc import DENSE, SPALOC

_BUILT_IN = [AUTO, PRETRAINED, ANCHORED, PROGRAM, SPALOC, DENSE, ADDITIVE, RESCAL]
_BUILT_IN += [FACTORS, ANALOGIES, NUMBERS]  # only parts of a blend
_kinds: dict[str, ModelKind] = {kind.name: kind for kind in _BUILT_IN}


def register_model(kind: ModelKind) -> None:
    """Make a model available to `fit`, `load` and the command line, in this process.

    An installed package can instead name its `ModelKind` in the entry points `factfill.models`.
    """
    if _kinds.setdefault(kind.name, kind) is not kind:
        raise InputError(f"There is already a model named {kind.name!r}.")


@cache
def _register_installed() -> None:
    from importlib.metadata import entry_points  # slow, and seldom needed

    for entry_point in entry_points(group="factfill.models"):
        register_model(entry_point.load())


def find_kind(name: str) -> ModelKind | None:
    if name not in _kinds:
        _register_installed()
    return _kinds.get(name)


def model_kinds() -> dict[str, ModelKind]:
    """By name, those that `fit` offers. The others are only parts of a blend."""
    _register_installed()
    return {name: kind for name, kind in _kinds.items() if kind.can_be_fitted}


def check_device(name: str, device: str) -> None:
    if device == "cuda" and not _kinds[name].gpu:
        raise InputError(
            f"{option('device', 'cuda')} does not apply to {option('model', name)}, which runs on "
            "the CPU."
        )
