"""`factfill.fill` and `factfill.check`: the blank and the doubtful cells of a database."""

import math
import time as clock
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError
from ..io import ReadOptions, Source
from ..io.databases import read_database
from ..options import option
from ..progress import Progress, counted, log
from ..stopping import OutOfTime, timed
from ._runtime import runtime
from ._table_columns import TableColumn, TableColumns
from ._values import Record, value_columns

_DOUBTFUL = 0.9  # a cell is listed if it is less likely than this to be right
_FIGURES = "probability", "suggestion_probability"
FILL_FIELDS = "table", "key", "column", "value", "name", "probability", "low", "high", "why"
CHECK_FIELDS = (
    "table",
    "key",
    "column",
    "value",
    "probability",
    "suggestion",
    "name",
    "suggestion_probability",
    "low",
    "high",
    "why",
)


def fill(
    source: Source,
    *,
    column: str | Sequence[str] | None = None,
    completed: bool = False,
    time: float | None = None,
    keys: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    blanks: Sequence[str] = (),
    reading: ReadOptions | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> pl.DataFrame:
    """Propose a value for each blank cell of a database. The source is only read.

    Returns a row for each cell: `table`, `key`, `column`, `value`, the `name` of the row that a
    foreign key leads to, a class's `probability`, a number's 80% interval from `low` to `high`,
    and `why`. A column that cannot be predicted is left out, with a note.

    Args:
        source: A SQLite or DuckDB file, a URL, a folder of tables, a workbook, one table, a frame,
            or a dictionary of frames by their names.
        column: One or several, such as `Track.GenreId`. By default, all that have blanks.
        completed: Return the whole table of those columns instead, with the filled cells marked.
        time: The most seconds to spend once the source is read. Columns may then be left out.
        keys, types, blanks: What the source does not say itself; see docs/databases.md.
    """
    with runtime(threads, quiet):
        columns = open_columns(source, column, _options(reading, keys, types, blanks), filling=True)
        if completed:
            return completed_table(columns, time)
        return as_frame(list(filled_cells(columns, time)), FILL_FIELDS)


def check(
    source: Source,
    *,
    column: str | Sequence[str] | None = None,
    time: float | None = None,
    keys: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    blanks: Sequence[str] = (),
    reading: ReadOptions | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> pl.DataFrame:
    """List the doubtful cells of a database, the worst first. The options are those of `fill`.

    Returns `table`, `key`, `column`, the cell's `value`, the `probability` that it is right, and a
    `suggestion` with its `name`, its `suggestion_probability` or `low` and `high`, and `why`.
    """
    with runtime(threads, quiet):
        columns = open_columns(
            source, column, _options(reading, keys, types, blanks), filling=False
        )
        return as_frame(doubtful_cells(columns, time), CHECK_FIELDS)


def _options(
    reading: ReadOptions | None,
    keys: Sequence[str],
    types: Mapping[str, str] | None,
    blanks: Sequence[str],
) -> ReadOptions:
    reading = reading or ReadOptions()
    given = {"keys": keys, "types": types, "blanks": blanks}
    return replace(reading, **{name: value for name, value in given.items() if value})  # type: ignore[arg-type]


def open_columns(
    source: Source, column: str | Sequence[str] | None, reading: ReadOptions, *, filling: bool
) -> list[TableColumn]:
    """Those that are named or, by default, all that there is something to do for."""
    every = TableColumns(read_database(source, reading))
    if column:
        return list(dict.fromkeys(map(every.find, [column] if isinstance(column, str) else column)))
    columns = [found for found in every.columns if not filling or len(found.blank_rows)]
    if not columns:
        log.warning("No column has a blank to fill." if filling else "There is no column to check.")
    return columns


def _in_turn(
    columns: list[TableColumn],
    seconds: float | None,
    work: Callable[[TableColumn], Iterator[Record]],
) -> Iterator[Record]:
    """A column may take twice its even share of the time that is left."""
    if seconds is not None and not seconds > 0:
        raise InputError(f"{option('time')} is {seconds}; it must be a positive number of seconds.")
    end = clock.monotonic() + (seconds or math.inf)
    with Progress("Columns", len(columns)) as bar:
        for i, column in enumerate(columns):
            now, records = clock.monotonic(), list[Record]()
            deadline = now + (end - now) * min(1, 2 / (len(columns) - i))
            try:
                with timed(lambda deadline=deadline: deadline - clock.monotonic()):  # type: ignore[misc]
                    records.extend(work(column))
            except OutOfTime:
                log.warning(f"{column.name}: not finished. More {option('time')} would do it.")
            yield from records
            bar.update()


def filled_cells(columns: list[TableColumn], seconds: float | None) -> Iterator[Record]:
    return _in_turn(columns, seconds, TableColumn.filled)


def doubtful_cells(columns: list[TableColumn], seconds: float | None) -> list[Record]:
    found = list(_in_turn(columns, seconds, lambda column: column.doubtful(_DOUBTFUL)))
    log.info(f"{counted(len(found), 'doubtful cell')}.")
    return sorted(found, key=lambda record: record["probability"])


def as_frame(records: list[Record], fields: Sequence[str]) -> pl.DataFrame:
    """A field whose values are of several sorts, as those of several columns may be, is text."""
    cells: dict[str, Any] = {name: [record.get(name) for record in records] for name in fields}
    values = value_columns({x: cells[x] for x in fields if x in ("value", "suggestion")})
    values |= value_columns({x: cells[x] for x in ("low", "high")})
    whole = all(isinstance(part, int) for key in cells["key"] for part in key)
    keys = cells["key"] if whole else [list(map(str, key)) for key in cells["key"]]
    values["key"] = pl.Series(keys, dtype=pl.List(pl.Int64 if whole else pl.String))
    types = {name: pl.Float64 if name in _FIGURES else pl.String for name in fields}
    return pl.DataFrame(
        {x: values[x] if x in values else pl.Series(cells[x], dtype=types[x]) for x in fields}
    )


def completed_table(columns: list[TableColumn], seconds: float | None) -> pl.DataFrame:
    """After each column that was filled come its marks, and the probabilities or the intervals."""
    if len(tables := {column.table for column in columns}) != 1:
        names = ", ".join(sorted(repr(table.name) for table in tables)) or "no table"
        raise InputError(
            f"{option('completed', True)} gives one table, and the blanks are in {names}. Choose "
            f"with {option('column')}."
        )
    (table,), by_column = tables, dict[str, list[Record]]()
    for record in filled_cells(columns, seconds):
        by_column.setdefault(record["column"], []).append(record)
    result = dict[str, pl.Series]()
    for name, typed in table.columns.items():
        result[name] = typed.written
        if not (records := by_column.get(name)):
            continue
        rows, cells = [record["row"] for record in records], typed.written.to_list()
        for row, record in zip(rows, records, strict=True):
            cells[row] = record["value"]
        result |= value_columns({name: cells})
        place = np.full(table.rows, len(rows))
        place[rows] = np.arange(len(rows))
        marks = {"filled": pl.Series(place < len(rows))}
        for field in (x for x in ("probability", "low", "high") if x in records[0]):
            marks[field] = value_columns({field: [*(x[field] for x in records), None]})[field][
                place
            ]
        for ending, mark in marks.items():
            label = f"{name}_{ending}"
            while label in table.columns or label in result:
                label += "_"
            result[label] = mark
    return pl.DataFrame(result)
