"""Tables of text cells, and those that come from frames, tuples, Parquet, Excel and JSON Lines."""

import datetime
import json
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ..errors import InputError, suggest
from ._rows import numbered, place
from ._text import SPACES, opened, read_lines, source_name

MOST_COLUMNS = 1000
TOO_WIDE = f"a row can have at most {MOST_COLUMNS:,} cells."

_ROWS = 1 << 18


class Table(NamedTuple):
    """Each chunk has the columns `source` and `line`, and then `0`, `1`... An empty cell is ""."""

    source: str
    chunks: Iterable[pl.DataFrame]
    names: list[str] | None = None  # the header, where the format keeps it apart from the rows


def as_text(cell: Any) -> str:
    """A typed value as a name. It is what a spreadsheet would write to a CSV file."""
    if isinstance(cell, str | Integral):
        return str(cell)
    if cell is None or cell != cell:  # NaN is pandas' missing value
        return ""
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time() and not cell.tzinfo:
        return str(cell.date())
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def of_rows(
    source: str, rows: Sequence[Sequence[str]], lines: Sequence[int] | None = None
) -> pl.DataFrame:
    widths = list(map(len, rows))
    lines, width = lines or range(1, len(rows) + 1), max(widths, default=0)
    if width > MOST_COLUMNS:
        raise InputError(f"{place(source, lines[widths.index(width)])}: {TOO_WIDE}")
    cells = {str(i): [row[i] if i < len(row) else "" for row in rows] for i in range(width or 1)}
    try:
        table = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
    except UnicodeError as error:
        raise InputError(f"{source}: a name is not valid Unicode.") from error
    return numbered(source, table).with_columns(line=pl.Series(lines, dtype=pl.UInt32))


def of_frame(source: str, frame: Any) -> Table:
    """From pandas or Polars. A column `arguments` of lists is spread over several."""
    if not isinstance(frame, pl.DataFrame):
        frame = frame.reset_index() if any(frame.index.names) and frame.shape[1] < 3 else frame
        names, columns = list(map(str, frame.columns)), [_of_pandas(c) for _, c in frame.items()]
    else:
        frame = frame.select(pl.exclude(r"^__index_level_\d+__$"))
        names, columns = frame.columns, frame.get_columns()
    cells: list[tuple[str, pl.Series]] = []
    for name, column in zip(names, columns, strict=True):
        if name == "arguments" and column.dtype.is_nested():
            lists = column.cast(pl.List(pl.String)).list
            longest: Any = lists.len().clip(0, MOST_COLUMNS).max() or 1
            cells += [(f"arg{i + 1}", lists.get(i, null_on_oob=True)) for i in range(longest)]
        else:
            cells.append((name, _names_of(column)))
    table = pl.DataFrame({str(i): column.fill_null("") for i, (_, column) in enumerate(cells)})
    header = [name for name, _ in cells]
    unnamed = all(name.removeprefix("column_").isdecimal() for name in header)
    return Table(source, numbered(source, table).iter_slices(_ROWS), None if unnamed else header)


def _of_pandas(column: Any) -> pl.Series:
    values = column.astype(object).where(column.notna(), None).tolist()
    if column.name == "arguments" and values and not isinstance(values[0], str):
        return pl.Series([list(map(as_text, each)) for each in values], dtype=pl.List(pl.String))
    return pl.Series([x if type(x) is str else as_text(x) for x in values], dtype=pl.String)


def _names_of(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_nested():  # such as a list of tags: no name, but no harm in a column that is unused
        return pl.repeat("", len(column), eager=True)
    if kind.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if kind in (pl.Datetime, pl.Duration, pl.Boolean, pl.Object, pl.Binary):
        text = (x.decode(errors="backslashreplace") if isinstance(x, bytes) else x for x in column)
        return pl.Series(list(map(as_text, text)), dtype=pl.String)
    return column.cast(pl.String)


def read_parquet(path: Path) -> Table:
    try:
        with opened(path) as file:
            return of_frame(f"<{path}>", pl.read_parquet(file))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path} is not a Parquet file, or it is damaged.") from error


def read_workbook(path: Path, sheet: str | None) -> Iterator[Table]:
    """A table for each visible sheet that is not empty, or for the one that is named."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with opened(path) as file:
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(
                f"--sheet: {path} has no sheet {sheet!r}.{suggest(sheet, book.sheet_names)}"
            )
        visible = [
            each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        names = visible if sheet is None else [sheet]
        loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sheets = {name: each.to_python(skip_empty_area=False) for name, each in loaded.items()}
    except (CalamineError, OverflowError) as error:
        raise InputError(
            f"{path} is not a workbook, or it is damaged or has a password."
        ) from error
    sheets = {name: rows for name, rows in sheets.items() if rows}
    for name, rows in sheets.items():
        source = f"<{path}, sheet {name!r} (see --sheet)>" if len(sheets) > 1 else f"<{path}>"
        cells = [[as_text(cell).strip(SPACES) for cell in row] for row in rows]
        yield Table(source, [of_rows(source, cells)])


def read_json_lines(path: Path, encoding: str | None) -> Table:
    """Each line is an array of cells, or an object whose keys are the header.

    Numbers keep their spelling, so `1e3` and `1000` are two names.
    """
    source, keys, chunks, kinds = source_name(path), dict[str, int](), [], set()
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    for chunk in read_lines(path, encoding):
        chunk, rows = chunk.filter(pl.col("text").str.strip_chars() != ""), []
        for line, text in zip(chunk["line"].to_list(), chunk["text"].to_list(), strict=True):
            try:
                record = decode(text)
            except (ValueError, RecursionError):
                record = None
            kinds.add(type(record))
            if kinds not in ({dict}, {list}):
                raise InputError(
                    f"{place(source, line)}: every line must be one JSON object, or one array."
                )
            cells = _placed(record, keys) if isinstance(record, dict) else record
            rows.append(
                [x if type(x) is str else json.dumps(x) if type(x) is bool else "" for x in cells]
            )
        chunks.append(of_rows(source, rows, chunk["line"].to_list()))
    return Table(source, chunks, list(keys) or None)


def _placed(record: dict[str, Any], keys: dict[str, int]) -> list[Any]:
    """The values, each in the column of its key. New keys get new columns."""
    if isinstance(record.get("arguments"), list):
        record |= {f"arg{i}": name for i, name in enumerate(record.pop("arguments"), 1)}
    for key in record:
        keys.setdefault(key, len(keys))
    return [record.get(key) for key in keys]
