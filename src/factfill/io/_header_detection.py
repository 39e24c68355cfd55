"""Whether a table's first row is a header or a fact."""

import re

import polars as pl

from ..errors import InputError
from ._header_words import is_metadata, is_auto_header, is_header_word, header_roles
from ._rows import ReadOptions, place
from ._sample import Sample

TOP_ROWS = 20
"""The rows in which a header is sought below titles."""

_WORDS = re.compile(r"[^\W\d]+(?:[ .-][^\W\d]+)*(?:[ _]?[12])?")
_FULL_CHUNK_ROWS = 10_000  # rows: a chunk with more may be only the start of its file
_IN_MEMORY = "<tuples>", "<frame>"
_MIN_NUMERIC_ROWS = 5  # rows of numbers, below which a row of words may be one more fact


def header_candidate(cells: pl.DataFrame) -> tuple[int, list[str]]:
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
        if header_roles(row).complete and filled[i] not in filled[:i] and filled[i] >= usual:
            return i, row
    return at, rows[at]


def is_row_count(cells: pl.DataFrame) -> bool:
    """Whether the first line only counts the rows below it, as in OpenKE's files."""
    count, *rest = cells.row(0)[2:]
    if not rest or any(rest) or not re.fullmatch(r"\d{1,12}", count):
        return False
    return int(count) == len(cells) - 1 or int(count) >= len(cells) > _FULL_CHUNK_ROWS


def header_or_fact_error(cells: pl.DataFrame, at: int, row: list[str]) -> InputError:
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
    top, roles = body.names, header_roles(body.names)
    recurring = {cell for i in body.filled for cell in body.names_present(i, top)}
    if options.header is False:
        ours = top[:3] == ["head", "relation", "tail"] or top[:2] == ["relation", "arg1"]
        return ours and len(body) > 0 and not recurring
    picked = [body.find(name) for name in options.column_names if not name.isdecimal()]
    if picked and 2 * picked.count(None) <= len(picked):
        return True
    if is_auto_header(top):
        if options.header or not top[0] or (len(body) and not _numbering_continues(body, 0)):
            return True
        # `0 1` is the usual first edge, and no program puts such a header among tuples.
        return None if len(body) and len(top) > 2 and body.source not in _IN_MEMORY else False
    if roles.complete:
        return options.header or _are_role_names(body, recurring, options)
    if "?" in top or not len(body):
        return bool(options.header) and not {"?", *options.relations} & set(top)

    relation = _relation_cell(body, options)
    known = not {relation, body.name(1)}.isdisjoint(options.relations)
    in_use = known or _repeats_relation(body, options)
    unique_names, wordy = recurring <= {relation} if in_use else not recurring, _are_words(top)
    if options.header:
        worded = wordy or any(map(is_header_word, top))
        return not in_use or (unique_names and worded and (not known or _rows_share_names(body)))
    if in_use:
        return False
    rest = (name for i, name in enumerate(top) if i not in roles.pairs[0])
    if roles.pairs and unique_names and all(map(is_metadata, rest)):  # `source,target,weight`
        return True
    words = sum(len(cell) > 1 and is_header_word(cell) for cell in top)
    if words > 1 or (words and unique_names):
        return None
    if not unique_names or not wordy or len(body) < 2:
        return False
    above_numbers = len(body) >= _MIN_NUMERIC_ROWS and any(map(body.has_quantities, body.filled))
    return None if above_numbers or _rows_share_names(body) else False


def check_column_names(sample: Sample, options: ReadOptions) -> None:
    """A file without a header, read into a frame as if it had one, leaves a fact in the names."""
    if options.header or options.picks_by_name or header_roles(sample.names).complete:
        return
    if _repeats_relation(sample, options):
        raise InputError(
            f"{sample.where}: the column names {sample.names!r:.200} look like a fact. Read the "
            "file again as one without a header or, if they are a header, pass --header."
        )


def _relation_column(body: Sample, options: ReadOptions) -> int | None:
    """Where the relation stands if the first row is a fact."""
    if options.columns and not options.picks_by_name:
        at = options.relation_index
        return None if at is None else body.find(options.column_names[at])
    return 0 if options.layout == "relation-first" else 1 if len(body.names) > 2 else None


def _relation_cell(body: Sample, options: ReadOptions) -> str | None:
    return None if (at := _relation_column(body, options)) is None else body.name(at)


def _repeats_relation(body: Sample, options: ReadOptions) -> bool:
    at = _relation_column(body, options)
    return at is not None and bool(body.name(at) and body.names_present(at, [body.name(at)]))


def _are_words(row: list[str]) -> bool:
    return all(map(_WORDS.fullmatch, filter(None, row)))


def _are_role_names(body: Sample, recurring: set[str], options: ReadOptions) -> bool | None:
    """For a row of the usual words. `e1 r e2`, `s p o` and `node1 link node2` may be facts."""
    roles = header_roles(body.names)
    at, arguments = roles.relations[0], roles.pairs[0]
    first, relation = body.names[arguments[0]], body.names[at]
    terse = re.fullmatch(r"[a-z]\d*", first) or (first[-1].isdigit() and not len(body))
    in_use = relation in recurring or relation in options.relations or not len(body)
    if at and in_use and (terse or _numbering_continues(body, arguments[0])):
        return False
    return recurring.isdisjoint(body.names[i] for i in arguments) or None


def _numbering_continues(body: Sample, i: int) -> bool:
    """Whether the column's first cell, such as `node1`, has the like below it: `node7`."""
    stem = re.fullmatch(r"(\D*)\d+", body.names[i])
    return bool(stem and body.column(i).str.contains(rf"^{pl.escape_regex(stem[1])}\d+$").any())


def _rows_share_names(body: Sample) -> bool:
    """Whether most rows have a name in common with another, so that one with none stands out."""
    alone = pl.all_horizontal(pl.col(str(i)).is_unique() for i in body.filled)
    return len(body) > 1 and body.cells.select(alone.mean()).item() < 0.5
