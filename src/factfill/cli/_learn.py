"""`factfill fit`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ..files import check_output
from . import _options as o


class ModelName(StrEnum):
    auto = "auto"
    anchored = "anchored"


def fit(
    facts: o.FactFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    model: Annotated[ModelName, Option(help="The kind of model.")] = ModelName.auto,
    target: Annotated[
        list[str] | None, Option(metavar="RELATION", help="Predict only this. May be repeated.")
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
    seed: Annotated[int, Option(metavar="N", help="The seed of all random choices.")] = 0,
    inductive: Annotated[
        bool, Option("--inductive", help="Store nothing about entities. True of every model here.")
    ] = False,
    missing_share: Annotated[
        float, Option(metavar="S", help="The share of true facts that are taken to be missing.")
    ] = 0.1,
    depth: Annotated[int | None, o.setting("Layers. By default chosen from the data.")] = None,
    width: Annotated[int | None, o.setting("Numbers in each hidden state.")] = None,
    rows: Annotated[int | None, o.setting("Entities that one layer extends, per query.")] = None,
    links: Annotated[int | None, o.setting("Messages that one layer sends, per query.")] = None,
    layout: o.Layout = None,
    columns: o.Columns = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    threads: o.Threads = None,
    device: o.Device = o.DeviceName.auto,
    quiet: o.Quiet = False,
) -> None:
    """Learn a model from facts. Ctrl-C stops early, and saves the best model so far."""
    check_output(output, [*facts, valid, start])
    log = o.start(quiet)
    from .. import api

    fitted = api.fit(
        facts,
        model=model.value,
        target=target or None,
        valid=valid,
        start=start,
        time=time,
        steps=steps,
        seed=seed,
        inductive=inductive,
        missing_share=missing_share,
        depth=depth,
        width=width,
        rows=rows,
        links=links,
        reading=o.reading(layout, columns, header, encoding),
        threads=threads,
        device=device.value,
        quiet=quiet,
    )
    fitted.save(output)
    log.info(f"Saved {output}.")
    if fitted.summary["stop"] == "interrupted":
        raise Exit(130)
