"""The commands that apply a model to facts."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..errors import InputError
from . import _options as o
from ._output import Sink


def predict(
    model: o.ModelFile,
    facts: o.FactFiles,
    query: Annotated[
        list[str] | None, Option("--query", "-q", help="Such as 'uncle(ann, ?)'. May be repeated.")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A facts file with one ? in each row.")
    ] = None,
    top: Annotated[int, Option(metavar="K", help="Answers per query.")] = 10,
    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="Answer only with these names, one per line.")
    ] = None,
    keep_known: Annotated[
        bool, Option("--keep-known", help="Also list the answers that are among the facts.")
    ] = False,
    format: o.Format = None,
    output: o.Output = None,
    layout: o.Layout = None,
    columns: o.Columns = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    threads: o.Threads = None,
    device: o.Device = o.DeviceName.auto,
    quiet: o.Quiet = False,
) -> None:
    """Rank the answers that are missing from a query."""
    if bool(query) == (queries is not None):
        raise InputError("Give either -q 'relation(name, ?)' or --queries FILE.")
    sink = Sink.choose(output, format, [model, *facts, queries, candidates])
    o.start(quiet)
    import polars as pl

    from .. import api

    reading = o.reading(layout, columns, header, encoding)
    asked = api.Queries.parse(query) if query else api.Queries.read(queries, reading)
    answers = api.load(model).predict(
        facts,
        asked,
        top=top,
        candidates=candidates,
        keep_known=keep_known,
        **_common(reading, threads, device, quiet),
    )
    fields = ["entity", "score", "probability", *["known"] * keep_known]
    if sink.format != "jsonl":
        return sink.write(answers.select("query", "rank", *fields))
    nested = answers.group_by("index").agg(answers=pl.struct(fields))
    every = asked.texts.to_frame().with_row_index().cast({"index": pl.Int64})
    lines = every.join(nested, on="index", how="left", maintain_order="left")
    return sink.write(lines.select("query", pl.col("answers").fill_null([])))


def score(
    model: o.ModelFile,
    facts: o.FactFiles,
    claims: Annotated[Path | None, Option(metavar="FILE", help="A table of claims.")] = None,
    suspicious: Annotated[
        bool, Option("--suspicious", help="Score the facts themselves, least plausible first.")
    ] = False,
    format: o.Format = None,
    output: o.Output = None,
    layout: o.Layout = None,
    columns: o.Columns = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    threads: o.Threads = None,
    device: o.Device = o.DeviceName.auto,
    quiet: o.Quiet = False,
) -> None:
    """Say how likely each claim is."""
    sink = Sink.choose(output, format, [model, *facts, claims])
    o.start(quiet)
    from .. import api

    common = _common(o.reading(layout, columns, header, encoding), threads, device, quiet)
    sink.write(api.load(model).score(facts, claims, suspicious=suspicious, **common))


def evaluate(
    model: o.ModelFile,
    facts: o.FactFiles,
    test: Annotated[
        list[Path], Option(metavar="FILE", help="True facts to find. May be repeated.")
    ],
    known: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Other true facts, to be filtered out.")
    ] = None,
    protocol: Annotated[str, Option(metavar="NAME", help="What to measure.")] = "ranking",
    format: o.Format = None,
    output: o.Output = None,
    layout: o.Layout = None,
    columns: o.Columns = None,
    header: o.Header = None,
    encoding: o.Encoding = None,
    threads: o.Threads = None,
    device: o.Device = o.DeviceName.auto,
    quiet: o.Quiet = False,
) -> None:
    """Measure a model on test facts."""
    sink = Sink.choose(output, format, [model, *facts, *test, *(known or [])])
    o.start(quiet)
    import polars as pl

    from .. import api

    common = _common(o.reading(layout, columns, header, encoding), threads, device, quiet)
    result = api.load(model).evaluate(facts, test, known=known or None, protocol=protocol, **common)
    frame = pl.DataFrame([result])
    sink.write(frame.drop("method") if sink.format == "table" else frame, result["method"])


def _common(reading: Any, threads: int | None, device: o.DeviceName, quiet: bool) -> dict[str, Any]:
    return {"reading": reading, "threads": threads, "device": device.value, "quiet": quiet}
