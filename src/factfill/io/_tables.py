"""Tables of text cells, and how typed values and data frames become them."""

import datetime
import uuid
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..errors import InputError
from ._rows import with_line_numbers, place

MAX_COLUMNS = 1000
TOO_MANY_CELLS = f"a row can have at most {MAX_COLUMNS:,} cells."
NO_NAME = "\uffff(no name)"
"""Stands for a cell that holds an error or a list. It does no harm in a column that is left out."""
DEFAULT_RELATION = "edge"
"""The relation of a table that has neither a column for it nor a name of its own."""

_CHUNK_ROWS = 1 << 18  # in a chunk: about as many as in a chunk of text
_MAX_DIGITS = 21  # of a whole float that is written out, as in JSON; 64-bit integers have 20


class Table(NamedTuple):
    """Each chunk has the columns `source` and `line`, and then `0`, `1`... An empty cell is ""."""

    source: str
    chunks: Iterable[pl.DataFrame]
    names: list[str] | None = None  # the header, where the format keeps it apart from the rows
    relation: str = DEFAULT_RELATION  # of the rows, if no column has it


def as_text(cell: Any) -> str:
    """A typed value as a name, which is the same whichever library or format it comes from."""
    if isinstance(cell, str | Integral):
        return str(cell)
    if isinstance(cell, bytes):
        text = cell.decode(errors="surrogateescape")
        if len(cell) == 16 and not text.isprintable():  # Polars drops Parquet's mark of a UUID
            return str(uuid.UUID(bytes=cell))
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list | dict | np.ndarray):
        return NO_NAME
    if cell is None or type(cell).__name__ == "NAType" or cell != cell:  # pandas' NA, NaN, NaT
        return ""
    if isinstance(cell, float | np.floating):
        number = float(str(cell))  # the shortest digits for its own precision: float32 0.1 is 0.1
        whole = number.is_integer() and abs(number) < 10**_MAX_DIGITS
        return str(int(Decimal(str(number)))) if whole else str(number)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time() and not cell.tzinfo:
        return str(cell.date())
    return str(cell)


def chunk_from_cells(
    source: str, rows: Sequence[Sequence[str]], lines: Sequence[int] | None = None
) -> pl.DataFrame:
    widths = list(map(len, rows))
    lines, width = lines or range(1, len(rows) + 1), max(widths, default=0)
    if width > MAX_COLUMNS:
        raise InputError(f"{place(source, lines[widths.index(width)])}: {TOO_MANY_CELLS}")
    cells = {str(i): [row[i] if i < len(row) else "" for row in rows] for i in range(width or 1)}
    try:
        table = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    except UnicodeError as error:
        raise InputError(f"{source}: a name is not valid Unicode.") from error
    return with_line_numbers(source, table).with_columns(line=pl.Series(lines, dtype=pl.UInt32))


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{place(source, None)}: {TOO_MANY_CELLS}")


def table_from_frame(source: str, frame: Any) -> Table:
    """From pandas or Polars. A column `arguments` of lists is spread over several."""
    check_width(source, len(frame.columns))
    if not isinstance(frame, pl.DataFrame):
        frame = frame.reset_index() if any(frame.index.names) and frame.shape[1] < 3 else frame
        names, columns = list(map(str, frame.columns)), [_from_pandas(c) for _, c in frame.items()]
    else:
        frame = frame.select(pl.exclude(r"^__index_level_\d+__$"))
        names, columns = frame.columns, frame.get_columns()
    cells: list[tuple[str, pl.Series]] = []
    for name, column in zip(names, columns, strict=True):
        if name == "arguments" and isinstance(column.dtype, pl.List | pl.Array):
            lists = column.cast(pl.List(column.dtype.inner)).list
            longest: Any = lists.len().clip(0, MAX_COLUMNS).max() or 1
            cells += [(f"arg{i + 1}", lists.get(i, null_on_oob=True)) for i in range(longest)]
        else:
            cells.append((name, column))
    table = pl.DataFrame({str(i): _as_text_column(x).fill_null("") for i, (_, x) in enumerate(cells)})
    header = [name for name, _ in cells]
    unnamed = all(name.removeprefix("column_").isdecimal() for name in header)
    return Table(source, with_line_numbers(source, table).iter_slices(_CHUNK_ROWS), None if unnamed else header)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "f":  # as objects they would be widened to 64 bits
        return pl.Series(column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan))
    values = column.astype(object).where(column.notna(), None).tolist()
    if column.name == "arguments" and values and not isinstance(values[0], str):
        return pl.Series([list(map(as_text, names)) for names in values], dtype=pl.List(pl.String))
    return pl.Series([x if type(x) is str else as_text(x) for x in values], dtype=pl.String)


def _as_text_column(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_integer() or kind in (pl.String, pl.Categorical, pl.Enum, pl.Date, pl.Null):
        return column.cast(pl.String)
    if kind.is_nested():
        return column.is_null().replace_strict({True: "", False: NO_NAME}, return_dtype=pl.String)
    if kind == pl.Object:
        return pl.Series(list(map(as_text, column)), dtype=pl.String)
    if hasattr(kind, "ext_storage"):  # an extension type, such as Parquet's JSON
        return _as_text_column(column.ext.storage())
    distinct = column.drop_nulls().unique()
    values = distinct.to_numpy() if kind.is_float() else distinct.to_list()
    names = pl.Series(list(map(as_text, values)), dtype=pl.String)
    return column.replace_strict(distinct, names, default="", return_dtype=pl.String)
