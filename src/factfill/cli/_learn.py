"""`factfill fit`"""

import logging
from collections import defaultdict
from dataclasses import Field, asdict, fields, make_dataclass
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from typer import Exit, Option

from .. import api
from ..files import check_output, is_stream
from ..models import model_kinds
from ..progress import log
from ._options import Common, FactFiles, Seed, Targets, flag, model_setting, running

_METAVARS = {int: "N", float: "X", str: "NAME", bool: ""}


def fit_options() -> dict[str, Any]:
    """The annotations of `fit`'s parameters `model` and `settings`, from the registry of models."""
    kinds, declared = model_kinds(), defaultdict[str, dict[str, Field[Any]]](dict)
    for kind in kinds.values():
        learners = filter(None, [kind.without_labels, kind.with_labels])
        for group in chain.from_iterable(learner.settings for learner in learners):
            for setting in fields(group):
                declared[setting.name].setdefault(kind.name, setting)
    options = [(name, _setting_option(by_kind), None) for name, by_kind in declared.items()]
    choice = Option(metavar="KIND", help=f"One of {', '.join(kinds)}. auto blends those that help.")
    return {"model": Annotated[str, choice], "settings": make_dataclass("Settings", options)}


def _setting_option(by_kind: dict[str, Field[Any]]) -> Any:
    """Its value is checked by the chosen model, as in Python."""
    first: Any = next(iter(by_kind.values()))
    choices = f" One of {', '.join(get_args(first.type))}." * (get_origin(first.type) is Literal)
    text = f"{first.metadata.get('description', '')}{choices} For {', '.join(by_kind)}."
    kind: Any = first.type if first.type in _METAVARS else str
    name = "--" + first.name.replace("_", "-")
    return Annotated[kind | None, model_setting(text, _METAVARS[kind], name)]


def fit(
    facts: FactFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    settings: Any,
    common: Common,
    model: str = "auto",
    target: Targets = None,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE", help="True facts to derive from the others.")
    ] = None,
    valid: Annotated[
        Path | None, Option(metavar="FILE", help="Facts to validate on. Else some are held out.")
    ] = None,
    start: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Continue training this model.")
    ] = None,
    time: Annotated[
        float | None, Option(metavar="SECONDS", help="Learn for at most this long.")
    ] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Train for exactly N steps.")] = None,
    seed: Seed = 0,
    inductive: Annotated[bool, flag("--inductive", "Store nothing about any entity.")] = False,
    missing_share: Annotated[
        float | None,
        Option(metavar="S", help="The share of true facts that is missing; 0.1 if not given."),
    ] = None,
    checkpoint_every: Annotated[float, running("How often to save a checkpoint.", "SECONDS")] = 5,
) -> None:
    """Learn a model from facts. A fit that was interrupted or killed resumes when rerun."""
    check_output(output, [*facts, *common.files, *(labels or []), valid, start])
    options = common.start()
    from ..training import ProcessGroup, discard_checkpoint

    follower = ProcessGroup.launched().rank > 0  # only the first process reports and saves
    if follower:
        log.setLevel(logging.ERROR)
        options["quiet"] = True
    checkpoint = None if is_stream(output) else output.with_name(f"{output.name}.checkpoint")
    fitted = api.fit(
        facts,
        model=model,
        target=target or None,
        labels=labels or None,
        valid=valid,
        start=start,
        time=time,
        steps=steps,
        seed=seed,
        inductive=inductive,
        missing_share=missing_share,
        checkpoint=checkpoint,
        checkpoint_every=checkpoint_every,
        **options,
        **asdict(settings),
    )
    if follower:
        return
    interrupted = fitted.summary["stop"] == "interrupted"
    saved = _unused_name(output) if interrupted else output
    fitted.save(saved)
    if checkpoint and not interrupted:
        discard_checkpoint(checkpoint)
    if saved == output:
        log.info(f"Saved {output}.")
    else:
        log.warning(f"{output} is left as it was. The unfinished model is {saved}.")
    if note := fitted.predictor.privacy_note():
        log.info(note)
    if interrupted:
        if checkpoint and checkpoint.is_file():
            log.warning(f"Run the same command again to resume from {checkpoint}.")
        raise Exit(130)  # what shells report for Ctrl-C


def _unused_name(output: Path) -> Path:
    """An unfinished model never takes the place of a file."""
    others = (output.with_name(f"{output.name}.interrupted-{number}") for number in count(1))
    return next(path for path in chain([output], others) if not path.is_file())
