"""Tables whose columns have names and types of their own, from files and frames."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..errors import InputError
from ._files import File
from ._formats import parse
from ._header_detection import split_first_row
from ._json import table_from_records
from ._parquet import PARQUET, parquet_frame
from ._rows import ReadOptions, refuse
from ._tables import NO_NAME, Sample, Table, as_text, concat_chunks


class WideTable(NamedTuple):
    """The columns of `cells` are called 0, 1... until `with_header` has named them."""

    source: str  # as for `place`
    name: str
    cells: pl.DataFrame
    lines: pl.Series  # the number of each row in its source
    header: list[str] | None  # None if it may still be the first row of `cells`
    marks_blanks: bool  # whether its format has nulls, so that no text stands for a blank

    def with_header(self) -> "WideTable":
        """Its columns named by its header, or else by its first row below any titles."""
        header, cells, lines = self.header, self.cells, self.lines
        if header is None:
            rows = cells.select(pl.lit(self.source).alias("source"), lines.alias("line"), pl.all())
            body = split_first_row(Sample(self.source, rows, []))[1]
            header, cells, lines = body.names, body.cells[:, 2:], body.cells["line"]
            beyond = pl.any_horizontal(
                False, *(pl.col(x) != "" for x in cells.columns[len(header) :])
            )
            problem = (
                "the row has more cells than the header. Quote a cell that holds the separator."
            )
            refuse(body.cells, beyond, problem)
        named = dict[str, pl.Series]()
        for name, column in zip(header, cells.get_columns(), strict=False):
            if name in named:
                raise InputError(f"{self.source.strip('<>')}: two columns are called {name!r}.")
            if name:  # an unnamed one holds the row numbers that pandas and R write
                named[name] = column
        return self._replace(cells=pl.DataFrame(named), lines=lines, header=list(named))


def is_frame(item: Any) -> bool:
    return hasattr(type(item), "columns")


def wide_tables(source: Any, options: ReadOptions) -> Iterator[WideTable | pl.DataFrame]:
    """Those of a file, a frame or a list of dictionaries. RDF and Prolog give rows of facts."""
    if is_frame(source):
        yield from_frame("<frame>", "frame", source)
    elif not isinstance(source, str | os.PathLike | File):
        yield _from_text(table_from_records("<records>", enumerate(source, 1)), "records")
    elif (file := source if isinstance(source, File) else File(Path(source))).ending in PARQUET:
        with file.open() as stream:
            yield from_frame(f"<{file}>", file.stem, parquet_frame(file, stream.read()))
    else:
        parsed = list(parse(file, replace(options, wide=True, sheet=None)))
        for table in parsed:
            name = table.relation if len(parsed) > 1 and isinstance(table, Table) else file.stem
            yield _from_text(table, name) if isinstance(table, Table) else table


def from_frame(source: str, name: str, frame: Any) -> WideTable:
    """From pandas or Polars. An index that has a name counts as a column."""
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if isinstance(frame, pl.DataFrame):
        frame = frame.select(pl.exclude(r"^__index_level_\d+__$"))
        header, columns = frame.columns, frame.get_columns()
    else:
        frame = (
            frame.reset_index()
            if any(frame.index.names) or frame.index.dtype.kind == "O"
            else frame
        )
        header, columns = list(map(str, frame.columns)), [_from_pandas(x) for _, x in frame.items()]
    cells = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
    return WideTable(source, name, cells, pl.int_range(1, len(cells) + 1, eager=True), header, True)


def from_values(values: Sequence[Any]) -> pl.Series:
    """A column of Python values. If they are of several types, it is text. Binary data is not."""
    types = set(map(type, values)) - {type(None)}
    if not types or types <= {bytes, memoryview}:
        return pl.Series(values, dtype=pl.Binary if types else pl.Null)
    if types <= {list, tuple, np.ndarray}:
        return pl.Series([x if x is None else list(x) for x in values], strict=False)
    if types <= {int, float}:
        numbers = pl.Series(values, dtype=pl.Float64 if float in types else pl.Int64, strict=False)
        if numbers.null_count() == values.count(None):  # else some are too large
            return numbers
    return pl.Series(
        values if types == {str} else [x if x is None else as_text(x) for x in values],
        dtype=pl.String,
    )


def _from_pandas(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiubM":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    return from_values(column.astype(object).where(column.notna(), None).tolist())


def _from_text(table: Table, name: str) -> WideTable:
    """A spreadsheet's error value, such as #N/A, counts as a blank."""
    if not len(rows := concat_chunks(table.chunks)):
        return WideTable(
            table.source, name, pl.DataFrame(), pl.Series([], dtype=pl.Int64), [], False
        )
    cells = rows[:, 2:].select(pl.all().replace(NO_NAME, ""))
    return WideTable(table.source, name, cells, rows["line"], table.names, table.names is not None)
