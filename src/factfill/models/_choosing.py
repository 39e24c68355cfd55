"""From the options of `fit` to a learner and its settings. What it cannot honour is refused."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..engines import Predictor, RulePredictor
from ..errors import InputError
from ..inference import Part
from ..options import option
from ..store import Schema
from ._kind import Learner, ModelKind
from ._registry import model_kinds


class Choice(NamedTuple):
    kind: str
    learner: Learner
    settings: dict[str, Any]


def choose_learner(
    name: str,
    labelled: bool,
    settings: Mapping[str, Any],
    *,
    steps: int | None = None,
    start: Predictor | None = None,
    inductive: bool = False,
    processes: int = 1,
) -> Choice:
    kinds = model_kinds()
    if name not in kinds:
        raise InputError(f"{option('model')} is {name!r}; it must be one of {', '.join(kinds)}.")
    kind, model = kinds[name], option("model", name)
    refused = {
        option("steps"): steps and not kind.trains_in_steps,
        _start(): start and not kind.trains_in_steps,
        option("inductive"): inductive and not kind.inductive,
        option("labels"): labelled and not kind.with_labels,
    }
    for unsuited in filter(refused.get, refused):
        raise InputError(f"{unsuited} does not apply to {model}.")
    if processes > 1 and not kind.trains_in_steps:
        raise InputError(f"{model} has no batches to share. Run it without torchrun.")
    given = {k: value for k, value in settings.items() if value is not None and value is not False}
    if start:
        kind = kinds[_continued_kind(start, kind, labelled, given)]
    if (learner := kind.learner(labelled)) is None:
        raise InputError(f"{model} needs {option('labels')}.")
    return Choice(kind.name, learner, _resolve(learner, kind.name, labelled, given))


def _resolve(learner: Learner, name: str, labelled: bool, given: dict[str, Any]) -> dict[str, Any]:
    """The user's settings over the learner's presets, checked."""
    honoured = {key for group in learner.settings for key in group.names()}
    for key in given.keys() - honoured:
        raise InputError(
            f"{option(key)} does not apply to {option('model', name)} "
            f"{'with' if labelled else 'without'} {option('labels')}, which takes "
            f"{', '.join(map(option, sorted(honoured))) or 'no settings'}."
        )
    presets = learner.presets(given) if learner.presets else {}
    settings = {key: value for key, value in {**presets, **given}.items() if key in honoured}
    for group in learner.settings:
        group.pick(settings)
    return settings


def _start() -> str:
    """The option, whose flag has another name."""
    return option("start", flag="--from")


def _continued_kind(
    start: Predictor, kind: ModelKind, labelled: bool, given: dict[str, Any]
) -> str:
    """The kind of model that trains `start` further. The options must agree with its network."""
    if (network := start.network) is None:
        raise InputError(f"{_start()}: a model of the kind {start.kind} cannot be continued.")
    if labelled != isinstance(start, RulePredictor):
        fitted = "without" if labelled else "with"
        raise InputError(f"{_start()}: that model was fitted {fitted} {option('labels')}.")
    for key, value in {"model": network.kind, **network.settings}.items():
        if {"model": kind.name, **given}.get(key, value) not in (value, "auto"):
            raise InputError(f"{_start()} keeps the model's {option(key)}, which is {value}.")
    learner = kind.learner(labelled)
    return kind.name if learner and network.kind in learner.extends else network.kind


def continued_network(
    start: Predictor, learner: Learner, schema: Schema, targets: Sequence[str]
) -> Part | None:
    """The network that a fit starts from, if the learner can use it for these relations."""
    new_targets = isinstance(start, RulePredictor) and tuple(targets) != start.targets
    if (schema != start.schema or new_targets) and start.kind not in learner.extends:
        raise InputError(
            f"{_start()}: this kind of model cannot take on other relations. Fit a new one."
        )
    return start.network
