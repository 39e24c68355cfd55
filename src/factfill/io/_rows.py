"""Facts, claims or queries as text, with where each one came from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from ..errors import InputError
from ..store import MAX_ARITY

Layout = Literal["triples", "relation-first"]

MAX_NAME = 100_000
"""The most characters in one name."""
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
    columns: tuple[str, ...] | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    relations: Collection[str] = ()  # those that are expected, which settle what is in doubt
    truth: str | None = None  # the column that says which rows are true; `not:` reverses it
    ignore: tuple[str, ...] = ()  # columns to leave out, whatever they hold
    drop_false: bool = False  # whether to leave false rows out of facts, and not refuse them
    comments: bool | None = None  # whether a line that starts with `#` is a comment
    shared: bool = True  # whether they may be meant for another of the tables that are read
    as_facts: bool = False  # whether the rows are wanted as facts, and not as claims or labels

    @property
    def column_names(self) -> list[str]:
        """The items of `columns`, without the kind that may follow an `=`."""
        return [column.partition("=")[0] for column in self.columns or ()]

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


def place(source: str, line: int | None) -> str:
    """`facts.tsv, line 3`. A source in angle brackets is not text, and has rows."""
    unit, name = ("row", source[1:-1]) if source.startswith("<") else ("line", source)
    return name if line is None else f"{name}, {unit} {line}"


def with_line_numbers(source: str, table: pl.DataFrame, first: int = 1) -> pl.DataFrame:
    """The table, after the columns `source` and `line`."""
    lines = table.with_row_index("line", first)
    return lines.select(pl.lit(source, pl.Categorical).alias("source"), pl.all())


def rows_from_tuples(
    source: str, facts: Sequence[tuple[int | None, str, list[str], bool | None]]
) -> pl.DataFrame:
    """Rows from tuples of their last four columns."""
    line, relation, arguments, label = (
        (list(each) for each in zip(*facts, strict=True)) if facts else [[]] * 4
    )
    sizes = pl.Series(list(map(len, arguments)), dtype=pl.UInt32)
    rows = pl.DataFrame(
        {"source": source, "line": line, "relation": relation, "label": label} if facts else None,
        {k: v for k, v in ROW_TYPES.items() if k != "arguments"},
    )
    refuse(rows, sizes > MAX_ARITY, TOO_MANY_ARGUMENTS)
    widest = max(map(len, arguments), default=1)
    cells = [
        pl.lit(
            pl.Series([each[i] if i < len(each) else None for each in arguments], dtype=pl.String)
        )
        for i in range(widest)
    ]
    check_name_lengths(rows, [pl.col("relation"), *cells])
    return rows.with_columns(arguments=pl.concat_list(cells).list.drop_nulls()).select(*ROW_TYPES)


def refuse(rows: pl.DataFrame, wrong: pl.Expr | pl.Series, problem: str) -> None:
    """Raise an InputError that points to the first row where `wrong` holds, if there is one."""
    found = rows.filter(wrong)
    if len(found):
        more = f" ({len(found) - 1:,} more like it.)" if len(found) > 1 else ""
        raise InputError(f"{place(found['source'][0], found['line'][0])}: {problem}{more}")


def check_name_lengths(rows: pl.DataFrame, names: Sequence[pl.Expr]) -> None:
    if rows.select(pl.max_horizontal(x.str.len_bytes().max() for x in names) > MAX_NAME).item():
        longest = pl.max_horizontal(name.str.len_chars() for name in names)
        refuse(rows, longest > MAX_NAME, f"a name can have at most {MAX_NAME:,} characters.")


def check_arities(rows: pl.DataFrame) -> None:
    arguments = pl.col("arguments").list
    if rows.select(arguments.len().min() == arguments.len().max()).item():
        return
    firsts = rows.select("source", "line", "relation", arity=arguments.len()).unique(
        ["relation", "arity"], keep="first", maintain_order=True
    )
    clash = firsts.filter(~pl.col("relation").is_first_distinct())
    if len(clash):
        source, line, relation, arity = clash.row(0)
        *earlier, _, expected = firsts.filter(relation=relation).row(0)
        raise InputError(
            f"{place(source, line)}: {relation!r} has {arity} arguments, but {expected} at "
            f"{place(*earlier)}. Is a cell missing? A relation keeps one number of arguments."
        )
