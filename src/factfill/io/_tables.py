"""Tables of text cells, and how typed values and data frames become them."""

import datetime
import uuid
from collections.abc import Iterable
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..errors import InputError
from ._rows import place, with_line_numbers

MAX_COLUMNS = 1000  # every row of a chunk is padded to the widest, so this bounds its memory
TOO_MANY_CELLS = f"a row can have at most {MAX_COLUMNS:,} cells."
NO_NAME = "\uffff(no name)"  # for a cell with an error or a list; refused if its column is used
DEFAULT_RELATION = "edge"  # of a table that has neither a column for the relation nor a name

_CHUNK_ROWS = 1 << 18  # about as many as in a chunk of text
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


def cell_at(chunk: pl.DataFrame, i: int) -> pl.Expr:
    return pl.col(str(i)) if i < chunk.width - 2 else pl.repeat("", pl.len())


def without_row(chunk: pl.DataFrame, row: list[str]) -> pl.DataFrame:
    """Drop every copy of the row: concatenated files repeat their header."""
    return chunk.filter(pl.any_horizontal(cell_at(chunk, i) != cell for i, cell in enumerate(row)))


def without_trailing_blanks(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def chunk_from_cells(source: str, rows: list[list[str]], lines: list[int]) -> pl.DataFrame:
    widths = list(map(len, rows))
    check_width(source, width := max(widths), lines[widths.index(width)])
    cells = {str(i): [row[i] if i < len(row) else "" for row in rows] for i in range(width or 1)}
    try:
        table = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    except UnicodeError as error:
        raise InputError(f"{source}: a name is not valid Unicode.") from error
    return with_line_numbers(source, table).with_columns(line=pl.Series(lines, dtype=pl.UInt32))


def check_width(source: str, width: int, line: int | None = None) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{place(source, line)}: {TOO_MANY_CELLS}")


def pair_copies(names: list[str]) -> set[str]:
    """The `head` and `tail` that follow a list `arguments` in results, and only repeat it."""
    return {"head", "tail"}.intersection(names[names.index("arguments") :])


def table_from_frame(source: str, frame: Any) -> Table:
    """From pandas or Polars. A column `arguments` of lists is spread over several."""
    check_width(source, len(frame.columns))
    if not isinstance(frame, pl.DataFrame):
        frame = frame.reset_index() if any(frame.index.names) and frame.shape[1] < 3 else frame
        names = list(map(str, frame.columns))
        columns = [_from_pandas(column) for _, column in frame.items()]
    else:
        frame = frame.select(pl.exclude(r"^__index_level_\d+__$"))
        names, columns = frame.columns, frame.get_columns()
    header, cells, copies = list[str](), list[pl.Series](), set[str]()
    for name, column in zip(names, columns, strict=True):
        if name == "arguments" and isinstance(column.dtype, pl.List | pl.Array):
            lists = column.cast(pl.List(column.dtype.inner)).list
            longest: Any = lists.len().clip(0, MAX_COLUMNS).max() or 1
            header += [f"arg{i + 1}" for i in range(longest)]
            cells += [lists.get(i, null_on_oob=True) for i in range(longest)]
            copies = pair_copies(names)
        elif name not in copies:
            header.append(name)
            cells.append(column)
    texts = {str(i): _as_text_column(column).fill_null("") for i, column in enumerate(cells)}
    chunks = with_line_numbers(source, pl.DataFrame(texts)).iter_slices(_CHUNK_ROWS)
    unnamed = all(name.removeprefix("column_").isdecimal() for name in header)
    return Table(source, chunks, None if unnamed else header)


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind == "f":  # as objects they would be widened to 64 bits
        return pl.Series(column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan))
    values = column.astype(object).where(column.notna(), None).tolist()
    if column.name == "arguments" and values and not isinstance(values[0], str):
        return pl.Series([list(map(as_text, names)) for names in values], dtype=pl.List(pl.String))
    texts = [value if type(value) is str else as_text(value) for value in values]
    return pl.Series(texts, dtype=pl.String)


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
