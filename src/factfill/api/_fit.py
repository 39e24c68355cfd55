"""`factfill.fit`"""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from time import monotonic
from typing import Literal

import numpy as np
import torch

from ..errors import InputError, suggest
from ..facts import Facts, ReadOptions, Schema, Source, read_facts
from ..models import AnchoredShape
from ..progress import counted, log
from ..training import Limits, Request, fit_anchored, warm_up
from ._file import load
from ._model import Model
from ._runtime import Device, runtime

_ENDINGS = {
    "converged": "when validation stopped improving",
    "time": "at the time limit",
    "steps": "at the step limit",
    "interrupted": "on Ctrl-C",
}


def fit(
    facts: Source,
    *,
    model: Literal["auto", "anchored"] = "auto",
    target: str | Sequence[str] | None = None,
    valid: Source = None,
    start: Model | str | os.PathLike[str] | None = None,
    time: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    inductive: bool = False,
    missing_share: float = 0.1,
    depth: int | None = None,
    width: int | None = None,
    rows: int | None = None,
    links: int | None = None,
    reading: ReadOptions | None = None,
    threads: int | None = None,
    device: Device = "auto",
    quiet: bool = False,
) -> Model:
    """Learn to predict the facts that are missing from `facts`.

    Args:
        model: The kind of model.
        target: The relation or relations to predict. By default, all.
        valid: True facts to validate on. By default, some of `facts` are held out.
        start: A model, or its file, to continue from. It is left as it was.
        time: The most seconds to learn for. Training may end sooner by itself.
        steps: Train for exactly this many steps.
        seed: Without `time`, the same seed and thread count give the same model.
        inductive: Leave out anything tied to entities. The anchored network has nothing such.
        missing_share: The share of all true facts that `facts` is taken to lack.
        depth, width, rows, links: See `factfill.models.AnchoredShape`.

    Ctrl-C ends training, and returns the best model so far.
    """
    _check(model, time, steps, seed, missing_share)
    settings = {"depth": depth, "width": width, "rows": rows, "links": links}
    shape = {name: value for name, value in settings.items() if value is not None}
    previous = start if start is None or isinstance(start, Model) else load(start)
    if previous and not shape.items() <= asdict(previous.network.shape).items():
        raise InputError("--from keeps the model's --depth, --width, --rows and --links.")
    planned = previous.network.shape if previous else AnchoredShape(**shape)

    with runtime(threads, device, quiet) as where, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        facts = read_facts(facts, reading)
        present = [facts.schema.names[relation] for relation in np.unique(facts.relation)]
        learned = _choose_targets(target, present, previous)
        schema = _union(facts, previous)
        request = Request(
            facts.aligned(schema),
            np.array([schema.ids[name] for name in learned]),
            None if valid is None else _validation(read_facts(valid, reading), learned, schema),
            previous.network.extended(schema) if previous else None,
            shape,
            missing_share,
            where,
        )
        log.info(
            f"Learning from {counted(len(facts), 'fact')} over "
            f"{counted(len(facts.entities), 'entity')} and {counted(len(present), 'relation')}."
        )
        warm_up(planned.width, where)
        limits = Limits(math.inf if time is None else monotonic() + time, steps)
        with limits.catching_interrupt():
            network, odds, outcome = fit_anchored(request, limits, np.random.default_rng(seed))

    log.info(
        f"Stopped {_ENDINGS[outcome.stop]}, after {counted(outcome.steps, 'step')}. "
        f"Validation MRR {outcome.best:.3f} (anchored network, depth {network.shape.depth})."
    )
    inherited = previous.targets if previous and target is None else ()
    summary = {**asdict(outcome), "metric": "mrr", "missing_share": missing_share}
    summary["curve"] = [list(point) for point in outcome.curve]
    return Model(network.cpu(), tuple(sorted({*learned, *inherited})), odds, summary)


def _check(model: str, time: float | None, steps: int | None, seed: int, share: float) -> None:
    if model not in ("auto", "anchored"):
        raise InputError(f"--model is {model!r}; it must be auto or anchored.")
    if time is not None and steps is not None:
        raise InputError("Give --time or --steps, not both.")
    if time is not None and not time > 0:
        raise InputError(f"--time is {time}; it must be a positive number of seconds.")
    if steps is not None and steps < 1:
        raise InputError(f"--steps is {steps}; it must be at least 1.")
    if not 0 <= seed < 1 << 63:
        raise InputError(f"--seed is {seed}; it must be from 0 to 2^63 - 1.")
    if not 0 < share < 1:
        raise InputError(f"--missing-share is {share}; it must lie between 0 and 1, such as 0.1.")


def _choose_targets(
    target: str | Sequence[str] | None, present: Sequence[str], previous: Model | None
) -> list[str]:
    """The relations to train on. A model that was fitted with --target keeps to its targets."""
    if target is None and previous and len(previous.targets) < len(previous.network.schema.names):
        target = [name for name in previous.targets if name in present] or previous.targets
    names = [target] if isinstance(target, str) else list(target or present)
    for name in names:
        if name not in present:
            raise InputError(
                f"--target: the facts have no relation {name!r}.{suggest(name, present)}"
            )
    return names


def _union(facts: Facts, previous: Model | None) -> Schema:
    schemas = [facts.schema, *([previous.network.schema] if previous else [])]
    arity = {name: n for each in schemas for name, n in zip(each.names, each.arities, strict=True)}
    return Schema(tuple(sorted(arity)), tuple(arity[name] for name in sorted(arity)))


def _validation(valid: Facts, targets: Sequence[str], schema: Schema) -> Facts:
    valid = valid.only(targets).aligned(schema)
    if not len(valid):
        raise InputError("--valid has no facts of the relations to be learned.")
    return valid
