"""The options for reading, and its result: facts, claims or queries as rows of text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Literal

import polars as pl

from ..errors import InputError
from ..options import option
from ..store import MAX_ARITY

Layout = Literal["triples", "relation-first", "tables", "relations"]
Row = tuple[int | None, str, list[str], bool | None]  # line, relation, arguments, label

MAX_NAME = 100_000  # characters; a round bound, past which a cell is more likely a misread file
TOO_MANY_ARGUMENTS = f"a fact can have at most {MAX_ARITY} arguments."
ROW_TYPES: dict[str, Any] = {
    "source": pl.Categorical,
    "line": pl.UInt32,
    "relation": pl.String,
    "arguments": pl.List(pl.String),
    "label": pl.Boolean,
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is None is taken from the table itself."""

    layout: Layout | None = None
    columns: Sequence[str | int] | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    relations: Collection[str] = ()  # known relations, which help to find the relation's column
    truth: str | int | None = None  # the column that says which rows are true; `not:` reverses it
    ignore: Sequence[str | int] | str | int = ()  # columns to leave out, whatever they hold
    drop_false: bool = False  # whether to leave false rows out of facts, and not refuse them
    comments: bool | None = None  # whether a line that starts with `#` is a comment
    shared: bool = True  # whether several tables are read, so an option may be for another one
    as_facts: bool = False  # whether the rows are wanted as facts, and not as claims or labels
    types: Mapping[str, str] = field(default_factory=dict)  # of the columns of wide tables
    usual_types: Mapping[str, str] = field(
        default_factory=dict
    )  # those that a model was fitted with
    blanks: Sequence[str] = ()  # what stands for a blank there; `COLUMN=TEXT` is for one column
    keys: Sequence[str] = ()  # of a database, such as `Album.AlbumId` or `Album.ArtistId=Artist`
    wide: bool = False  # for attributes or a database; RDF then keeps each literal's `datatype`

    @property
    def column_names(self) -> list[str]:
        """The items of `columns`, without the kind that may follow an `=`."""
        return [str(column).partition("=")[0] for column in self.columns or ()]

    @property
    def picks_by_name(self) -> bool:
        return not all(map(str.isdecimal, self.column_names))

    @property
    def relation_index(self) -> int | None:
        """Which item of `columns` is the relation."""
        return 0 if self.layout == "relation-first" else 1 if len(self.column_names) > 2 else None


def expecting(options: ReadOptions | None, relations: Collection[str]) -> ReadOptions:
    return replace(options or ReadOptions(), relations=relations)


def join_words(items: Sequence[str], most: int = 12, joint: str = "and") -> str:
    """`a, b and c`, or `a, b and 40 more`."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    return f" {joint} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def pass_either(switch: str) -> str:
    return f"Pass {option(switch, True)} or {option(switch, False)}."


def place(source: str, line: int | None) -> str:
    """`facts.tsv, line 3`. A source in angle brackets is not text, and has rows."""
    unit, name = ("row", source[1:-1]) if source.startswith("<") else ("line", source)
    return name if line is None else f"{name}, {unit} {line}"


def with_line_numbers(source: str, table: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    """The table with the columns `source` and `line` in front."""
    lines = table.with_row_index("line", first)
    return lines.select(pl.lit(source, pl.Categorical).alias("source"), pl.all())


def rows_from_tuples(source: str, facts: Sequence[Row]) -> pl.DataFrame:
    if not facts:
        return pl.DataFrame(schema=ROW_TYPES)
    line, relation, arguments, label = map(list, zip(*facts, strict=True))
    columns = {"source": source, "line": line, "relation": relation, "label": label}
    rows = pl.DataFrame(columns, {name: ROW_TYPES[name] for name in columns})
    refuse(rows, pl.Series(list(map(len, arguments))) > MAX_ARITY, TOO_MANY_ARGUMENTS)
    cells = [pl.lit(pl.Series(list(names), dtype=pl.String)) for names in zip_longest(*arguments)]
    check_name_lengths(rows, [pl.col("relation"), *cells])
    return rows.with_columns(arguments=pl.concat_list(cells).list.drop_nulls()).select(*ROW_TYPES)


def refuse(rows: pl.DataFrame, wrong: pl.Expr | pl.Series | bool, problem: str) -> None:
    """Raise an InputError that points to the first row where `wrong` holds, if there is one."""
    found = rows.filter(wrong)
    if len(found):
        more = f" ({len(found) - 1:,} more like it.)" if len(found) > 1 else ""
        raise InputError(f"{place(found['source'][0], found['line'][0])}: {problem}{more}")


def check_name_lengths(rows: pl.DataFrame, names: Sequence[pl.Expr]) -> None:
    most_bytes = pl.max_horizontal(name.str.len_bytes().max() for name in names)
    if rows.select(most_bytes > MAX_NAME).item():  # characters are slower to count
        longest = pl.max_horizontal(name.str.len_chars() for name in names)
        refuse(rows, longest > MAX_NAME, f"a name can have at most {MAX_NAME:,} characters.")
