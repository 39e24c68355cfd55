"""Reading facts from files, folders, data frames and tuples."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ..errors import InputError
from ._delimited import read_delimited
from ._folder import files_in, read_folder
from ._layout import arrange, gather
from ._prolog import read_prolog
from ._rdf import read_rdf
from ._rows import Layout, ReadOptions, check_arities, numbered, place, refuse
from ._store import Facts
from ._tables import Table, as_text, of_frame, of_rows, read_json_lines, read_parquet, read_workbook
from ._text import source_name, split_name

Source = Any
"""A path, `Facts`, a pandas or Polars frame, PyKEEN's triples, tuples, or a list of those."""

_STRUCTURED = {
    **dict.fromkeys([".pl", ".pro", ".prolog"], read_prolog),
    **dict.fromkeys([".nt", ".ttl"], read_rdf),
}
_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_JSON = ".jsonl", ".ndjson", ".json"
_PARQUET = ".parquet", ".pq"
_ENDINGS = *_STRUCTURED, *_WORKBOOKS, *_JSON, *_PARQUET, ".tsv", ".csv", ".psv", ".tab", ".txt"
_UNREAD = ".rdf", ".owl", ".xml", ".jsonld", ".nq", ".trig", ".zip", ".bz2", ".xz", ".zst"


def read(
    *sources: Source,
    layout: Layout | None = None,
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Facts:
    """Read one set of facts from files, folders, frames, PyKEEN's triples, or tuples.

    A row is `head relation tail`, unless a header or `layout="relation-first"` says that it is
    `relation e1 e2 ...`. `columns` picks and orders columns, by name or by number from 1.
    """
    if layout not in (None, "triples", "relation-first"):
        raise InputError(f"layout is {layout!r}; it must be 'triples' or 'relation-first'.")
    picked = None if columns is None else tuple(map(str, columns))
    return read_facts(list(sources), ReadOptions(layout, picked, header, encoding, sheet))


def read_facts(source: Source, options: ReadOptions | None = None) -> Facts:
    if isinstance(source, Facts):
        return source
    return Facts.from_rows(read_true_rows(source, options))


def read_true_rows(source: Source, options: ReadOptions | None) -> pl.DataFrame:
    rows = read_rows(source, options)
    refuse(rows, ~pl.col("label"), "the row is labelled false, so it is not a fact.")
    return rows


def read_rows(source: Source, options: ReadOptions | None = None) -> pl.DataFrame:
    """Rows in input order: `source`, `line`, `relation`, `arguments`, `label`."""
    parts = list(_read(source, options or ReadOptions()))
    if not any(map(len, parts)):
        first = source[0] if isinstance(source, list) and source else source
        if isinstance(first, str | os.PathLike):
            raise InputError(f"{place(source_name(Path(first)), 1)}: there are no facts in it.")
        raise InputError("There are no facts: the input is empty.")
    rows = pl.concat(parts)
    check_arities(rows)
    return rows


def read_names(source: str | os.PathLike[str] | Iterable[str], encoding: str | None) -> list[str]:
    """Names from a file that has one on each line, or from an iterable."""
    if not isinstance(source, str | os.PathLike):
        return [str(name) for name in source]
    if not len(lines := gather(read_delimited(Path(source), encoding, split=False))):
        raise InputError(f"{place(str(source), 1)}: there are no names in it.")
    return lines["0"].to_list()


def _read(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    if isinstance(source, str | os.PathLike):
        yield from _read_path(Path(source), options)
    elif isinstance(source, Facts):
        yield numbered("<facts>", source.to_frame()).with_columns(label=pl.lit(None, pl.Boolean))
    elif hasattr(source, "mapped_triples"):  # PyKEEN's
        if not hasattr(source, "triples"):
            raise InputError("These PyKEEN triples have no labels. Pass a TriplesFactory.")
        frame = pl.DataFrame(source.triples, ["head", "relation", "tail"], orient="row")
        yield arrange(of_frame("<triples>", frame), ReadOptions())
    elif _is_frame(source):
        frame = source.collect() if isinstance(source, pl.LazyFrame) else source
        yield arrange(of_frame("<frame>", frame), options)
    elif not isinstance(source, Iterable):
        raise InputError(f"Cannot read facts from {type(source).__name__} objects.")
    elif (items := list(source)) and _is_row(items[0]):
        cells = [_row_cells(row, number) for number, row in enumerate(items, 1)]
        yield arrange(Table("<tuples>", [of_rows("<tuples>", cells)]), options)
    else:
        for item in items:
            yield from _read(item, options)


def _read_path(path: Path, options: ReadOptions) -> Iterator[pl.DataFrame]:
    folder = path.is_dir()
    files = files_in(path, _ENDINGS) if folder else [path]
    tables = [file for file in files if split_name(file)[1] not in _STRUCTURED]
    for file in files:
        if file not in tables:
            yield _STRUCTURED[split_name(file)[1]](file, options.encoding)
    if folder:
        yield from read_folder(tables, lambda file: _tables(file, options), options)
    else:
        yield from (arrange(table, options) for file in tables for table in _tables(file, options))


def _tables(path: Path, options: ReadOptions) -> Iterable[Table]:
    ending = split_name(path)[1]
    if ending in _UNREAD:
        raise InputError(
            f"Cannot read {path}: the formats are {', '.join(_ENDINGS)}, and .gz of those."
        )
    if ending in _WORKBOOKS:
        return read_workbook(path, options.sheet)
    if ending in _JSON:
        return [read_json_lines(path, options.encoding)]
    return [read_parquet(path) if ending in _PARQUET else read_delimited(path, options.encoding)]


def _is_frame(item: Any) -> bool:
    return hasattr(type(item), "columns")


def _is_row(item: Any) -> bool:
    """Whether `item` is one row of cells, as opposed to a source of rows."""
    if isinstance(item, str | Facts | dict) or _is_frame(item) or not hasattr(item, "__len__"):
        return False
    return len(item) > 0 and all(isinstance(x, str) or not isinstance(x, Iterable) for x in item)


def _row_cells(row: Any, number: int) -> list[str]:
    if not _is_row(row):
        raise InputError(f"<tuples>, row {number}: expected a tuple of names, not {row!r:.80}.")
    return [as_text(cell) for cell in row]
