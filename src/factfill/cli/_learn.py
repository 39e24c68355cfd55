"""`factfill fit`"""

import logging
from dataclasses import asdict, dataclass
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Exit, Option

from ..files import check_output, is_stream
from ._options import Common, FactFiles, Seed, Targets, in_panel, log


def _any(text: str) -> Any:
    return in_panel("Model settings", text, metavar="N")


def _machine(text: str, metavar: str | None = None, *names: str) -> Any:
    return in_panel("Settings of spaloc and nlm", text, *names, metavar=metavar)


def _latent(text: str, metavar: str | None = None) -> Any:
    return in_panel("Settings of additive and rescal", text, metavar=metavar)


@dataclass
class Settings:
    """docs/models.md gives their defaults."""

    depth: Annotated[int | None, _any("Layers.")] = None
    width: Annotated[int | None, _any("Numbers in each hidden state.")] = None
    rows: Annotated[int | None, _any("anchored: entities that a layer extends per query.")] = None
    links: Annotated[int | None, _any("anchored: messages that a layer sends per query.")] = None
    paper: Annotated[bool, _machine("Start from the SpaLoc paper's settings.", None, "--paper")] = (
        False
    )
    breadth: Annotated[int | None, _machine("The highest arity inside the network.", "N")] = None
    activation: Annotated[Literal["tanh", "sigmoid"] | None, _machine("Of each layer.")] = None
    expand: Annotated[Literal["linked", "all"] | None, _machine("What EXPAND adds.")] = None
    gates: Annotated[Literal["fading", "multiplicative"] | None, _machine("How gates act.")] = None
    epsilon: Annotated[float | None, _machine("Prune tuples with a gate this low.", "X")] = None
    sparsity: Annotated[Literal["hoyer", "l1", "l2"] | None, _machine("The loss on gates.")] = None
    sparsity_weight: Annotated[float | None, _machine("The weight of that loss.", "X")] = None
    sampler: Annotated[Literal["neighbour", "walk", "node"] | None, _machine("Of subgraphs.")] = (
        None
    )
    subgraph: Annotated[int | None, _machine("Entities in each subgraph.", "N")] = None
    tau: Annotated[int | None, _machine("The most facts in a path or walk.", "N")] = None
    calibration: Annotated[Literal["is", "smooth", "none"] | None, _machine("Of labels.")] = None
    is_power: Annotated[float | None, _machine("Raise information sufficiency to this.", "X")] = (
        None
    )
    batch: Annotated[int | None, _machine("Subgraphs in each step.", "N")] = None
    learning_rate: Annotated[float | None, _machine("Of AdamW.", "X")] = None
    weight_decay: Annotated[float | None, _machine("Of AdamW.", "X")] = None
    rank: Annotated[int | None, _latent("Of the factors. By default it is searched for.", "N")] = (
        None
    )
    penalty: Annotated[float | None, _latent("By default it is searched for.", "X")] = None
    trials: Annotated[int | None, _latent("Settings that the search tries.", "N")] = None
    components: Annotated[str | None, _latent("additive: by default, all.", "A,B,C")] = None
    form: Annotated[
        Literal["logistic", "least-squares", "two-step"] | None,
        _latent("additive: the loss and its solver."),
    ] = None
    zeros: Annotated[
        Literal["auto", "all", "sample"] | None, _latent("additive: the false cells that it fits.")
    ] = None


def fit(
    facts: FactFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    settings: Settings,
    common: Common,
    model: Annotated[
        Literal["auto", "anchored", "spaloc", "nlm", "additive", "rescal"],
        Option(help="The kind of model. auto blends those that help."),
    ] = "auto",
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
    inductive: Annotated[
        bool, Option("--inductive", help="Store nothing about single entities.")
    ] = False,
    missing_share: Annotated[
        float | None,
        Option(metavar="S", help="The share of true facts that is missing; 0.1 if not given."),
    ] = None,
    checkpoint_every: Annotated[
        float, in_panel("Running", "Seconds between writes of MODEL.checkpoint.", metavar="SECONDS")
    ] = 5,
) -> None:
    """Learn a model from facts. A fit that was interrupted or killed resumes when rerun."""
    check_output(output, [*facts, *(labels or []), valid, start])
    options = common.start()
    from .. import api
    from ..training import ProcessGroup, discard_checkpoint

    follower = ProcessGroup.launched().rank > 0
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
    if fitted.blend:
        remedy = " --inductive leaves those parts out." * bool(fitted.network)
        log.info(
            "It holds no names, but hashes of them and vectors for the entities. "
            f"They can reveal facts to someone who guesses the names.{remedy}"
        )
    if interrupted:
        if checkpoint and checkpoint.is_file():
            log.warning(f"Run the same command again to resume from {checkpoint}.")
        raise Exit(130)


def _unused_name(output: Path) -> Path:
    """An unfinished model never takes the place of a file."""
    others = (output.with_name(f"{output.name}.interrupted-{number}") for number in count(1))
    return next(path for path in chain([output], others) if not path.is_file())
