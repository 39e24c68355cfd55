"""From rows of cells to relations and arguments."""

import re

import polars as pl

from ..errors import InputError, suggest
from ._header import Columns, recognise, resembles_header
from ._rows import ReadOptions, place, refuse

_CELLS = pl.col("cells").list
_TERSE = re.compile(r"[a-z]|[a-z]+\d+")
_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "pos", "positive"], True),
    **dict.fromkeys(["0", "0.0", "-1", "false", "no", "neg", "negative"], False),
}


def arrange(table: pl.DataFrame, options: ReadOptions, names: list[str] | None) -> pl.DataFrame:
    """Turn the column `cells` into `relation`, `arguments` and `label` (null where unmarked).

    `names` are the column names, where they are not part of the table, as in a data frame.
    """
    source = table["source"][0]
    filled = _CELLS.eval((pl.element() != "").arg_true().max() + 1).list.first().fill_null(0)
    if table.select((_CELLS.last() == "").any()).item():
        table = table.with_columns(_CELLS.head(filled)).filter(_CELLS.len() > 0)
    if names is None and len(table):
        names, table = _take_header(table, options)
    if not len(table):
        raise InputError(f"{place(source, 1)}: there are no facts in it.")

    columns = _choose_columns(names, options)
    if columns is not None:
        if names is not None:
            refuse(
                table,
                _CELLS.len() > len(names),
                "the row has more cells than the header. Quote a name that holds the separator.",
            )
        arguments = _CELLS.gather(columns.arguments, null_on_oob=True)
        if columns.ragged:
            last = (pl.element().fill_null("") != "").arg_true().max() + 1
            arguments = arguments.list.head(arguments.list.eval(last).list.first().fill_null(0))
        relation = _CELLS.get(columns.relation, null_on_oob=True)
    elif options.layout == "relation-first":
        relation, arguments = _CELLS.first(), _CELLS.slice(1)
    else:
        refuse(
            table,
            _CELLS.len() > 3,
            "the row has more than three cells. If it is `relation e1 e2 ...`, pass --layout "
            "relation-first; to pick head, relation and tail, pass --columns, such as 1,2,3.",
        )
        relation = _CELLS.get(1, null_on_oob=True)
        arguments = _CELLS.gather([0, 2], null_on_oob=True)

    rows = table.select(
        "source", "line", relation=relation, arguments=arguments, label=_labels(table, columns)
    )
    names_of = pl.col("arguments").list
    missing = (pl.col("relation").fill_null("") == "") | (names_of.len() == 0)
    missing |= names_of.eval(pl.element().fill_null("") == "").list.any()
    plain = columns is None and options.layout is None
    hint = " A row is `head relation tail`, unless a header or --layout says otherwise." * plain
    refuse(rows, missing, f"a cell is missing.{hint}")
    return rows


def _take_header(
    table: pl.DataFrame, options: ReadOptions
) -> tuple[list[str] | None, pl.DataFrame]:
    """The header, if there is one, and the rows below it. Titles above a header are dropped."""
    if options.header is False:
        return None, table
    top = table["cells"].head(20).to_list()
    titles = next((i for i, cells in enumerate(top) if sum(map(bool, cells)) > 1), 0)
    first = top[titles]
    body = table[titles + 1 :]
    if options.header or not all(column.isdecimal() for column in options.columns or ()):
        return first, body

    known = recognise(first)
    if not known and not resembles_header(first):
        return None, table
    repeated = pl.all_horizontal(
        _CELLS.get(i, null_on_oob=True) == cell for i, cell in enumerate(first)
    )
    body = body.filter(~repeated.fill_null(False))  # joined files repeat their header
    cells = body["cells"].explode()
    recurring = {cell for cell in first if (cells == cell).any()}
    # `e1 r e2` and `s p o` are as likely to be facts, and are taken so if `r` or `p` recurs.
    terse = known and known.relation > 0 and _TERSE.fullmatch(first[known.arguments[0]])
    if known and terse and (first[known.relation] in recurring or not len(body)):
        return None, table
    if known and not recurring & {first[i] for i in known.arguments}:
        return first, body
    if known or (len(body) > 1 and not recurring and "?" not in first):
        raise InputError(
            f"{place(*table.row(titles)[:2])}: {first} could be a header or a fact. "
            "Pass --header or --no-header."
        )
    return None, table


def _choose_columns(names: list[str] | None, options: ReadOptions) -> Columns | None:
    if options.columns is None:
        return recognise(names) if names else None
    picked = [_column_index(column, names or []) for column in options.columns]
    if options.layout == "relation-first" and len(picked) > 1:
        return Columns(picked[0], picked[1:], True)
    if len(picked) != 3:
        raise InputError(
            f"--columns names {len(picked)} columns. It takes head, relation and tail, or with "
            "--layout relation-first the relation and then its arguments."
        )
    return Columns(picked[1], [picked[0], picked[2]], False)


def _column_index(column: str, names: list[str]) -> int:
    if column in names:
        return names.index(column)
    if column.isdecimal() and 0 < int(column) < 1 << 31:
        return int(column) - 1
    raise InputError(
        f"--columns: there is no column {column!r}.{suggest(column, names)} "
        "Give names from the header, or numbers from 1."
    )


def _labels(table: pl.DataFrame, columns: Columns | None) -> pl.Expr:
    """The truth values in the column named `label`. One that holds only other text is ignored."""
    if columns is None or columns.label is None:
        return pl.lit(None, pl.Boolean)
    text = _CELLS.get(columns.label, null_on_oob=True).str.to_lowercase()
    label = text.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean)
    if table.select(label.is_not_null().any()).item():
        refuse(table, label.is_null(), "the label must be 1 or 0, or true or false.")
    return label
