"""Whether a table's first row is a header or a fact."""

import re

import polars as pl

from ..errors import InputError
from ..options import option
from ._header_words import header_roles, is_auto_header, is_header_word, is_metadata
from ._rows import ReadOptions, pass_either, place
from ._sample import Sample
from ._tables import without_row, without_trailing_blanks

TOP_ROWS = 20  # searched for a header; a round bound on the titles that may stand above one
_TITLE_ROWS = 3  # the most titles of several cells, so a header further down drops no facts
_WORDS = re.compile(r"[^\W\d]+(?:[ .-][^\W\d]+)*(?:[ _]?[12])?")
_FULL_CHUNK_ROWS = 10_000  # a chunk with more may be only the start of its file
_IN_MEMORY = "<tuples>", "<frame>"
_MIN_NUMERIC_ROWS = 5  # above fewer rows of numbers, a row of words is taken for a fact


def split_first_row(source: str, cells: pl.DataFrame) -> tuple[int, Sample]:
    """The index of the row that could be the header, and the table if it is. Titles are skipped."""
    rows = [without_trailing_blanks(list(row[2:])) for row in cells.head(TOP_ROWS).iter_rows()]
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    at = next((i for i, count in enumerate(filled) if count > 1), 0)
    # A title may itself hold the separator. It is then known by the header below it.
    for i, row in enumerate(rows[: at + _TITLE_ROWS + 1]):
        if header_roles(row).complete and filled[i] not in filled[:i] and filled[i] >= usual:
            at = i
            break
    return at, Sample(source, without_row(cells[at + 1 :], rows[at]), rows[at])


def is_row_count(cells: pl.DataFrame) -> bool:
    """Whether the first line only counts the rows below it, as in OpenKE's files."""
    count, *rest = cells.row(0)[2:]
    if not rest or any(rest) or not re.fullmatch(r"\d{1,12}", count):
        return False
    return int(count) == len(cells) - 1 or int(count) >= len(cells) > _FULL_CHUNK_ROWS


def header_or_fact_error(cells: pl.DataFrame, at: int, row: list[str]) -> InputError:
    problem = f"{row!r:.200} could be a header or a fact."
    return InputError(f"{place(*cells.row(at)[:2])}: {problem} {pass_either('header')}")


def is_header(body: Sample, options: ReadOptions) -> bool | None:
    """Whether `body.names`, the first row, is a header. None if that cannot be told.

    Among several tables, `header` may be meant for another. So it does not overrule a row that
    is plainly a fact, or plainly a header.
    """
    if options.header is not None and not options.shared:
        return options.header
    top, roles = body.names, header_roles(body.names)
    recurring = body.recurring(top)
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

    relation, repeated = _relation_if_fact(body, options)
    known = not {relation, body.name(1)}.isdisjoint(options.relations)
    in_use = known or repeated
    unique_names = recurring <= {relation} if in_use else not recurring
    wordy = all(map(_WORDS.fullmatch, filter(None, top)))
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
    if _relation_if_fact(sample, options)[1]:
        raise InputError(
            f"{sample.where}: the column names {sample.names!r:.200} look like a fact. Read the "
            "file again as one without a header or, if they are a header, pass "
            f"{option('header', True)}."
        )


def _relation_if_fact(body: Sample, options: ReadOptions) -> tuple[str | None, bool]:
    """The first row's relation if it is a fact, and whether another row has that relation."""
    if options.columns and not options.picks_by_name:
        pick = options.relation_index
        at = None if pick is None else body.find(options.column_names[pick])
    else:
        at = 0 if options.layout == "relation-first" else 1 if len(body.names) > 2 else None
    return (None, False) if at is None else (body.name(at), body.has(at, body.name(at)))


def _are_role_names(body: Sample, recurring: set[str], options: ReadOptions) -> bool | None:
    """Whether a row of header words is a header. `s p o` or `node1 link node2` may be a fact."""
    roles = header_roles(body.names)
    at, arguments = roles.relations[0], roles.pairs[0]
    first, relation = body.names[arguments[0]], body.names[at]
    terse = re.fullmatch(r"[a-z]\d*", first) or (first[-1].isdigit() and not len(body))
    in_use = relation in recurring or relation in options.relations or not len(body)
    if at and in_use and (terse or _numbering_continues(body, arguments[0])):
        return False
    return recurring.isdisjoint(body.names[i] for i in arguments) or None


def _numbering_continues(body: Sample, i: int) -> bool:
    """Whether a first cell such as `node1` has one such as `node7` below it."""
    stem = re.fullmatch(r"(\D*)\d+", body.names[i])
    return bool(stem and body.column(i).str.contains(rf"^{pl.escape_regex(stem[1])}\d+$").any())


def _rows_share_names(body: Sample) -> bool:
    """Whether most rows have a name in common with another, so that one with none stands out."""
    alone = pl.all_horizontal(pl.col(str(i)).is_unique() for i in body.filled)
    return len(body) > 1 and body.cells.select(alone.mean()).item() < 0.5
