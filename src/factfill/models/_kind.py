"""What the registry knows of a model. Declaring one imports nothing heavy."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..settings import Settings


@dataclass(frozen=True)
class Learner:
    """How a kind of model is fitted and loaded, either with labels or without."""

    fit: Callable[..., Any] | None = None
    """(FitRequest, ValidationSplit) -> Fitted; with labels, Examples in place of the split."""
    load: Callable[..., Any] | None = None
    """(kind, schema, settings, arrays) -> Part. A subclass of `Part` will do."""
    settings: tuple[type[Settings], ...] = ()
    presets: Callable[[Mapping[str, Any]], Mapping[str, Any]] | None = None
    """From the settings that the user gave to those that replace the groups' defaults."""
    warm_up: Callable[..., None] | None = None
    """Takes the FitRequest, and compiles kernels before the clock starts."""
    extends: tuple[str, ...] = ()
    """The kinds of network that it can train further even on new relations."""


@dataclass(frozen=True)
class ModelKind:
    name: str
    without_labels: Learner | None = None
    with_labels: Learner | None = None
    trains_in_steps: bool = False  # so it takes `steps` and `start`, and runs under torchrun
    inductive: bool = False  # it can do without anything that is tied to entities
    gpu: bool = False

    @property
    def can_be_fitted(self) -> bool:
        return any(learner and learner.fit for learner in (self.without_labels, self.with_labels))

    def learner(self, labelled: bool) -> Learner | None:
        return self.with_labels if labelled else self.without_labels


def deferred(package: str, name: str) -> Callable[..., Any]:
    """Stands for a function such as "learn:fit" of a package, to be imported when called."""
    return lambda *arguments: pkgutil.resolve_name(f"{package}.{name}")(*arguments)
