"""A folder of tables, each named after its relation and with a column for each argument."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from ..errors import InputError
from ..progress import log
from ._header import is_header_word, recognise
from ._layout import ambiguous, arrange, arrange_arguments, gather, top_row
from ._rows import ReadOptions
from ._tables import Table
from ._text import split_name

_SPLITS = {"train", "valid", "validation", "dev", "test", "facts", "triples"}
_PROSE = {"readme", "license", "licence"}


def files_in(folder: Path, endings: Iterable[str]) -> list[Path]:
    """The files to read. Hidden ones, and Excel's locks, are passed over in silence."""
    paths = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]
    names = {path: split_name(path) for path in paths if path.is_file()}
    files = [p for p, (stem, end) in names.items() if end in endings and stem.lower() not in _PROSE]
    if others := [repr(path.name) for path in paths if path not in files]:
        log.warning(
            f"{folder}: not read as tables: {', '.join(others[:5])}{', ...' * (len(others) > 5)}."
        )
    for path in files:
        if names[path][0].lower() in _SPLITS:
            raise InputError(
                f"Each table in a folder is a relation, and {path} does not look like one. Name "
                "the files to read, so that test facts are not taken for given ones."
            )
    if not files:
        raise InputError(f"Cannot read {folder}: there is no table in this folder.")
    return files


def read_folder(
    files: list[Path], tables_of: Callable[[Path], Iterable[Table]], options: ReadOptions
) -> Iterator[pl.DataFrame]:
    """A table whose header names a column for the relation is read as it is anywhere else."""
    plain = []
    for path in files:
        for table in tables_of(path):
            cells, relation = gather(table), split_name(path)[0]
            if not len(cells):
                continue
            at, first = top_row(cells)
            if options.layout or (options.columns is None and recognise(table.names or first)):
                yield arrange(table._replace(chunks=[cells]), options)
            elif table.names or options.header is False:
                yield arrange_arguments(cells, relation, table.names, options)
            elif options.header or options.names_columns:
                yield arrange_arguments(cells[at + 1 :], relation, first, options)
            else:
                plain.append((relation, cells, at, first))

    tops = pl.Series([cell for *_, first in plain for cell in first], dtype=pl.String).implode()
    bodies = (column for _, cells, at, _ in plain for column in cells[at + 1 :, 2:])
    recurring = {name for column in bodies for name in column.filter(column.is_in(tops)).unique()}
    verdicts = [
        _is_header(first, cells[at + 1 :], relation, recurring)
        for relation, cells, at, first in plain
    ]
    for (relation, cells, at, first), verdict in zip(plain, verdicts, strict=True):
        if verdict is None:  # the tables of one folder are saved alike
            others = set(verdicts) - {None}
            if others == {True} and recurring.isdisjoint(first):
                verdict = True
            elif others != {False} or recurring.isdisjoint(first):
                raise ambiguous(cells, at, first)
        yield arrange_arguments(
            cells[at + 1 :] if verdict else cells, relation, first if verdict else None, options
        )


def _is_header(
    first: list[str], body: pl.DataFrame, relation: str, recurring: set[str]
) -> bool | None:
    """None if it cannot be told. `recurring` are the first cells that are names in other rows."""
    columns = [(cell, column) for cell, column in zip(first, body[:, 2:], strict=False) if cell]
    if all(cell in recurring for cell, _ in columns) or any(
        (c == cell).any() for cell, c in columns
    ):
        return False
    words = [is_header_word(cell) or cell.casefold() == relation.casefold() for cell, _ in columns]
    digits = [any(map(str.isdigit, cell)) for cell, _ in columns]
    if recurring.isdisjoint(first) and len(body):
        numbered = all(column.str.contains(r"\d").all() for _, column in columns)
        if all(words) or (numbered and not any(digits)):
            return True
    return False if any(d and not w for d, w in zip(digits, words, strict=True)) else None
