"""Results as Parquet or as an Excel workbook. Each writer returns the number of rows."""

import io
import math
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ..errors import InputError
from ..io import WRITER

_MOST_ROWS, _MOST_CHARACTERS = 1_048_575, 32_767  # Excel's limits, less the row of the header


def write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> int:
    """The frames wait on disk, since Polars cannot append to a Parquet file."""
    with tempfile.TemporaryDirectory() as scratch:
        parts, count = list[Path](), 0
        for frame in frames:
            frame.write_parquet(part := io.BytesIO())
            parts.append(Path(scratch, str(len(parts))))
            parts[-1].write_bytes(part.getbuffer())
            count += len(frame)
        try:
            with path.open("wb") as file:
                pl.scan_parquet(parts, glob=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # which is how Polars reports a full disk
            cause = str(error).splitlines()[0].split(": ")[-1]
            raise OSError(f"Cannot write the Parquet file: {cause}.") from error
    return count


def write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> int:
    """Names are text cells, so that none becomes a formula, a number or a date."""
    import xlsxwriter

    parts, count = [], 0
    for frame in frames:  # all are checked first, since writing a full sheet takes a minute
        _check_limits(frame, count)
        parts.append(frame)
        count += len(frame)
    rows = chain([frame.columns for frame in parts[:1]], *(frame.iter_rows() for frame in parts))
    packed = io.BytesIO()
    try:
        with (
            tempfile.TemporaryDirectory() as scratch,
            xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch}) as book,
        ):
            book.set_properties({"author": WRITER})
            sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
            for number, row in enumerate(rows):
                for i, value in enumerate(row):
                    _write_cell(sheet, number, i, value, as_text)
    except xlsxwriter.exceptions.FileCreateError as error:  # which wraps a full disk
        raise OSError(f"Cannot write the workbook: {error}.") from error
    path.write_bytes(packed.getbuffer())
    return count


def _write_cell(sheet: Any, row: int, column: int, value: Any, as_text: Any) -> None:
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        sheet.write(row, column, value)
    elif value is not None:
        sheet.write_string(row, column, str(value), as_text)


def _check_limits(frame: pl.DataFrame, before: int) -> None:
    remedy = "Write a .csv or .parquet file instead."
    if before + len(frame) > _MOST_ROWS:
        raise InputError(f"An Excel sheet holds {_MOST_ROWS:,} rows, and there are more. {remedy}")
    # Excel counts a character beyond U+FFFF as two.
    text = pl.col(pl.String).str
    length = text.len_chars() + text.count_matches(r"[^\x00-\uffff]")
    if frame.select(pl.any_horizontal(False, (length > _MOST_CHARACTERS).any())).item():
        raise InputError(
            f"An Excel cell holds {_MOST_CHARACTERS:,} characters, and a name has more. {remedy}"
        )
