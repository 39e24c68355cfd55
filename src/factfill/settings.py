"""Frozen groups of settings that check themselves, and name the option at fault."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args, get_origin

from .errors import InputError
from .options import option


def setting(default: Any, description: str, low: float | None = None, high: float = 0) -> Any:
    """A field of `Settings`. The description is its help on the command line.

    A number must lie from `low` to `high`. A default of None means "chosen from the data".
    """
    limits = None if low is None else (low, high)
    return field(default=default, metadata={"description": description, "limits": limits})


@dataclass(frozen=True)
class Settings:
    """Each field is a keyword of `fit`, and an option of `factfill fit`."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value, expected = getattr(self, declared.name), None
            if get_origin(declared.type) is Literal and value not in get_args(declared.type):
                expected = "one of " + ", ".join(get_args(declared.type))
            if declared.metadata.get("limits") and not (value is None is declared.default):
                low, high = declared.metadata["limits"]
                kind = Real if declared.type is float else Integral
                if not isinstance(value, kind) or not low <= float(value) <= high:
                    expected = f"a{'' if kind is Real else ' whole'} number from {low} to {high}"
            if expected:
                raise InputError(f"{option(declared.name)} is {value!r}; it must be {expected}.")

    @classmethod
    def names(cls) -> set[str]:
        return {declared.name for declared in fields(cls)}

    @classmethod
    def pick(cls, settings: Mapping[str, Any]) -> Self:
        """Take from `settings` those that belong to this group."""
        return cls(**{name: settings[name] for name in cls.names() & settings.keys()})
