"""`factfill.fit`"""

import copy
import os
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import torch

from ..errors import InputError, suggest
from ..evaluation import VERDICTS, Assessment, Figure
from ..io import ReadOptions, Source, expecting, read_facts, read_labels
from ..models import AnchoredNetwork, Network
from ..options import option
from ..progress import counted, log
from ..store import Facts, Labels, Schema
from ._file import load
from ._model import Model, without_labelled
from ._runtime import Device, runtime

Kind = Literal["auto", "anchored", "spaloc", "nlm", "additive", "rescal"]

_MISSING_SHARE = 0.1
_NO_CONSTANTS = (
    "Rules cannot name an entity. If the labels hang on one, as on sour in smell(x, sour), rewrite "
    "those facts with a relation for each such value: smell_sour(x)."
)
_ENDINGS = {
    "converged": "when validation stopped improving",
    "time": "at the time limit",
    "steps": "at the step limit",
    "interrupted": "on Ctrl-C",
}


def fit(
    facts: Source,
    *,
    model: Kind = "auto",
    target: str | Sequence[str] | None = None,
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
    from .. import training  # only fitting needs SciPy, which is slow to import

    labelled = labels is not None
    _check(model, time, steps, seed, missing_share, labelled)
    if model in ("additive", "rescal"):
        for name, value in {"steps": steps, "from": start, "inductive": inductive or None}.items():
            if value is not None:
                raise InputError(f"{option(name)} does not apply to --model {model}.")
    processes = training.ProcessGroup.launched()
    if processes.size > 1 and model in ("additive", "rescal"):
        raise InputError(f"--model {model} has no batches to share. Run it without torchrun.")
    previous = start if start is None or isinstance(start, Model) else load(start)
    given = {
        name: value for name, value in settings.items() if value is not None and value is not False
    }
    kind = _continued_kind(previous, model, labelled, given) if previous else model
    settings = training.resolve_settings(kind, labelled, given)
    if kind == "auto" and inductive and not labelled:
        kind = "anchored"

    with (
        runtime(kind, settings, threads=threads, device=device, quiet=quiet) as where,
        torch.random.fork_rng(devices=[]),
        processes.connected(where),
    ):
        torch.default_generator.manual_seed(seed)  # the CPU's alone, which is the one in use
        facts = read_facts(facts, reading)
        reading = expecting(reading, facts.schema.ids)
        examples = read_labels(labels, reading) if labelled else None
        learned = _choose_targets(target, examples.true if examples else facts, previous)
        schemas = [facts.schema, *([examples.true.schema.only(learned)] if examples else [])]
        schema = Schema.union([*schemas, *([previous.schema] if previous else [])])
        facts = facts.aligned(schema)
        facts = without_labelled(facts, learned) if labelled else facts
        network = _continued_network(previous, schema, learned) if previous else None
        ids, rng = np.array([schema.ids[name] for name in learned]), np.random.default_rng(seed)
        limits = training.Limits(steps=steps, processes=processes, rng=rng)
        request = training.FitRequest(kind, facts, ids, network, settings, where, limits, rng)
        if examples:
            data: tuple[Any, ...] = _labelled_data(
                facts, examples.only(learned), valid, learned, reading
            )
        else:
            data = _validation(valid, learned, schema, reading), missing_share or _MISSING_SHARE
        size = counted(len(facts), "fact"), counted(len(facts.entities), "entity")
        log.info("Learning from {} over {}.".format(*size))
        if checkpoint is not None:
            weights = list(network.state_dict().values()) if network else None
            options = version("factfill"), kind, sorted(settings.items()), time, steps, seed
            identity = training.digest([options, learned, facts, data, weights])
            limits.checkpoint = training.Checkpoint(
                Path(checkpoint), identity, checkpoint_every, writer=not processes.rank
            )
        training.warm_up(request, labelled)
        limits.start(time)
        learn = training.fit_rules if labelled else training.fit_completion
        with limits.catching_interrupt():
            fitted = learn(request, *data)
        if limits.interrupted:
            fitted.outcome.stop = "interrupted"

    inherited = previous.targets if previous and target is None else ()
    curve = [list(each) for each in fitted.outcome.curve]
    summary = {**asdict(fitted.outcome), "metric": fitted.metric, "curve": curve}
    summary |= _assessed(fitted.assessment)
    if not labelled:
        summary |= {"missing_share": data[1], "parts": fitted.alone}
    targets = tuple(sorted({*learned, *inherited}))
    network = fitted.network and fitted.network.cpu()
    result = Model(network, fitted.blend, targets, fitted.odds, summary, fitted.census)
    _report(result)
    return result


def _assessed(assessment: Assessment | None) -> dict[str, Any]:
    """The fields of the summary that say how well the model did on held-out data."""
    if assessment is None:
        return {"verdict": "too little to tell", "validation": None}
    figure = {name: float(number) for name, number in assessment.figure._asdict().items()}
    return {
        "best": figure["value"],
        "verdict": assessment.verdict,
        "validation": {**figure, "cases": int(assessment.cases)},
    }


def _report(model: Model) -> None:
    summary, network = model.summary, model.network
    if network:
        log.info(
            f"The {network.kind} network, of depth {network.settings['depth']}, stopped "
            f"{_ENDINGS[summary['stop']]}, after {counted(summary['steps'], 'step')}."
        )
    validation, verdict = summary["validation"], summary["verdict"]
    if validation and len(tried := summary.get("parts") or {}) > 1:
        alone = ", ".join(f"{kind} {figure:.3f}" for kind, figure in tried.items())
        log.info(f"Validation {summary['metric']} of each part alone: {alone}.")
    log.info(f"Chose {' + '.join(model.parts)}.")
    if validation:
        figure = Figure(*(validation[name] for name in Figure._fields))
        log.info(f"Validation {summary['metric']} {figure}.")
    (log.info if verdict == "learned" else log.warning)(VERDICTS[verdict])
    if model.labelled and verdict != "learned" and summary["stop"] != "interrupted":
        log.warning("More --time may help. " * (summary["stop"] == "time") + _NO_CONSTANTS)


def _check(
    model: str,
    time: float | None,
    steps: int | None,
    seed: int,
    share: float | None,
    labelled: bool,
) -> None:
    if model not in get_args(Kind):
        raise InputError(f"--model is {model!r}; it must be one of {', '.join(get_args(Kind))}.")
    if time is not None and steps is not None:
        raise InputError("Give --time or --steps, not both.")
    if time is not None and not time > 0:
        raise InputError(f"--time is {time}; it must be a positive number of seconds.")
    if steps is not None and steps < 1:
        raise InputError(f"--steps is {steps}; it must be at least 1.")
    if not 0 <= seed < 1 << 63:
        raise InputError(f"--seed is {seed}; it must be from 0 to 2^63 - 1.")
    if share is not None and labelled:
        raise InputError(
            "--missing-share does not apply with --labels, which are taken as complete."
        )
    if share is not None and not 0 < share < 1:
        raise InputError(f"--missing-share is {share}; it must lie between 0 and 1, such as 0.1.")


def _continued_kind(previous: Model, model: str, labelled: bool, given: dict[str, Any]) -> str:
    if (network := previous.network) is None:
        raise InputError(f"--from: a model of the kind {previous.kind} cannot be continued.")
    if labelled != previous.labelled:
        raise InputError(
            f"--from: that model was fitted {'without' if labelled else 'with'} --labels."
        )
    for name, value in {"model": network.kind, **network.settings}.items():
        if {"model": model, **given}.get(name, value) not in (value, "auto"):
            raise InputError(f"--from keeps the model's {option(name)}, which is {value}.")
    return model if isinstance(network, AnchoredNetwork) else network.kind


def _continued_network(previous: Model, schema: Schema, learned: list[str]) -> Network | None:
    if isinstance(previous.network, AnchoredNetwork):
        return previous.network.extended(schema)
    if schema != previous.schema or (previous.labelled and tuple(learned) != previous.targets):
        raise InputError(
            "--from: this kind of model cannot take on other relations. Fit a new one."
        )
    return copy.deepcopy(previous.network)


def _choose_targets(
    target: str | Sequence[str] | None, source: Facts, previous: Model | None
) -> list[str]:
    """The relations to train on. A model that was fitted with --target keeps to its targets."""
    present = dict.fromkeys(source.schema.names[each] for each in np.unique(source.relation))
    if target is None and previous and len(previous.targets) < len(previous.schema.names):
        target = [name for name in previous.targets if name in present] or previous.targets
    names = [target] if isinstance(target, str) else target or list(present)
    for name in names:
        if name not in present:
            raise InputError(
                f"--target: there are no facts of {name!r} to learn from.{suggest(name, present)}"
            )
    return sorted(set(names))


def _validation(
    valid: Source, targets: list[str], schema: Schema, reading: ReadOptions | None
) -> Facts | None:
    if valid is None:
        return None
    facts = read_facts(valid, reading).only(targets).aligned(schema)
    if not len(facts):
        raise InputError("--valid has no facts of the relations to be learned.")
    return facts


def _labelled_data(
    facts: Facts, given: Labels, valid: Source, targets: list[str], reading: ReadOptions | None
) -> tuple[Labels, Labels | None]:
    """The labels, and those of `valid`, in the graph's numbering."""
    labels, further, held = given.within(facts), None, np.empty(0, int)
    if lost := len(given.true) - len(labels.true):
        log.warning(f"Left out {counted(lost, 'true label')} about entities that have no facts.")
    if valid is not None:
        further = read_labels(valid, reading).only(targets).within(facts)
        if not len(further.true):
            raise InputError(
                "--valid has no true label of the targets about entities in the facts."
            )
        further.refuse_stray_false("--valid")
        held = further.first_arguments()
    for name in targets:
        if np.isin(labels.true.only([name]).claims().arguments[:, 0], held).all():
            raise InputError(
                f"No true label of {name!r} is left to learn from. Each needs entities that are "
                "in the facts, and a first argument that --valid is not about. If an argument "
                "names a class, give each class a relation: harmful(x) for kind(x, harmful)."
            )
    labels.refuse_stray_false("--labels")
    for name in sorted(labels.partial):
        log.info(f"Some labels of {name!r} are false, so only its listed tuples count.")
    return labels, further
