"""`factfill fill` and `factfill check`"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from ._options import Quiet, TableReading, Threads, flag, path_or_url, start
from ._output import Output, Sink

Sources = Annotated[
    list[Any],
    Argument(
        metavar="SOURCE",
        parser=path_or_url,
        help="A SQLite or DuckDB file, a database URL, a folder of tables, a workbook, or tables.",
    ),
]


@dataclass
class CellOptions(TableReading):
    column: Annotated[
        list[str] | None, Option(metavar="TABLE.COLUMN", help="Only this one. May be repeated.")
    ] = None
    time: Annotated[float | None, Option(metavar="SECONDS", help="Stop after this long.")] = None
    threads: Threads = None
    quiet: Quiet = False


def fill(
    source: Sources,
    out: Output,
    options: CellOptions,
    completed: Annotated[
        bool, flag("--completed", "Write the whole table, with the filled cells marked.")
    ] = False,
) -> None:
    """Propose a value for each blank cell of a database."""
    sink = out.sink(source)
    start(options.quiet)
    from ..api import _cells, runtime

    with runtime(options.threads, options.quiet):
        columns = _cells.open_columns(source, options.column, options.options(), filling=True)
        if completed:
            return sink.write_table(_cells.completed_table(columns, options.time))
        return _write(sink, list(_cells.filled_cells(columns, options.time)), _cells.FILL_FIELDS)


def check(source: Sources, out: Output, options: CellOptions) -> None:
    """List the doubtful cells of a database, each with a likelier value."""
    sink = out.sink(source)
    start(options.quiet)
    from ..api import _cells, runtime

    with runtime(options.threads, options.quiet):
        columns = _cells.open_columns(source, options.column, options.options(), filling=False)
        _write(sink, _cells.doubtful_cells(columns, options.time), _cells.CHECK_FIELDS)


def _write(sink: Sink, records: list[dict[str, Any]], fields: Sequence[str]) -> None:
    """JSON keeps each value's own type. On a terminal, a field that no cell has is left out."""
    import polars as pl

    from ..api._cells import as_frame

    if sink.format == "jsonl":
        return sink.write_records(
            {x: record[x] for x in fields if x in record} for record in records
        )
    frame = as_frame(records, fields)
    if sink.format != "parquet":
        frame = frame.with_columns(pl.col("key").cast(pl.List(pl.String)).list.join(", "))
    if sink.format == "table" and records:
        frame = frame.select(column.name for column in frame if column.count())
    return sink.write(frame)
