"""`factfill inspect` and `factfill split`"""

from contextlib import ExitStack
from typing import Annotated

from typer import Option

from ..files import check_output, replacing
from ..progress import counted, log
from ._options import Attributes, FactFiles, Folder, Quiet, Reading, Seed, Targets, flag, start
from ._output import Output, Sink

_PARTS, _INDUCTIVE_PARTS = ["train", "valid", "test"], ["inference", "unused"]


def inspect(
    facts: FactFiles,
    out: Output,
    reading: Reading,
    attributes: Attributes = None,
    quiet: Quiet = False,
) -> None:
    """Describe facts, and what in them may mislead a model or inflate its scores."""
    sink = out.sink([*facts, *(attributes or [])])
    start(quiet)
    import polars as pl

    from .. import preparing
    from . import _text

    report = preparing.inspect(*facts, attributes=attributes or None, reading=reading.options())
    if sink.format == "jsonl":
        return sink.write_records([report])
    by_position = pl.col("entities").list.eval(pl.element().cast(pl.String)).list.join(" x ")
    relations = pl.DataFrame(report["by_relation"]).with_columns(by_position)
    if sink.format != "table":
        return sink.write(relations)
    return sink.write_text(_text.inspection(report, relations))


def split(
    facts: FactFiles,
    output: Folder,
    reading: Reading,
    valid_share: Annotated[float, Option(metavar="S", help="Of each relation.")] = 0.1,
    test_share: Annotated[float, Option(metavar="S", help="Of each relation.")] = 0.1,
    target: Targets = None,
    inductive: Annotated[bool, flag("--inductive", "Test on a graph of other entities.")] = False,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Write train.tsv, valid.tsv and test.tsv, for an honest measurement."""
    start(quiet)
    for name in _PARTS + _INDUCTIVE_PARTS * inductive if output.exists() else ():
        check_output(output / f"{name}.tsv", facts)
    from .. import preparing

    parts = preparing.split(
        facts,
        valid=valid_share,
        test=test_share,
        target=target,
        inductive=inductive,
        seed=seed,
        reading=reading.options(),
    )
    output.mkdir(parents=True, exist_ok=True)
    arities = parts["train"].schema.arities
    with ExitStack() as together:  # no file appears until all are whole
        for name, part in parts.items():
            new = together.enter_context(replacing(output / f"{name}.tsv"))
            Sink(new, "tsv").stream(part.frames(), set(part.schema.arities or arities))
    for name, part in parts.items():
        log.info(f"{output / name}.tsv: {counted(len(part), 'fact')}.")
