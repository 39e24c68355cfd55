"""Tables of text cells: how values and frames become them, and statistics of their columns."""

import datetime
import re
import uuid
from collections.abc import Container, Iterable, Iterator
from decimal import Decimal
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..errors import InputError
from ._rows import join_words, place, with_line_numbers

MAX_COLUMNS = 1000  # every row of a chunk is padded to the widest, so this bounds its memory
TOO_MANY_CELLS = f"a row can have at most {MAX_COLUMNS:,} cells."
NO_NAME = "\uffff(no name)"  # for a cell with an error or a list; refused if its column is used
DEFAULT_RELATION = "edge"  # of a table that has neither a column for the relation nor a name

_CHUNK_ROWS = 1 << 18  # about as many as in a chunk of text
_MAX_DIGITS = 21  # of a whole float that is written out, as in JSON; 64-bit integers have 20
_INTEGER = r"-?\d+"
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_DATE = r"\d+[-/]\d+[-/]\d+.*"

Chunks = Iterator[pl.DataFrame]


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


def drop_row(chunk: pl.DataFrame, row: list[str]) -> pl.DataFrame:
    """Drop every copy of the row: concatenated files repeat their header."""
    return chunk.filter(pl.any_horizontal(cell_at(chunk, i) != cell for i, cell in enumerate(row)))


def drop_blank_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    if not len(chunk) or (chunk["0"] != "").all():
        return chunk
    return chunk.filter(pl.any_horizontal(pl.exclude("source", "line") != ""))


def concat_chunks(chunks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """All chunks as one, without blank rows."""
    filled = list(map(drop_blank_rows, chunks))
    return pl.concat(filled, how="diagonal").fill_null("") if filled else pl.DataFrame()


def rstrip_cells(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def chunk_from_cells(source: str, numbered: Iterable[tuple[int, list[str]]]) -> pl.DataFrame:
    lines, rows = zip(*numbered, strict=True)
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
    texts = {str(i): as_text_column(column).fill_null("") for i, column in enumerate(cells)}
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


def as_text_column(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_integer() or kind in (pl.String, pl.Categorical, pl.Enum, pl.Date, pl.Null):
        return column.cast(pl.String)
    if kind.is_nested():
        return column.is_null().replace_strict({True: "", False: NO_NAME}, return_dtype=pl.String)
    if kind == pl.Object:
        return pl.Series(list(map(as_text, column)), dtype=pl.String)
    if hasattr(kind, "ext_storage"):  # an extension type, such as Parquet's JSON
        return as_text_column(column.ext.storage())
    distinct = column.drop_nulls().unique()
    values = distinct.to_numpy() if kind.is_float() else distinct.to_list()
    names = pl.Series(list(map(as_text, values)), dtype=pl.String)
    return column.replace_strict(distinct, names, default="", return_dtype=pl.String)


class Sample:
    """A chunk whose columns are to be judged. `names` is the header above it, or empty."""

    def __init__(self, source: str, cells: pl.DataFrame, names: list[str]) -> None:
        self.source, self.cells, self.names = source, cells, names
        self.where = place(source, None)
        self._values: dict[int, pl.Series] = {}
        self._shared: dict[frozenset[int], int] = {}

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def filled(self) -> list[int]:
        """The columns that hold anything."""
        return [i for i, column in enumerate(self.cells[:, 2:]) if (column != "").any()]

    def column(self, i: int) -> pl.Series:
        if i < self.cells.width - 2:
            return self.cells[str(i)]
        return pl.repeat("", len(self), eager=True)

    def values(self, i: int) -> pl.Series:
        """The column's distinct names."""
        if i not in self._values:
            distinct = self.column(i).unique()
            self._values[i] = distinct.filter(distinct != "")
        return self._values[i]

    def has(self, i: int, name: str) -> bool:
        return bool(name) and bool((self.column(i) == name).any())

    def recurring(self, names: Iterable[str]) -> set[str]:
        """Those of the names that are in any column."""
        wanted, columns = list(filter(None, names)), map(self.column, self.filled)
        return {name for cells in columns for name in cells.filter(cells.is_in(wanted)).unique()}

    def count_shared(self, i: int, j: int) -> int:
        """The number of names that are in both columns."""
        if (key := frozenset((i, j))) not in self._shared:
            few, many = sorted((self.values(i), self.values(j)), key=len)
            self._shared[key] = int(many.is_in(few.implode()).sum())
        return self._shared[key]

    def all_match(self, i: int, pattern: str) -> bool:
        """Whether the column holds anything, and only cells that match."""
        parts = self.column(i)[:1], self.column(i)  # the first cell mostly decides it
        matches = (part.str.contains(f"^(?:{pattern})?$").all() for part in parts)
        return i in self.filled and all(matches)

    def has_integers(self, i: int) -> bool:
        return self.all_match(i, _INTEGER)

    def has_fractions(self, i: int) -> bool:
        return self.all_match(i, _NUMBER) and not self.has_integers(i)

    def has_quantities(self, i: int) -> bool:
        return self.all_match(i, f"{_NUMBER}|{_DATE}")

    def name(self, i: int) -> str:
        return self.names[i] if i < len(self.names) else ""

    def names_of(self, columns: Container[int]) -> list[str]:
        """The header with the names of all other columns blanked."""
        return [name if i in columns else "" for i, name in enumerate(self.names)]

    def title(self, i: int) -> str:
        """What a message calls the column."""
        return f"{self.name(i)!r:.60}" if self.name(i) else f"column {i + 1}"

    def titles(self, columns: Iterable[int]) -> str:
        return join_words(list(map(self.title, columns)), 30)

    def option_value(self, i: int) -> str | int:
        """What an option calls the column: its name if that is unambiguous, or its number."""
        usable = re.fullmatch(r"(?!\d+$)[^,=]{1,60}", name := self.name(i))
        return name if usable and self.names.count(name) == 1 else i + 1

    def find(self, column: str) -> int | None:
        """The column that an option means: by number if there are that many, or else by name."""
        if column in map(str, range(1, max(self.cells.width - 2, len(self.names)) + 1)):
            return int(column) - 1
        for spell in (str, str.casefold):
            if spell(column) in (spelled := list(map(spell, self.names))):
                return spelled.index(spell(column))
        return None

    def find_optional(self, column: str | int) -> int | None:
        """For `truth` and `ignore`. A number skips a named column: it is for another table."""
        i = self.find(text := str(column))
        return None if i is None or (text.isdecimal() and str(self.option_value(i)) != text) else i
