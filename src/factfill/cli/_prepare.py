"""`factfill inspect` and `factfill split`"""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..files import check_output, replacing
from ..printing import printable
from ._options import FactFiles, Quiet, Reading, Seed, Targets, log, start
from ._output import Output, Sink, table

_MOST_LISTED = 30
_PARTS = "train", "valid", "test", "inference", "unused"


def inspect(facts: FactFiles, out: Output, reading: Reading, quiet: Quiet = False) -> None:
    """Describe facts, and what in them may mislead a model or inflate its scores."""
    sink = out.sink(facts)
    start(quiet)
    import polars as pl

    from .. import preparing

    report = preparing.inspect(*facts, reading=reading.options())
    if sink.format == "jsonl":
        return sink.write_record(report)
    by_position = pl.col("entities").list.eval(pl.element().cast(pl.String)).list.join(" x ")
    relations = pl.DataFrame(report["by_relation"]).with_columns(by_position)
    if sink.format != "table":
        return sink.write(relations)
    from ..progress import counted

    arities = ", ".join(f"{count:,} of arity {arity}" for arity, count in report["arities"].items())
    text = (
        f"{counted(report['facts'], 'fact')} ({arities}), {counted(report['entities'], 'entity')}, "
    )
    text += f"{counted(report['relations'], 'relation')}.\n\n{table(relations.head(_MOST_LISTED))}"
    if len(relations) > _MOST_LISTED:
        text += f"... and {len(relations) - _MOST_LISTED:,} more; --format tsv lists them all.\n"
    return sink.write_text(
        text + "".join(f"\n{printable(line)}" for line in _findings(report)) + "\n"
    )


def _findings(report: dict[str, Any]) -> Iterator[str]:
    def listed(items: list[str]) -> str:
        return "; ".join(items[:10]) + f"; and {len(items) - 10:,} more" * (len(items) > 10)

    yield f"Duplicate rows, which count once: {report['duplicates']:,}."
    yield f"Self-loops, or facts that repeat an entity: {report['self_loops']:,}."
    if report["hubs"]:
        hubs = ["{entity!r}, in {facts:,} facts".format(**each) for each in report["hubs"]]
        yield f"Hubs: {listed(hubs)}."
    for key in ("entities", "relations"):
        if (found := report[f"similar_{key}"])["count"]:
            groups = listed([" and ".join(map(repr, each)) for each in found["examples"]])
            yield f"Near-identical names of different {key}: {found['count']:,}, such as {groups}."
    for key in ("numbers", "dates"):
        if count := report[key]["count"]:
            examples = ", ".join(map(repr, report[key]["examples"]))
            yield f"{key.title()}, which are treated as names: {count:,}, such as {examples}."
    for key, form in (("symmetric", "{relation!r}"), ("inverse", "{relation!r} of {mirror!r}")):
        if report[key]:
            found = listed([(form + " ({share:.0%})").format(**each) for each in report[key]])
            yield f"{key.title()} relations, whose held-out facts are easy to find: {found}."
    for each in report["overlap"]:
        yield (
            "Overlap of {file} with {other}: of its {facts:,} facts, {shared:,} are in both, and "
            "the other has {reversed:,} of its pairs in reverse. New entities: {new_entities:,}."
        ).format(**each) + " Shared facts inflate scores." * bool(each["shared"])


def split(
    facts: FactFiles,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    reading: Reading,
    valid_share: Annotated[float, Option(metavar="S", help="Of each relation.")] = 0.1,
    test_share: Annotated[float, Option(metavar="S", help="Of each relation.")] = 0.1,
    target: Targets = None,
    inductive: Annotated[
        bool, Option("--inductive", help="Test on a second graph, of other entities.")
    ] = False,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Write train.tsv, valid.tsv and test.tsv, for an honest measurement."""
    start(quiet)
    for name in _PARTS[: 5 if inductive else 3] if output.exists() else ():
        check_output(output / f"{name}.tsv", facts)
    from .. import preparing
    from ..progress import counted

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
