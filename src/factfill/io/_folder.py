"""A folder of tables, each named after its relation and with a column for each argument."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import polars as pl

from ..errors import InputError
from ..progress import log
from ._columns import Columns, free_columns, picked_arguments
from ._column_evidence import clashing_kinds
from ._header_detection import header_or_fact_error, header_candidate
from ._header_words import is_auto_header, is_header_word, header_roles
from ._files import File
from ._table_rows import table_to_rows, concat_chunks, extract_rows, without_row
from ._parquet import PARQUET
from ._rows import ReadOptions, join_words
from ._sample import Sample
from ._tables import Table
from ._truth_columns import is_label_column

SPLIT_NAME = re.compile(r"(?:train|valid|validation|dev|test)(?:2id|-\d+-of-\d+)?|facts|triples", re.I)

_NOT_DATA = {"readme", "license", "licence"}
# How Spark, Dask, Arrow, Polars, DuckDB and Hugging Face name the parts of one table.
_PART = re.compile(r"(?:part|data|chunk|shard)[-_.]?\d.*|\d{8}|[0-9a-f-]{32}.*|.*-\d+-of-\d+", re.I)


def files_in(folder: Path) -> list[File]:
    """Its entries. A partition of a data set, such as `year=2020/`, stands for the files in it."""
    paths = sorted(folder.iterdir())
    nested = (files_in(x) if x.is_dir() and "=" in x.name else [File(x)] for x in paths)
    return [file for files in nested for file in files]


def tables_among(folder: Path, files: list[File], endings: Collection[str]) -> list[File]:
    """The files to read. Hidden ones, locks and Spark's markers are passed over in silence."""
    files = [x for x in files if not x.path.name.startswith((".", "~$", "_SUCCESS", "_metadata"))]
    tables = [
        file
        for file in files
        if file.ending in endings and file.stem.lower() not in _NOT_DATA and not file.path.is_dir()
    ]
    if others := [repr(file.path.name) for file in files if file not in tables]:
        log.warning(f"{folder}: not read as tables: {join_words(others, 5)}.")
    if not tables:
        raise InputError(f"Cannot read {folder}: there is no table in it.")
    return tables


def read_folder(
    folder: Path,
    files: list[File],
    parse: Callable[[File], Iterable[Table | pl.DataFrame]],
    options: ReadOptions,
) -> Iterator[pl.DataFrame]:
    """A table that has a column for the relation is read as it is anywhere else."""
    if splits := [file for file in files if SPLIT_NAME.fullmatch(file.stem)]:
        raise InputError(
            f"Each table in a folder is a relation, and {splits[0]} does not look like one. "
            f"{'Name' if folder.is_dir() else 'Unpack it and name'} the files to read, so that "
            "test facts are not taken for given ones."
        )
    unsettled = []
    for file in files:
        for table in parse(file):
            if isinstance(table, pl.DataFrame):
                yield table
                continue
            if not len(cells := concat_chunks(table.chunks)):
                continue
            at, top = header_candidate(cells)
            body = Sample(table.source, without_row(cells[at + 1 :], top), top)
            if _is_part(file, files, folder, options):
                whole = table._replace(chunks=[cells], relation=folder.resolve().stem)
                yield table_to_rows(whole, options)
            elif _has_relation_column(Sample(table.source, cells, table.names or top), options):
                yield table_to_rows(table._replace(chunks=[cells]), options)
            elif table.names or options.header is False:
                yield _relation_rows(Sample(table.source, cells, table.names or []), file.stem, options)
            elif options.header or options.picks_by_name:
                yield _relation_rows(body, file.stem, options)
            else:
                unsettled.append((file.stem, cells, at, body))

    tops = {cell for *_, body in unsettled for cell in body.names}
    recurring = {x for *_, body in unsettled for i in body.filled for x in body.names_present(i, tops)}
    verdicts = [_is_header(body, relation, recurring) for relation, *_, body in unsettled]
    others = set(verdicts) - {None}
    for (relation, cells, at, body), verdict in zip(unsettled, verdicts, strict=True):
        if verdict is None:  # the tables of one folder are saved alike
            verdict = recurring.isdisjoint(body.names)
            if others != {verdict}:
                raise header_or_fact_error(cells, at, body.names)
        yield _relation_rows(body if verdict else Sample(body.source, cells, []), relation, options)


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
                "are head, relation and tail, pass --layout triples."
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
    if recurring.issuperset(cells.values()) or any(body.names_present(i, {x}) for i, x in cells.items()):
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
    return False if any(d and not w for d, w in zip(digits, words, strict=True)) else None
