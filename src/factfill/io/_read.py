"""Reading facts from files, folders, data frames and tuples."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from threading import Thread
from typing import Any, get_args

import polars as pl

from ..errors import InputError
from ..files import is_url
from ..options import option
from ..progress import counted, log
from ..store import Fact, Facts, Labels
from ._attributes import with_attributes
from ._delimited import whole_lines
from ._files import File, read_lines
from ._folder import read_path
from ._formats import DATA_ENDINGS
from ._json import table_from_records
from ._prolog import name_by_arity
from ._rows import Layout, ReadOptions, place, refuse, rows_from_tuples, with_line_numbers
from ._table_rows import table_to_rows
from ._tables import Table, as_text, chunk_from_cells, concat_chunks, table_from_frame
from ._wide_tables import is_frame
from .databases import Database, as_graph, database_of, looks_like_database, read_database

Source = Any
"""A path, `Facts`, a pandas or Polars frame, PyKEEN's triples, tuples, or a list of those."""
_IS_FALSE = ~pl.col("label").fill_null(True)
_IMPORTING_PROCESS = os.getpid()
_PROBE_SECONDS = 5  # the probe takes milliseconds; the margin keeps a busy machine from failing it


def read(
    *sources: Source,
    layout: Layout | None = None,
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    truth: str | int | None = None,
    ignore: Sequence[str | int] | str | int = (),
    drop_false: bool = False,
    comments: bool | None = None,
    attributes: Source = None,
    types: Mapping[str, str] | None = None,
    blanks: Sequence[str] = (),
    keys: Sequence[str] = (),
) -> Facts:
    """Read one set of facts from files, folders, frames, PyKEEN's triples, or tuples.

    A row is `head relation tail`, unless a header or `layout="relation-first"` says that it is
    `relation e1 e2 ...`. `columns` picks and orders columns, by name or by number from 1. `truth`
    is the column that says which rows are true, and `ignore` are columns that do not. A false row
    is an error, unless `drop_false`. `comments` is whether a line that starts with `#` is one.

    `attributes` is a table with a row for each entity. `types` gives the type of any of its
    columns, and `blanks` what stands for a blank in them. A database is read as a graph of its
    rows, with the `keys` that it does not declare.
    """
    if layout not in (None, *get_args(Layout)):
        raise InputError(f"layout is {layout!r}; it must be one of {get_args(Layout)}.")
    inputs = [part for given in sources for part in (given if _are_sources(given) else [given])]
    picks = None if columns is None else tuple(columns)
    options = ReadOptions(layout, picks, header, encoding, sheet, truth=truth, ignore=ignore)
    options = replace(options, drop_false=drop_false, comments=comments, shared=len(inputs) > 1)
    options = replace(options, types=types or {}, blanks=blanks, keys=keys)
    return with_attributes(read_facts(inputs, options), attributes, options)


def read_facts(source: Source, options: ReadOptions | None = None) -> Facts:
    _check_not_forked()
    options = options or ReadOptions()
    listed = _are_sources(source) or (
        isinstance(source, list) and len(source) == 1 and not _is_row(source[0])
    )
    sources = source if listed else [source]
    if len(sources) == 1 and isinstance(sources[0], Facts):
        return sources[0]
    if len(sources) == 1:
        found = rows_or_database(sources[0], options)
        return as_graph(found) if isinstance(found, Database) else Facts.from_rows(found)
    if options.layout == "tables":
        return as_graph(read_database(sources, options))
    sources = [as_graph(tables) if (tables := database_of(x, options)) else x for x in sources]
    facts = Facts.from_rows(read_true_rows(sources, options))
    attributes = {
        k: x for item in sources if isinstance(item, Facts) for k, x in item.attributes.items()
    }
    return facts.described(attributes) if attributes else facts


def rows_or_database(source: Source, options: ReadOptions) -> pl.DataFrame | Database:
    """A workbook or a lone table counts as a database only if it cannot be read as facts."""
    if database := database_of(source, options):
        return database
    try:
        return read_true_rows(source, options)
    except InputError:
        if not looks_like_database(source, options):
            raise
    return read_database(source, options)


def read_labels(source: Source, options: ReadOptions | None = None) -> Labels:
    if isinstance(source, Facts):
        return Labels(source, None)
    rows = read_rows(source, options)
    true, false = rows.filter(~_IS_FALSE), rows.filter(_IS_FALSE)
    if not len(true):
        raise InputError(f"{rows['source'][0]}: no tuple is labelled true.")
    if not len(false):
        return Labels(Facts.from_rows(true), None)
    both = false.join(true, on=["relation", "arguments"], how="semi", maintain_order="left")
    refuse(both, True, "this tuple is labelled both true and false.")
    partial = frozenset(false["relation"].unique())
    return Labels(Facts.from_rows(true), Facts.from_rows(false), partial)


def read_true_rows(source: Source, options: ReadOptions | None) -> pl.DataFrame:
    options = replace(options or ReadOptions(), as_facts=True)
    rows = read_rows(source, options)
    if not options.drop_false:
        remedy = f"{option('drop_false', True)} leaves such rows out."
        refuse(rows, _IS_FALSE, f"the row is labelled false, so it is not a fact. {remedy}")
    elif count := rows.select(_IS_FALSE.sum()).item():
        if count == len(rows):
            raise InputError(f"{place(rows['source'][0], None)}: every row is labelled false.")
        log.warning(f"Left out {counted(count, 'row')} labelled false.")
        return rows.filter(~_IS_FALSE)
    return rows


def read_rows(source: Source, options: ReadOptions | None = None) -> pl.DataFrame:
    """Rows in input order: `source`, `line`, `relation`, `arguments`, `label`."""
    _check_not_forked()
    options = options or ReadOptions()
    if options.layout in ("tables", "relations"):  # those say only whether it is a database
        options = replace(options, layout=None)
    parts = list(_read_source(source, options))
    if any("rule" in part.columns for part in parts):
        from ._background import with_derived_rows  # loads Numba, which reading otherwise spares

        parts = [with_derived_rows(pl.concat(parts, how="diagonal"))]
    if not any(map(len, parts)):
        first = source[0] if isinstance(source, list) and source else source
        if isinstance(first, str | os.PathLike):
            raise InputError(f"{place(str(File(Path(first))), 1)}: there are no facts in it.")
        raise InputError("There are no facts: the input is empty.")
    rows = pl.concat(parts, how="diagonal")
    if "atom" in rows.columns:
        rows = name_by_arity(rows, options.relations)
    _check_arities(rows)
    return rows


def read_names(source: str | os.PathLike[str] | Iterable[str], encoding: str | None) -> list[str]:
    """Names from a file that has one on each line, or from an iterable."""
    if not isinstance(source, str | os.PathLike):
        return list(map(as_text, source))
    if not len(lines := concat_chunks(whole_lines(read_lines(File(Path(source)), encoding)))):
        raise InputError(f"{place(str(source), 1)}: there are no names in it.")
    return lines["0"].to_list()


def _read_source(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    if isinstance(source, str | os.PathLike):
        yield from read_path(Path(source), options)
    elif isinstance(source, Facts):
        rows = source.to_frame().with_columns(label=pl.lit(None, pl.Boolean))
        yield with_line_numbers("<facts>", rows)
    elif hasattr(source, "mapped_triples"):  # PyKEEN's
        if not hasattr(source, "triples"):
            raise InputError("These PyKEEN triples have no labels. Pass a TriplesFactory.")
        frame = pl.DataFrame(source.triples, ["head", "relation", "tail"], orient="row")
        yield table_to_rows(table_from_frame("<triples>", frame), ReadOptions())
    elif is_frame(source):
        frame = source.collect() if isinstance(source, pl.LazyFrame) else source
        yield table_to_rows(table_from_frame("<frame>", frame), options)
    elif not isinstance(source, Iterable):
        raise InputError(f"Cannot read facts from {type(source).__name__} objects.")
    elif (items := list(source)) and isinstance(items[0], dict):
        yield table_to_rows(table_from_records("<records>", enumerate(items, 1)), options)
    elif items and _is_row(items[0]):
        yield from _read_tuples(items, options)
    else:
        for item in items:
            yield from _read_source(item, options)


def _read_tuples(rows: list[Any], options: ReadOptions) -> Iterator[pl.DataFrame]:
    """A `Fact` has the relation first. Plain tuples are a table, read as the options say."""
    relations = {row[0] for row in rows if isinstance(row, Fact)}
    options = replace(options, relations={*options.relations, *relations})
    for are_facts, run in groupby(enumerate(rows, 1), lambda item: isinstance(item[1], Fact)):
        if are_facts:
            yield rows_from_tuples("<tuples>", [(i, row[0], list(row[1:]), None) for i, row in run])
        else:
            chunk = chunk_from_cells("<tuples>", [(i, _row_cells(row, i)) for i, row in run])
            yield table_to_rows(Table("<tuples>", [chunk]), options)


def _check_arities(rows: pl.DataFrame) -> None:
    arguments = pl.col("arguments").list
    if rows.select(arguments.len().min() == arguments.len().max()).item():
        return
    arities = rows.select("source", "line", "relation", arity=arguments.len())
    firsts = arities.unique(["relation", "arity"], keep="first", maintain_order=True)
    clash = firsts.filter(~pl.col("relation").is_first_distinct())
    if len(clash):
        source, line, relation, arity = clash.row(0)
        *earlier, _, expected = firsts.filter(relation=relation).row(0)
        raise InputError(
            f"{place(source, line)}: {relation!r} has {arity} arguments, but {expected} at "
            f"{place(*earlier)}. Is a cell missing? A relation keeps one number of arguments."
        )


def _are_sources(source: Any) -> bool:
    """Whether this argument of `read` lists paths or frames, and not the cells of one fact."""

    def is_source(item: Any) -> bool:
        if not isinstance(item, str):
            return isinstance(item, os.PathLike | Facts) or is_frame(item)
        return is_url(item) or os.path.exists(item) or File(Path(item)).ending in DATA_ENDINGS  # noqa: PTH110

    return isinstance(source, list | tuple) and bool(source) and all(map(is_source, source))


def _is_row(item: Any) -> bool:
    """Whether `item` is one row of cells, as opposed to a source of rows."""
    if isinstance(item, str | Facts | dict) or is_frame(item) or not hasattr(item, "__len__"):
        return False
    if all(isinstance(cell, os.PathLike) or hasattr(cell, "mapped_triples") for cell in item):
        return False
    return all(isinstance(cell, str | bytes) or not isinstance(cell, Iterable) for cell in item)


def _row_cells(row: Any, number: int) -> list[str]:
    if not _is_row(row):
        raise InputError(f"<tuples>, row {number}: expected a tuple of names, not {row!r:.80}.")
    return [as_text(cell) for cell in row]


def _check_not_forked() -> None:
    """A forked process inherits Polars' thread pools without their threads."""
    if (process := os.getpid()) != _IMPORTING_PROCESS and _polars_hangs(process):
        raise InputError(
            "This process was forked from one that had used Polars, so Polars would hang in it. "
            'Use the "spawn" start method: multiprocessing.get_context("spawn").'
        )


@cache
def _polars_hangs(process: int) -> bool:
    """Polars cannot say whether its threads were started, so try it on a thread of our own."""
    probe = Thread(target=lambda: pl.select(pl.Series([2, 1]).sort()).unique(), daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    return probe.is_alive()
