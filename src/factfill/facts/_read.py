"""Reading facts from files, data frames and tuples."""

import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import polars as pl

from ..errors import InputError
from ._delimited import read_cells
from ._layout import arrange
from ._rows import Layout, ReadOptions, check_rows, refuse
from ._store import Facts

Source = Any
"""A path, `Facts`, a pandas or Polars frame, an iterable of tuples, or a list of those."""


def read(
    *sources: Source,
    layout: Layout | None = None,
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Facts:
    """Read one set of facts from paths, pandas or Polars frames, or iterables of tuples.

    A row is `head relation tail`, unless a header or `layout="relation-first"` says that it is
    `relation e1 e2 ...`. `columns` picks and orders columns, by name or by number from 1.
    """
    if layout not in (None, "triples", "relation-first"):
        raise InputError(f"layout is {layout!r}; it must be 'triples' or 'relation-first'.")
    picked = None if columns is None else tuple(map(str, columns))
    return read_facts(list(sources), ReadOptions(layout, picked, header, encoding))


def read_facts(source: Source, options: ReadOptions | None = None) -> Facts:
    if isinstance(source, Facts):
        return source
    rows = read_rows(source, options)
    refuse(rows, ~pl.col("label"), "the row is labelled false, so it is not a fact.")
    return Facts.from_rows(rows)


def read_rows(source: Source, options: ReadOptions | None = None) -> pl.DataFrame:
    """Rows in input order: `source`, `line`, `relation`, `arguments`, `label`."""
    rows = _read(source, options or ReadOptions())
    check_rows(rows)
    return rows


def read_names(source: str | os.PathLike[str] | Iterable[str], encoding: str | None) -> list[str]:
    """Names from a file that has one on each line, or from an iterable."""
    if isinstance(source, str | os.PathLike):
        return read_cells(Path(source), encoding, split=False)["cells"].list.first().to_list()
    return [str(name) for name in source]


def _read(source: Source, options: ReadOptions) -> pl.DataFrame:
    if isinstance(source, str | os.PathLike):
        return arrange(read_cells(Path(source), options.encoding), options, None)
    if isinstance(source, Facts):
        return _numbered("<facts>", source.to_frame()).with_columns(label=pl.lit(None, pl.Boolean))
    if hasattr(source, "columns"):
        return _read_frame(source, options)
    if not isinstance(source, Iterable):
        raise InputError(f"Cannot read facts from {type(source).__name__} objects.")
    items = list(source)
    if not items:
        raise InputError("There are no facts: the input is empty.")
    if not _is_row(items[0]):
        return pl.concat([_read(item, options) for item in items])
    cells = [_row_cells(row, number) for number, row in enumerate(items, 1)]
    table = pl.DataFrame({"cells": cells}, schema={"cells": pl.List(pl.String)})
    return arrange(_numbered("<tuples>", table), options, None)


def _is_row(item: Any) -> bool:
    """Whether `item` is one row of cells, as opposed to a source of rows."""
    if isinstance(item, str | Facts) or hasattr(item, "columns") or not hasattr(item, "__len__"):
        return False
    return len(item) > 0 and all(isinstance(x, str) or not isinstance(x, Iterable) for x in item)


def _row_cells(row: Any, number: int) -> list[str]:
    if not _is_row(row):
        raise InputError(f"<tuples>, row {number}: expected a tuple of names, not {row!r:.80}.")
    return [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    if isinstance(cell, str | Integral):
        return str(cell)
    if cell is None or cell != cell:  # NaN is pandas' missing value
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _read_frame(frame: Any, options: ReadOptions) -> pl.DataFrame:
    names = [str(name) for name in frame.columns]
    if not len(frame):
        raise InputError("There are no facts: the data frame is empty.")
    if not isinstance(frame, pl.DataFrame):
        columns = frame.astype(object).where(frame.notna(), None).to_numpy().T
        frame = pl.DataFrame([pl.Series(list(map(_text, column))) for column in columns])
    elif "relation" in names and frame.schema.get("arguments") == pl.List(pl.String):
        cells = pl.concat_list("relation", "arguments").list.eval(pl.element().fill_null(""))
        table = _numbered("<frame>", frame.select(cells=cells))
        return arrange(table, ReadOptions("relation-first", header=False), None)
    table = frame.select(cells=pl.concat_list(pl.all().cast(pl.String).fill_null("")))
    return arrange(_numbered("<frame>", table), options, names)


def _numbered(source: str, table: pl.DataFrame) -> pl.DataFrame:
    numbered = table.with_row_index("line", 1)
    return numbered.select(pl.lit(source, pl.Categorical).alias("source"), pl.all())
