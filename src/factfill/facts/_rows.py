"""Facts, claims or queries as text, with where each one came from."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from ..errors import InputError
from ._schema import MAX_ARITY

Layout = Literal["triples", "relation-first"]

MAX_NAME = 10_000
"""The most characters in one name."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is None is taken from the table itself."""

    layout: Layout | None = None
    columns: tuple[str, ...] | None = None
    header: bool | None = None
    encoding: str | None = None


def place(source: str, line: int | None) -> str:
    """`facts.tsv, line 3`. A source in angle brackets is a Python object, and has rows."""
    if line is None:
        return source
    return f"{source}, {'row' if source.startswith('<') else 'line'} {line}"


def refuse(rows: pl.DataFrame, wrong: pl.Expr | pl.Series, problem: str) -> None:
    """Raise an InputError that points to the first row where `wrong` holds, if there is one."""
    found = rows.filter(wrong)
    if len(found):
        more = f" ({len(found) - 1:,} more like it.)" if len(found) > 1 else ""
        raise InputError(f"{place(found['source'][0], found['line'][0])}: {problem}{more}")


def check_rows(rows: pl.DataFrame) -> None:
    """Check the columns `source`, `line`, `relation` and `arguments` against the limits."""
    arguments = pl.col("arguments").list
    refuse(rows, arguments.len() > MAX_ARITY, f"a fact can have at most {MAX_ARITY} arguments.")
    longest = pl.max_horizontal(
        pl.col("relation").str.len_chars(), arguments.eval(pl.element().str.len_chars()).list.max()
    )
    refuse(rows, longest > MAX_NAME, f"a name can have at most {MAX_NAME:,} characters.")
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
