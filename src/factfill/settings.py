"""Frozen groups of settings that check themselves, and name the option at fault."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, TypeVar, get_args, get_origin

from .errors import InputError

Group = TypeVar("Group", bound="Checked")


def within(default: Any, low: float, high: float) -> Any:
    """A numeric field with inclusive limits. A default of None means "chosen from the data"."""
    return field(default=default, metadata={"limits": (low, high)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for each in fields(self):
            value, expected = getattr(self, each.name), None
            if get_origin(each.type) is Literal and value not in get_args(each.type):
                expected = "one of " + ", ".join(get_args(each.type))
            if "limits" in each.metadata and not (value is None is each.default):
                low, high = each.metadata["limits"]
                kind = Real if each.type is float else Integral
                if not isinstance(value, kind) or not low <= float(value) <= high:
                    expected = f"a{'' if kind is Real else ' whole'} number from {low} to {high}"
            if expected:
                raise InputError(f"{flag(each.name)} is {value!r}; it must be {expected}.")

    @classmethod
    def names(cls) -> set[str]:
        return {each.name for each in fields(cls)}

    @classmethod
    def pick(cls: type[Group], settings: Mapping[str, Any]) -> Group:
        """Take from `settings` those that belong to this group."""
        return cls(**{name: settings[name] for name in cls.names() & settings.keys()})
