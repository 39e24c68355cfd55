"""`factfill.fit`"""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..engines import Predictor
from ..errors import InputError
from ..evaluation import VERDICTS, Figure, assessment_fields
from ..io import ReadOptions, Source
from ..models import choose_learner, continued_network
from ..options import option
from ..progress import counted, log
from ..training import Checkpoint, FitBudget, FitRequest, ProcessGroup, digest, warm_up_for
from ._model import Model, check_missing_share, load
from ._runtime import Device, choose_device, runtime
from ._shipped import shipped
from ._training_data import read_training_data

_MISSING_SHARE = 0.1  # it cannot be measured; this is about what the benchmarks hold out
_ENDINGS = {
    "converged": "when validation stopped improving",
    "time": "at the time limit",
    "steps": "at the step limit",
    "interrupted": "on Ctrl-C",
}


def fit(
    facts: Source,
    *,
    model: str = "auto",
    target: str | Sequence[str] | None = None,
    attributes: Source = None,
    labels: Source = None,
    valid: Source = None,
    start: Model | str | os.PathLike[str] | None = None,
    time: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    inductive: bool = False,
    missing_share: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: float = 5,
    reading: ReadOptions | None = None,
    threads: int | None = None,
    device: Device = "auto",
    quiet: bool = False,
    **settings: Any,
) -> Model:
    """Learn to predict the facts that are missing from `facts`, or to derive `labels` from them.

    Args:
        model: The kind of model. `auto` blends those that help.
        target: The relation or relations to predict. By default all, or all in `labels`.
        attributes: A table of the entities' text, numbers, dates and classes.
        labels: The true facts of relations to be derived from the others.
        valid: True facts to validate on. By default, some are held out.
        start: A model, or its file, to continue from. It is left as it was.
        time: The most seconds to learn for. Training may end sooner by itself.
        steps: Train for exactly this many steps.
        seed: Without `time`, the same seed and thread count give the same model.
        inductive: Leave out the parts that are tied to entities. Those hold no names, but
            hashes of them and vectors, with which a guessed name or fact can be confirmed.
        missing_share: The share of all true facts that `facts` is taken to lack; by default 0.1.
        checkpoint: A file for the state of training, written `checkpoint_every` so many seconds.
            The same call resumes from it. It is left in place: delete it once the model is saved.
        settings: The network's own settings, such as `depth`; see docs/models.md.

    Ctrl-C ends training, writes the checkpoint, and returns the best model so far. Under
    `torchrun`, every process calls this with the same arguments, and they share each batch.
    """
    _check(time, steps, seed, missing_share, labels is not None)
    processes = ProcessGroup.launched()
    previous = (start if isinstance(start, Model) else load(start)).predictor if start else None
    kind, learner, settings = choose_learner(
        model,
        labels is not None,
        settings,
        steps=steps,
        start=previous,
        inductive=inductive,
        processes=processes.size,
    )
    where = choose_device(kind, device)
    with runtime(threads, quiet), torch.random.fork_rng(devices=[]), processes.connected(where):
        torch.default_generator.manual_seed(seed)  # the CPU's alone, which is the one in use
        data = read_training_data(facts, attributes, labels, valid, target, previous, reading)
        schema, share = data.facts.schema, missing_share or _MISSING_SHARE
        network = continued_network(previous, learner, schema, data.targets) if previous else None
        real = data.facts.sizes[~schema.is_evidence].sum(), data.facts.real_entities
        size = map(counted, real, ("fact", "entity"))
        log.info("Learning from {} over {}.".format(*size))
        saved = Checkpoint()
        if checkpoint is not None:
            options = version("factfill"), kind, sorted(settings.items()), time, steps, seed
            weights = network and sorted(network.arrays.items())
            identity = digest([options, inductive, share, data, weights])
            saved = Checkpoint(
                Path(checkpoint), identity, checkpoint_every, writer=not processes.rank
            )
        relations = np.array([schema.ids[name] for name in data.targets])
        rng, budget = np.random.default_rng(seed), FitBudget(steps=steps)
        request = FitRequest(
            kind,
            data.facts,
            relations,
            settings,
            rng,
            network,
            inductive,
            where,
            budget,
            processes,
            saved,
            shipped()[0].network,
        )
        warm_up_for(request, learner.warm_up)
        began = saved.start_clock()
        request = request.limited(began=began, deadline=began + (time or math.inf))
        with budget.catching_interrupt(saved.close):
            fitted = learner.fit(request, data.divide(request, share))  # type: ignore[misc]
    summary = {
        **asdict(fitted.result),
        "metric": fitted.metric,
        **assessment_fields(fitted.assessment),
    }
    summary["curve"] = [list(point) for point in fitted.result.curve]
    if fitted.verdict == "learned":
        summary["verdict"] = fitted.verdict
    if budget.interrupted:
        summary["stop"] = "interrupted"
    predictor = fitted.predictor
    if labels is None:
        summary |= {"missing_share": share, "parts": fitted.alone}
        if previous and target is None:
            predictor = replace(
                predictor, targets=tuple(sorted({*data.targets, *previous.targets}))
            )
    if given := data.facts.attributes:
        used = predictor.attributes
        summary["attributes"] = {x: {"type": given[x].type, "used": x in used} for x in given}
    _report(predictor, summary)
    if labels is not None and summary["verdict"] != "learned" and summary["stop"] == "time":
        log.warning(f"More {option('time')} may help.")
    return Model(predictor, summary)


def _check(
    time: float | None, steps: int | None, seed: int, share: float | None, labelled: bool
) -> None:
    if time is not None and steps is not None:
        raise InputError(f"Give {option('time')} or {option('steps')}, not both.")
    if time is not None and not time > 0:
        raise InputError(f"{option('time')} is {time}; it must be a positive number of seconds.")
    if steps is not None and steps < 1:
        raise InputError(f"{option('steps')} is {steps}; it must be at least 1.")
    if not 0 <= seed < 1 << 63:
        raise InputError(f"{option('seed')} is {seed}; it must be from 0 to 2^63 - 1.")
    if share is not None and labelled:
        raise InputError(
            f"{option('missing_share')} does not apply with {option('labels')}, which are taken as "
            "complete."
        )
    check_missing_share(share)


def _report(predictor: Predictor, summary: dict[str, Any]) -> None:
    if (network := predictor.network) and "depth" in network.settings:
        log.info(
            f"The {network.kind} network, of depth {network.settings['depth']}, stopped "
            f"{_ENDINGS[summary['stop']]}, after {counted(summary['steps'], 'step')}."
        )
    validation, verdict = summary["validation"], summary["verdict"]
    if validation and len(tried := summary.get("parts") or {}) > 1:
        alone = ", ".join(f"{kind} {figure:.3f}" for kind, figure in tried.items())
        log.info(f"Validation {summary['metric']} of each part alone: {alone}.")
    log.info(f"Chose {' + '.join(predictor.parts)}.")
    for used, verb in ((True, "uses"), (False, "has no use for")):
        if names := [
            repr(x) for x, about in summary.get("attributes", {}).items() if about["used"] == used
        ]:
            log.info(f"The model {verb} the attributes {', '.join(names)}.")
    if validation:
        figure = Figure(*(validation[name] for name in Figure._fields))
        log.info(f"Validation {summary['metric']} {figure}.")
    (log.info if verdict == "learned" else log.warning)(VERDICTS[verdict])
