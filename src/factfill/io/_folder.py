"""Reading a path: one file, or a folder or an archive with a table for each relation."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from ..errors import InputError
from ..options import option
from ..progress import log
from ._column_guesses import clashing_kinds
from ._columns import Columns, free_columns, picked_arguments
from ._files import ARCHIVES, File, archive_members
from ._formats import DATA_ENDINGS, parse
from ._header_detection import header_or_fact_error, split_first_row
from ._header_words import header_roles, is_auto_header, is_header_word
from ._parquet import PARQUET
from ._rows import ReadOptions, join_words
from ._table_rows import extract_rows, table_to_rows
from ._tables import DEFAULT_RELATION, Sample, Table, concat_chunks
from ._truth_columns import is_label_column

_SPLITS = re.compile(r"(?:train|valid|validation|dev|test)(?:2id|-\d+-of-\d+)?|facts|triples", re.I)
_HIDDEN = ".", "~$", "_SUCCESS", "_metadata"  # also Office's locks and Spark's markers
_NOT_DATA = {"readme", "license", "licence"}
# How Spark, Dask, Arrow, Polars, DuckDB and Hugging Face name the parts of one table.
_PART = re.compile(r"(?:part|data|chunk|shard)[-_.]?\d.*|\d{8}|[0-9a-f-]{32}.*|.*-\d+-of-\d+", re.I)


def read_path(path: Path, options: ReadOptions) -> Iterator[pl.DataFrame]:
    if path.is_dir():
        yield from _read_folder(path, data_files(path, files_in(path)), options)
    elif File(path).ending in ARCHIVES:
        with archive_members(File(path)) as files:
            files = files if len(files) == 1 else data_files(path, files)
            if len(files) == 1:
                yield from _read_file(files[0], options)
            else:
                yield from _read_folder(path, files, options)
    else:
        yield from _read_file(File(path), options)


def _read_file(file: File, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """An edge list is named after its file, but train.txt and test.txt are of one relation."""
    named = file.stem != "-" and not _SPLITS.fullmatch(file.stem)
    for table in parse(file, options):
        if isinstance(table, Table) and table.relation == DEFAULT_RELATION and named:
            table = table._replace(relation=file.stem)
        yield table_to_rows(table, options) if isinstance(table, Table) else table


def files_in(folder: Path) -> Iterator[File]:
    """Its entries. A partition of a data set, such as `year=2020/`, stands for the files in it."""
    for path in sorted(folder.iterdir()):
        yield from files_in(path) if path.is_dir() and "=" in path.name else [File(path)]


def data_files(folder: Path, entries: Iterable[File]) -> list[File]:
    files = [file for file in entries if not file.path.name.startswith(_HIDDEN)]
    tables = [file for file in files if file.ending in DATA_ENDINGS and not file.path.is_dir()]
    tables = [file for file in tables if file.stem.lower() not in _NOT_DATA]
    if others := [repr(file.path.name) for file in files if file not in tables]:
        log.warning(f"{folder}: not read as tables: {join_words(others, 5)}.")
    if not tables:
        raise InputError(f"Cannot read {folder}: there is no table in it.")
    return tables


def _read_folder(folder: Path, files: list[File], options: ReadOptions) -> Iterator[pl.DataFrame]:
    """`parent.csv` holds the arguments of `parent`, unless it has a column for the relation."""
    if splits := [file for file in files if _SPLITS.fullmatch(file.stem)]:
        raise InputError(
            f"Each table in a folder is a relation, and {splits[0]} does not look like one. "
            f"{'Name' if folder.is_dir() else 'Unpack it and name'} the files to read, so that "
            "test facts are not taken for given ones."
        )
    unsettled = []
    for file in files:
        for table in parse(file, options):
            if isinstance(table, pl.DataFrame):
                yield table
                continue
            if not len(cells := concat_chunks(table.chunks)):
                continue
            whole = Sample(table.source, cells, table.names or [])
            where, body = split_first_row(whole)
            if _is_part(file, files, folder, options):
                part = table._replace(chunks=[cells], relation=folder.resolve().stem)
                yield table_to_rows(part, options)
            elif _has_relation_column(whole if table.names else body, options):
                yield table_to_rows(table._replace(chunks=[cells]), options)
            elif table.names or options.header is False:
                yield _relation_rows(whole, file.stem, options)
            elif options.header or options.picks_by_name:
                yield _relation_rows(body, file.stem, options)
            else:
                unsettled.append((file.stem, where, whole, body))

    # Whether a first row is a header depends on whether its cells are names in any of the tables.
    tops = {cell for *_, body in unsettled for cell in body.names}
    recurring = {name for *_, body in unsettled for name in body.recurring(tops)}
    verdicts = [_is_header(body, relation, recurring) for relation, *_, body in unsettled]
    others = set(verdicts) - {None}
    for (relation, where, whole, body), verdict in zip(unsettled, verdicts, strict=True):
        if verdict is None:  # the tables of one folder are saved alike
            verdict = recurring.isdisjoint(body.names)
            if others != {verdict}:
                raise header_or_fact_error(where, body.names)
        yield _relation_rows(body if verdict else whole, relation, options)


def _is_part(file: File, files: list[File], folder: Path, options: ReadOptions) -> bool:
    """Whether the file is one part of a table that the folder holds."""
    if _PART.fullmatch(file.stem) or folder.suffix.lower() in PARQUET:
        return True
    # `edges_1.parquet` beside `edges_2.parquet`, if head, relation and tail are picked.
    numbered = len({re.sub(r"\d+", "0", other.stem) for other in files}) == 1 < len(files)
    return file.ending in PARQUET and numbered and options.relation_index is not None


def _has_relation_column(sample: Sample, options: ReadOptions) -> bool:
    if options.layout or options.columns is None:
        return bool(options.layout) or header_roles(sample.names).complete
    picked = [sample.name(i) for i in map(sample.find, options.column_names) if i is not None]
    return len(picked) == 3 and header_roles(picked).relations == [1]


def _relation_rows(sample: Sample, relation: str, options: ReadOptions) -> pl.DataFrame:
    """The rows of a table that has the arguments of one relation."""
    if options.columns is None:
        free = [i for i in free_columns(sample, options) if i in sample.filled]
        columns = Columns(None, [i for i in free if sample.name(i) or not sample.names] or [0])
    else:
        columns = picked_arguments(sample, options)
        if len(columns.arguments) == 3:
            log.warning(
                f"{sample.where}: took the three columns as arguments of {relation!r}. If they "
                f"are head, relation and tail, pass {option('layout', 'triples')}."
            )
    if sample.names and not columns.kinds and clashing_kinds(sample, columns.arguments):
        log.warning(
            f"{sample.where}: its columns seem to count different things, but one "
            "number is one entity. To keep them apart, put a prefix before each: album:1, artist:1."
        )
    return extract_rows([sample], columns, relation, options, note=False)


def _is_header(body: Sample, relation: str, recurring: set[str]) -> bool | None:
    """None if it cannot be told. `recurring` are the first cells that are names in other rows."""
    cells = {i: cell for i, cell in enumerate(body.names) if cell}
    in_own_column = any(body.has(i, cell) for i, cell in cells.items())
    if recurring.issuperset(cells.values()) or in_own_column:
        return False
    words = [
        is_header_word(cell) or cell.casefold() == relation.casefold() or is_label_column(body, i)
        for i, cell in cells.items()
    ]
    digits = [any(map(str.isdigit, cell)) for cell in cells.values()]
    if recurring.isdisjoint(body.names) and len(body):
        numbered = [body.column(i).str.contains(r"\d").all() for i in cells]
        made_up = is_auto_header(body.names) and not any(numbered)
        if all(words) or made_up or (all(numbered) and not any(digits)):
            return True
    has_id = any(digit and not word for digit, word in zip(digits, words, strict=True))
    return False if has_id else None
