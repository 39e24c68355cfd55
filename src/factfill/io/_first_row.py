"""Whether a table's first row is a header or a fact."""

import re

import polars as pl

from ..errors import InputError
from ._header import is_aside, is_default, is_header_word, recognise
from ._rows import ReadOptions, place
from ._sample import Sample

TOP_ROWS = 20
"""The rows in which a header is sought below titles."""

_WORDY = re.compile(r"[^\W\d]+(?:[ .-][^\W\d]+)*(?:[ _]?[12])?")
_LONG = 10_000  # rows: a chunk with more may be only the start of its file
_IN_MEMORY = "<tuples>", "<frame>"
_SEVERAL = 5  # rows of numbers, below which a row of words may be one more fact


def top_row(cells: pl.DataFrame) -> tuple[int, list[str]]:
    """The index and the cells of the row that could be the header. Titles may stand above it."""
    rows = [list(row[2:]) for row in cells.head(TOP_ROWS).iter_rows()]
    for row in rows:
        while not row[-1]:
            row.pop()
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    at = next((i for i, count in enumerate(filled) if count > 1), 0)
    # A title may itself hold the separator. It is then known by the header below it.
    for i, row in enumerate(rows[: at + 4]):
        if recognise(row).complete and filled[i] not in filled[:i] and filled[i] >= usual:
            return i, row
    return at, rows[at]


def is_count(cells: pl.DataFrame) -> bool:
    """Whether the first line only counts the rows below it, as in OpenKE's files."""
    count, *rest = cells.row(0)[2:]
    if not rest or any(rest) or not re.fullmatch(r"\d{1,12}", count):
        return False
    return int(count) == len(cells) - 1 or int(count) >= len(cells) > _LONG


def ambiguous(cells: pl.DataFrame, at: int, row: list[str]) -> InputError:
    return InputError(
        f"{place(*cells.row(at)[:2])}: {row!r:.200} could be a header or a fact. "
        "Pass --header or --no-header."
    )


def is_header(body: Sample, options: ReadOptions) -> bool | None:
    """Whether `body.names`, the first row, is a header. None if that cannot be told.

    An option may be meant for another table of the same command, so --header spares a row that is
    a fact beyond doubt, and --no-header a header that is one beyond doubt.
    """
    if options.header is not None and not options.shared:
        return options.header
    top, roles = body.names, recognise(body.names)
    recurring = {cell for i in body.filled for cell in body.among(i, top)}
    if options.header is False:
        own = top[:3] == ["head", "relation", "tail"] or top[:2] == ["relation", "arg1"]
        return own and len(body) > 0 and not recurring
    picked = [body.find(name) for name in options.column_names if not name.isdecimal()]
    if picked and 2 * picked.count(None) <= len(picked):
        return True
    if is_default(top):
        if options.header or not top[0] or (len(body) and not _has_siblings(body, 0)):
            return True
        # `0 1` is the usual first edge, and no program puts such a header among tuples.
        return None if len(body) and len(top) > 2 and body.source not in _IN_MEMORY else False
    if roles.complete:
        return options.header or _are_role_names(body, recurring, options)
    if "?" in top or not len(body):
        return bool(options.header) and not {"?", *options.relations} & set(top)

    verb = _relation_cell(body, options)
    known = not {verb, body.name(1)}.isdisjoint(options.relations)
    in_use = known or _repeats_relation(body, options)
    strangers, wordy = recurring <= {verb} if in_use else not recurring, _are_words(top)
    if options.header:
        worded = wordy or any(map(is_header_word, top))
        return not in_use or (strangers and worded and (not known or _share_names(body)))
    if in_use:
        return False
    rest = (name for i, name in enumerate(top) if i not in roles.pairs[0])
    if roles.pairs and strangers and all(map(is_aside, rest)):  # `source,target,weight`
        return True
    words = sum(len(cell) > 1 and is_header_word(cell) for cell in top)
    if words > 1 or (words and strangers):
        return None
    if not strangers or not wordy or len(body) < 2:
        return False
    above_numbers = len(body) >= _SEVERAL and any(map(body.has_quantities, body.filled))
    return None if above_numbers or _share_names(body) else False


def check_names(sample: Sample, options: ReadOptions) -> None:
    """A file without a header, read into a frame as if it had one, leaves a fact in the names."""
    if options.header or options.names_columns or recognise(sample.names).complete:
        return
    if _repeats_relation(sample, options):
        raise InputError(
            f"{sample.where}: the column names {sample.names!r:.200} look like a fact. Read the "
            "file again as one without a header or, if they are a header, pass --header."
        )


def _relation_column(body: Sample, options: ReadOptions) -> int | None:
    """Where the relation stands if the first row is a fact."""
    if options.columns and not options.names_columns:
        at = options.relation_pick
        return None if at is None else body.find(options.column_names[at])
    return 0 if options.layout == "relation-first" else 1 if len(body.names) > 2 else None


def _relation_cell(body: Sample, options: ReadOptions) -> str | None:
    return None if (at := _relation_column(body, options)) is None else body.name(at)


def _repeats_relation(body: Sample, options: ReadOptions) -> bool:
    at = _relation_column(body, options)
    return at is not None and bool(body.name(at) and body.among(at, [body.name(at)]))


def _are_words(row: list[str]) -> bool:
    return all(map(_WORDY.fullmatch, filter(None, row)))


def _are_role_names(body: Sample, recurring: set[str], options: ReadOptions) -> bool | None:
    """For a row of the usual words. `e1 r e2`, `s p o` and `node1 link node2` may be facts."""
    roles = recognise(body.names)
    at, arguments = roles.relations[0], roles.pairs[0]
    first, verb = body.names[arguments[0]], body.names[at]
    terse = re.fullmatch(r"[a-z]\d*", first) or (first[-1].isdigit() and not len(body))
    in_use = verb in recurring or verb in options.relations or not len(body)
    if at and in_use and (terse or _has_siblings(body, arguments[0])):
        return False
    return recurring.isdisjoint(body.names[i] for i in arguments) or None


def _has_siblings(body: Sample, i: int) -> bool:
    """Whether the column's first cell, such as `node1`, has the like below it: `node7`."""
    stem = re.fullmatch(r"(\D*)\d+", body.names[i])
    return bool(stem and body.column(i).str.contains(rf"^{pl.escape_regex(stem[1])}\d+$").any())


def _share_names(body: Sample) -> bool:
    """Whether most rows have a name in common with another, so that one with none stands out."""
    alone = pl.all_horizontal(pl.col(str(i)).is_unique() for i in body.filled)
    return len(body) > 1 and body.cells.select(alone.mean()).item() < 0.5
