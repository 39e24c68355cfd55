"""Whether a table's first row is a header or a fact."""

import re

import polars as pl

from ..errors import InputError
from ..options import option
from ..progress import log
from ._columns import choose_columns
from ._header_words import header_roles, is_auto_header, is_header_word, is_metadata
from ._rows import ReadOptions, pass_either, place
from ._tables import Chunks, Sample, Table, concat_chunks, drop_blank_rows, drop_row, rstrip_cells

_TOP_ROWS = 20  # searched for a header; a round bound on the titles that may stand above one
_TITLE_ROWS = 3  # of several cells each; more such rows above a header are taken for facts
_WORDS = re.compile(r"[^\W\d]+(?:[ .-][^\W\d]+)*(?:[ _]?[12])?")
_FULL_CHUNK_ROWS = 10_000  # a chunk with more may be only the start of its file
_IN_MEMORY = "<tuples>", "<frame>"
_MIN_NUMERIC_ROWS = 5  # above fewer rows of numbers, a row of words is taken for a fact


def find_header(table: Table, options: ReadOptions) -> tuple[Sample, Chunks]:
    """The first chunk with the table's header, if it has one; and the chunks after it."""
    chunks = filter(len, map(drop_blank_rows, table.chunks))
    first = pl.DataFrame()
    while len(first) <= _TOP_ROWS and (chunk := next(chunks, None)) is not None:
        first = concat_chunks([first, chunk]) if len(first) else chunk
    whole = Sample(table.source, first, table.names or [])
    if not len(whole):
        return whole, chunks
    if table.names is not None:
        _check_column_names(whole, options)
        return whole, chunks
    if (counted := _below_row_count(whole, options)) is not None:
        return counted, chunks

    where, body = split_first_row(whole)
    if (verdict := _is_header(body, options)) is None and (later := list(chunks)):
        whole = Sample(table.source, concat_chunks([first, *later]), [])  # which may settle it
        where, body = split_first_row(whole)
        verdict = _is_header(body, options)
    if verdict is None:
        if len(body) and not is_auto_header(body.names):
            choose_columns(body, options)  # raises the more useful error, if it has one
        raise header_or_fact_error(where, body.names)
    if options.header not in (None, verdict):
        kind = "a header" if verdict else "a fact"
        log.warning(f"{where}: this is plainly {kind}, and was read as one.")
    if not verdict:
        return whole, chunks
    top = body.names  # in which R leaves out the column of row numbers
    shifted = body.filled[-1:] == [len(top)] and body.column(0).to_list()[:3] == ["1", "2", "3"]
    sample = Sample(table.source, body.cells, [""] * shifted + top)
    return sample, filter(len, (drop_row(chunk, top) for chunk in chunks))


def split_first_row(whole: Sample) -> tuple[str, Sample]:
    """The place of the row that could be the header, and the table if it is. Skips titles."""
    cells = whole.cells
    rows = [rstrip_cells(list(row[2:])) for row in cells.head(_TOP_ROWS).iter_rows()]
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    at = next((i for i, count in enumerate(filled) if count > 1), 0)
    # A title may itself hold the separator. It is then known by the header below it.
    for i, row in enumerate(rows[: at + _TITLE_ROWS + 1]):
        if header_roles(row).complete and filled[i] not in filled[:i] and filled[i] >= usual:
            at = i
            break
    body = Sample(whole.source, drop_row(cells[at + 1 :], rows[at]), rows[at])
    return place(*cells.row(at)[:2]), body


def header_or_fact_error(where: str, row: list[str]) -> InputError:
    return InputError(f"{where}: {row!r:.200} could be a header or a fact. {pass_either('header')}")


def _check_column_names(sample: Sample, options: ReadOptions) -> None:
    """A file without a header, read into a frame as if it had one, leaves a fact in the names."""
    vouched = options.header or options.picks_by_name or header_roles(sample.names).complete
    if not vouched and _relation_if_fact(sample, options)[1]:
        raise InputError(
            f"{sample.where}: the column names {sample.names!r:.200} look like a fact. Read the "
            "file again as one without a header or, if they are a header, pass "
            f"{option('header', True)}."
        )


def _below_row_count(whole: Sample, options: ReadOptions) -> Sample | None:
    """The other rows, if the first line only counts them, as in OpenKE's files."""
    source, line, count, *rest = whole.cells.row(0)
    if not rest or any(rest) or not re.fullmatch(r"\d{1,12}", count):
        return None
    if not (int(count) == len(whole) - 1 or int(count) >= len(whole) > _FULL_CHUNK_ROWS):
        return None
    sample = Sample(whole.source, whole.cells[1:], [])
    log.info(f"{place(source, line)}: took it for a count of the rows.")
    if not (options.columns or options.layout) and all(map(sample.has_integers, range(3))):
        raise InputError(
            f"{sample.where}: OpenKE writes such a count above `head tail relation`. If this file "
            f"is in that order, pass {option('columns', [1, 3, 2])}. If it is not, pass "
            f"{option('layout', 'triples')}."
        )
    return sample


def _is_header(body: Sample, options: ReadOptions) -> bool | None:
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
