"""From a table of cells to relations and arguments."""

import re
from itertools import chain, pairwise

import polars as pl

from ..errors import InputError, suggest
from ._header import Columns, is_header_word, recognise
from ._rows import ROW_TYPES, TOO_MANY, ReadOptions, check_limits, place, refuse
from ._schema import MAX_ARITY
from ._tables import Table

_CELLS = pl.exclude("source", "line")
_TERSE = re.compile(r"[a-z]|[a-z]+\d+")
_WORDY = re.compile(r"[^\W\d]+(?:[ .-][^\W\d]+)*(?:[ _]?[12])?")
_LABELS = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "pos", "positive"], True),
    **dict.fromkeys(["0", "0.0", "-1", "false", "no", "neg", "negative"], False),
}


def arrange(table: Table, options: ReadOptions) -> pl.DataFrame:
    """The table's rows, with `relation`, `arguments`, and `label` (null where unmarked).

    The first chunk is checked before the next is read, so a wrong file is refused at once.
    """
    chunks = filter(len, map(_without_blanks, table.chunks))
    if (first := next(chunks, None)) is None:
        return pl.DataFrame(schema=ROW_TYPES)
    at, top = top_row(first)
    names, ahead = table.names, []
    if names is not None:
        _check_names(table.source, names, first, options)
    elif options.header or options.names_columns:
        names = top
    elif options.header is None:
        names, doubt = _judge(top, first[at + 1 :], options)
        if doubt and (ahead := list(chunks)):  # the rest of the file may settle it
            names, doubt = _judge(
                top, gather(table._replace(chunks=[first[at + 1 :], *ahead])), options
            )
        if doubt:
            raise ambiguous(first, at, top)
    columns, rest = _choose_columns(names, options), chain(ahead, chunks)
    if names is top:  # files that were joined repeat their header
        first, rest = _without_row(first[at + 1 :], top), chain(_without_row(c, top) for c in rest)
    return pl.concat(_facts_of(chunk, names, columns, options) for chunk in chain([first], rest))


def arrange_arguments(
    cells: pl.DataFrame, relation: str, names: list[str] | None, options: ReadOptions
) -> pl.DataFrame:
    """The rows of a table that has the arguments of one relation, and nothing else."""
    cells = _without_row(cells, names) if names else cells
    used = [i for i, column in enumerate(cells[:, 2:]) if (column != "").any()]
    label = next((i for i in used if names and names[i : i + 1] == ["label"]), None)
    if label is not None and cells.select(_label(label).is_null().all()).item():
        label = None
    picked = [
        i for i in used if i != label and (not names or any(names[i : i + 1]) or i >= len(names))
    ]
    if options.columns is not None:
        picked = [_column_index(column, names or []) for column in options.columns]
    return _facts_of(cells, names, Columns(relation, picked or [0], False, label), options)


def gather(table: Table) -> pl.DataFrame:
    """All chunks as one, without blank rows."""
    chunks = [_without_blanks(chunk) for chunk in table.chunks]
    return pl.concat(chunks, how="diagonal").fill_null("") if chunks else pl.DataFrame()


def top_row(cells: pl.DataFrame) -> tuple[int, list[str]]:
    """The index and the cells of the row that could be the header. Titles may stand above it."""
    rows = [list(row[2:]) for row in cells.head(20).iter_rows()]
    for row in rows:
        while not row[-1]:
            row.pop()
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    at = next((i for i, count in enumerate(filled) if count > 1), 0)
    # A title may itself hold the separator. It is then known by the header below it.
    for i, row in enumerate(rows[: at + 4]):
        if (
            recognise(row)
            and all(count != filled[i] for count in filled[:i])
            and filled[i] >= usual
        ):
            return i, row
    return at, rows[at]


def ambiguous(cells: pl.DataFrame, at: int, row: list[str]) -> InputError:
    return InputError(
        f"{place(*cells.row(at)[:2])}: {row!r:.200} could be a header or a fact. "
        "Pass --header or --no-header."
    )


def _without_blanks(chunk: pl.DataFrame) -> pl.DataFrame:
    return chunk.filter(pl.any_horizontal(_CELLS != "")) if len(chunk) else chunk


def _without_row(chunk: pl.DataFrame, row: list[str]) -> pl.DataFrame:
    return chunk.filter(pl.any_horizontal(_cell(chunk, i) != cell for i, cell in enumerate(row)))


def _cell(chunk: pl.DataFrame, i: int) -> pl.Expr:
    return pl.col(str(i)) if i < chunk.width - 2 else pl.repeat("", pl.len())


def _judge(
    top: list[str], body: pl.DataFrame, options: ReadOptions
) -> tuple[list[str] | None, bool]:
    """The first row if it is the header, and whether that cannot be told."""
    body, known = _without_row(body, top), recognise(top)
    recurring = {
        cell for cell in top if body.select(pl.any_horizontal(cell == _CELLS).any()).item()
    }
    if known:
        verb, ends = top[int(known.relation)], {top[i] for i in known.arguments}
        # `e1 r e2` and `s p o` are as likely to be facts, and are taken so if `r` or `p` recurs.
        terse = known.relation and _TERSE.fullmatch(top[known.arguments[0]])
        if terse and (verb in recurring or verb in options.relations or not len(body)):
            return None, False
        return top, bool(recurring & ends)
    relation, *arguments = _used_columns(len(top), options)
    cells = [top[i] for i in (relation, *arguments) if i < len(top)]
    if not cells or "?" in cells or cells[0] in options.relations or not len(body):
        return None, False
    if body.select((_cell(body, relation) == cells[0]).any()).item():
        return None, False
    # A row of words whose relation is in no other row, among rows that are not like that.
    words = sum(len(cell) > 1 and is_header_word(cell) for cell in cells)
    strangers = recurring.isdisjoint(cells)
    if words > 1 or (words and strangers):
        return None, True
    if not strangers or not all(map(_WORDY.fullmatch, cells)) or len(body) < 2:
        return None, False
    once = [_cell(body, i).is_unique() for i in (relation, *arguments)]
    return None, body.select(pl.all_horizontal(once).mean()).item() < 0.5


def _used_columns(width: int, options: ReadOptions) -> list[int]:
    """In a table without a header: that of the relation, and then those of the arguments."""
    if columns := _choose_columns(None, options):
        return [int(columns.relation), *columns.arguments]
    return list(range(width)) if options.layout == "relation-first" else [1, 0, 2]


def _check_names(source: str, names: list[str], chunk: pl.DataFrame, options: ReadOptions) -> None:
    """A file without a header, read into a frame as if it had one, leaves a fact in the names."""
    if options.header or options.names_columns or recognise(names):
        return
    relation = _used_columns(len(names), options)[0]
    if (
        relation < len(names)
        and chunk.select((_cell(chunk, relation) == names[relation]).any()).item()
    ):
        raise InputError(
            f"{place(source, None)}: the column names {names!r:.200} look like a fact. Read the "
            "file again as one without a header or, if they are a header, pass --header."
        )


def _facts_of(
    chunk: pl.DataFrame, names: list[str] | None, columns: Columns | None, options: ReadOptions
) -> pl.DataFrame:
    width, hint = chunk.width - 2, ""

    def beyond(count: int) -> pl.Expr:
        return pl.any_horizontal(False, *(_cell(chunk, i) != "" for i in range(count, width)))

    if columns is not None and names is not None:
        problem = "the row has more cells than the header. Quote a name that holds the separator."
        refuse(chunk, beyond(len(names)), problem)
    elif columns is None and options.layout == "relation-first":
        columns = Columns(0, list(range(1, max(2, width))), True)
    elif columns is None:
        refuse(
            chunk,
            beyond(3),
            "the row has more than three cells. If it is `relation e1 e2 ...`, pass --layout "
            "relation-first; to pick head, relation and tail, pass --columns, such as 1,2,3.",
        )
        columns = Columns(1, [0, 2], False)
        if options.layout is None:
            hint = " A row is `head relation tail`, unless a header or --layout says otherwise."

    named = isinstance(columns.relation, str)
    relation = pl.lit(columns.relation) if named else _cell(chunk, int(columns.relation))
    cells = [_cell(chunk, i) for i in columns.arguments]
    too_many = pl.any_horizontal(False, *(cell != "" for cell in cells[MAX_ARITY:]))
    refuse(chunk, too_many, TOO_MANY)
    cells = cells[:MAX_ARITY]
    missing = [relation == "", *(cell == "" for cell in (cells[:1] if columns.ragged else cells))]
    arguments = pl.concat_list(cells)
    if columns.ragged:
        missing += [(cell == "") & (later != "") for cell, later in pairwise(cells)]
        arguments = arguments.list.head(pl.sum_horizontal(cell != "" for cell in cells))
    refuse(chunk, pl.any_horizontal(missing), f"a cell is missing.{hint}")
    check_limits(chunk, [relation, *cells])
    label = pl.lit(None, pl.Boolean)
    if columns.label is not None and columns.label < width:
        label = _label(columns.label)
        if chunk.select(label.is_not_null().any()).item():  # one with other text alone is ignored
            refuse(chunk, label.is_null(), "the label must be 1 or 0, or true or false.")
    return chunk.select("source", "line", relation=relation, arguments=arguments, label=label)


def _label(column: int) -> pl.Expr:
    text = pl.col(str(column)).str.to_lowercase()
    return text.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean)


def _choose_columns(names: list[str] | None, options: ReadOptions) -> Columns | None:
    if options.columns is None:
        return recognise(names) if names else None
    picked = [_column_index(column, names or []) for column in options.columns]
    label = next(
        (i for i, x in enumerate(names or []) if x.lower() == "label" and i not in picked), None
    )
    if options.layout == "relation-first" and len(picked) > 1:
        return Columns(picked[0], picked[1:], True, label)
    if len(picked) != 3:
        raise InputError(
            f"--columns names {len(picked)} columns. It takes head, relation and tail, or with "
            "--layout relation-first the relation and then its arguments."
        )
    return Columns(picked[1], [picked[0], picked[2]], False, label)


def _column_index(column: str, names: list[str]) -> int:
    for spell in (str, str.casefold):
        if spell(column) in (spelled := list(map(spell, names))):
            return spelled.index(spell(column))
    if column.isdecimal() and 0 < int(column) < 1 << 31:
        return int(column) - 1
    raise InputError(
        f"--columns: there is no column {column!r}.{suggest(column, names)} "
        "Give names from the header, or numbers from 1."
    )
