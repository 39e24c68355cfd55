"""What can be read as a database, and how that is told from a file of facts."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files import is_url
from ...progress import counted, log, muted
from ...store import Facts
from .._column_types import Cells, type_columns
from .._files import ARCHIVES, File, archive_members
from .._folder import data_files, files_in
from .._formats import DATABASE_ENDINGS, parse
from .._header_words import header_roles
from .._rows import ReadOptions
from .._tables import Table as TextTable, drop_blank_rows
from .._wide_tables import WideTable, is_frame, wide_tables
from ._database import Database, Table
from ._keys import names_own_id, names_table, settle_keys
from ._sql import Declared, file_kind, read_file, read_url

_FEWEST_COLUMNS = 5  # of a lone table with an id; one with fewer may be facts with a row number


def database_of(source: Any, options: ReadOptions) -> Database | None:
    """The source as a database, if it is clearly one, or the options say so."""
    if isinstance(source, Facts):
        return None
    if options.layout == "tables" or is_url(source) or _is_named_frames(source):
        return read_database(source, options)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if _is_sql_file(path) or (path.is_dir() and looks_like_database(path, options)):
            return read_database(path, options)
    return None


def looks_like_database(source: Any, options: ReadOptions) -> bool:
    """Whether a table has its own id and further columns, and another table names that id.

    A lone table counts if it has an id and many columns, of which none is a head or a tail.
    """
    if options.layout or options.columns or not isinstance(source, str | os.PathLike):
        return False
    if not (Path(source).is_dir() or Path(source).is_file()):  # a stream can be read only once
        return False
    headers = dict[str, list[str]]()
    with suppress(InputError), muted():
        headers = dict(_headers(Path(source), options))
    if any(header_roles(header).complete for header in headers.values()):
        return False
    keyed = [
        x for x, names in headers.items() if names[1:] and any(names_own_id(c, x) for c in names)
    ]
    if len(headers) == 1:
        (header,) = headers.values()
        return bool(keyed) and len(header) >= _FEWEST_COLUMNS and not header_roles(header).pairs
    columns = [(name, column) for name, header in headers.items() for column in header]
    return any(name != x and names_table(column, x) for x in keyed for name, column in columns)


def read_database(source: Any, options: ReadOptions | None = None) -> Database:
    """From a file, a URL, a folder, a frame, a dictionary of frames, or a list of those."""
    options = options or ReadOptions()
    options = replace(options, comments=bool(options.comments))  # a row may start with anything
    found = dict[str, Declared]()
    for declared in _read(source, options):
        if declared.table.name in found:
            raise InputError(f"There are two tables called {declared.table.name!r}.")
        if len(declared.table.cells) and len((table := declared.table.with_header()).cells):
            found[table.name] = declared._replace(table=table)
    if not found:
        raise InputError("The database has no table with a row in it.")
    cells = [
        Cells(name, column.name, column, table.source, table.lines, table.marks_blanks)
        for name, (table, _, _) in sorted(found.items())
        for column in table.cells
    ]
    database = Database(
        {name: Table(name, {}, len(x.table.cells), x.key) for name, x in sorted(found.items())}
    )
    for column, typed in zip(cells, type_columns(cells, options), strict=True):
        database.tables[column.table].columns[column.name] = typed
    for name, declared in found.items():
        database.tables[name].foreign = list(_resolved(declared, database))
    settle_keys(database, options.keys)
    origins = [key.origin for table in database.tables.values() for key in table.foreign]
    rows = counted(sum(table.rows for table in database.tables.values()), "row")
    inferred = f", {origins.count('inferred')} of them inferred" * ("inferred" in origins)
    tables, keys = counted(len(found), "table"), counted(len(origins), "foreign key")
    log.info(f"Read {tables} with {rows}, and {keys}{inferred}.")
    return database


def _resolved(declared: Declared, database: Database) -> Iterator[Any]:
    """The foreign keys whose parents have rows. SQLite lets them be written in any letter case."""

    def spelled(name: str, known: Any) -> str | None:
        return (
            name
            if name in known
            else next((x for x in known if x.casefold() == name.casefold()), None)
        )

    for key in dict.fromkeys(declared.foreign):
        if parent := database.tables.get(spelled(key.parent, database.tables) or ""):
            theirs = tuple(
                spelled(name, parent.columns) for name in key.parent_columns or parent.key
            )
            if len(theirs) == len(key.columns) and all(theirs):
                yield key._replace(parent=parent.name, parent_columns=theirs)  # type: ignore[arg-type]


def _is_named_frames(source: Any) -> bool:
    return isinstance(source, Mapping) and bool(source) and all(map(is_frame, source.values()))


def _is_sql_file(path: Path) -> bool:
    return path.suffix.lower() in DATABASE_ENDINGS or (
        os.access(path, os.R_OK) and file_kind(path) is not None
    )


def _read(source: Any, options: ReadOptions) -> Iterator[Declared]:
    if is_url(source):
        yield from read_url(source)
    elif isinstance(source, Mapping):
        for name, frame in source.items():
            for table, _, _ in _read(frame, options):
                yield Declared(table._replace(name=str(name), source=f"<table {name}>"))
    elif isinstance(source, list | tuple) and not all(isinstance(x, dict) for x in source):
        for item in source:
            yield from _read(item, options)
    elif not isinstance(source, str | os.PathLike):
        yield from _tables(source, options)
    elif _is_sql_file(Path(source)):
        yield from read_file(Path(source))
    else:
        for file in _files(Path(source)):
            yield from _tables(file, options)


def _files(path: Path) -> Iterator[File]:
    if path.is_dir():
        yield from data_files(path, files_in(path))
    elif File(path).ending in ARCHIVES:
        with archive_members(File(path)) as files:
            yield from data_files(path, files)
    else:
        yield File(path)


def _tables(source: Any, options: ReadOptions) -> Iterator[Declared]:
    for table in wide_tables(source, options):
        if not isinstance(table, WideTable):
            raise InputError(f"{source} holds facts, and not a table with named columns.")
        yield Declared(table)


def _headers(path: Path, options: ReadOptions) -> Iterator[tuple[str, list[str]]]:
    """The name and the first row of each table. Only the start of a text file is read."""
    for file in _files(path):
        tables = [x for x in parse(file, options) if isinstance(x, TextTable)]
        for table in tables:
            if (first := next(filter(len, map(drop_blank_rows, table.chunks)), None)) is not None:
                name = table.relation if tables[1:] else file.stem
                yield name, table.names or [cell for cell in first.row(0)[2:] if cell]
