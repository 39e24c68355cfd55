"""From a table of cells to relations, arguments and labels."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import polars as pl

from ..errors import InputError
from ..options import option
from ..progress import counted, log
from ..store import MAX_ARITY
from ._columns import Columns, choose_columns, direction_column, ignored_columns
from ._header_detection import (
    TOP_ROWS,
    check_column_names,
    header_or_fact_error,
    is_header,
    is_row_count,
    split_first_row,
)
from ._header_words import header_roles, is_auto_header, is_index
from ._rows import ROW_TYPES, TOO_MANY_ARGUMENTS, ReadOptions, check_name_lengths, place, refuse
from ._sample import Sample
from ._tables import NO_NAME, Table, cell_at, without_row
from ._truth_columns import TruthColumn, chosen_truth_column, find_truths, row_labels


def table_to_rows(table: Table, options: ReadOptions) -> pl.DataFrame:
    """The table's rows, with `relation`, `arguments`, and `label` (null where unmarked).

    The columns are chosen from the first chunk, so a wrong file is refused before the rest is read.
    """
    chunks: Iterator[pl.DataFrame] = filter(len, map(_without_blanks, table.chunks))
    first = pl.DataFrame()
    while len(first) <= TOP_ROWS and (chunk := next(chunks, None)) is not None:
        first = concat_chunks([first, chunk]) if len(first) else chunk
    if not len(first):
        return pl.DataFrame(schema=ROW_TYPES)
    if table.names is not None:
        check_column_names(sample := Sample(table.source, first, table.names), options)
    elif is_row_count(first):
        sample = _below_count(table.source, first, options)
    else:
        sample, chunks = _below_header(table.source, first, chunks, options)
    if not len(sample):
        return pl.DataFrame(schema=ROW_TYPES)
    columns = choose_columns(sample, options)
    rest = (Sample(table.source, chunk, sample.names) for chunk in chunks)
    # Say which columns were taken if neither an option nor a usual header decided it.
    unusual = sample.names and not options.columns and not header_roles(sample.names).complete
    note = bool(unusual) or columns.relation is None
    return extract_rows(chain([sample], rest), columns, table.relation, options, note=note)


def extract_rows(
    samples: Iterable[Sample], columns: Columns, relation: str, options: ReadOptions, *, note: bool
) -> pl.DataFrame:
    """The rows of one table's chunks, with a note on what is left out."""
    parts, truths, spare, improbable = [], list[TruthColumn](), set[int](), 0
    for sample in samples:
        rows = _select_facts(sample, columns, relation)
        spare |= set(sample.filled) - columns.taken
        if not truths and (unjudged := sorted(spare - ignored_columns(sample, options))):
            truths = find_truths(sample, unjudged, options)
        rows = rows.with_columns(label=row_labels(sample, truths))
        if (direction := direction_column(sample)) is not None:
            rows = _both_ways(rows, sample.column(direction).str.to_lowercase() != "directed")
            spare.discard(direction)
        if options.as_facts and any(truth.estimate for truth in truths):
            improbable += int((~rows["label"]).sum())
            rows = rows.filter("label")
        parts.append(rows)
    spare -= {i for truth in truths for i in (truth.column, truth.known)}
    if note or spare or (truths and not sample.names):
        _log_reading(sample, columns, relation, truths, spare, options)
    if improbable:
        log.warning(
            f"{sample.where}: left out {counted(improbable, 'row')} with a probability below 0.5. "
            f"{option('ignore', sample.option_value(truths[0].column))} takes them as facts."
        )
    return pl.concat(parts)


def concat_chunks(chunks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """All chunks as one, without blank rows."""
    filled = list(map(_without_blanks, chunks))
    return pl.concat(filled, how="diagonal").fill_null("") if filled else pl.DataFrame()


def _below_count(source: str, first: pl.DataFrame, options: ReadOptions) -> Sample:
    sample = Sample(source, first[1:], [])
    log.info(f"{place(*first.row(0)[:2])}: took it for a count of the rows.")
    if not (options.columns or options.layout) and all(map(sample.has_integers, range(3))):
        raise InputError(
            f"{sample.where}: OpenKE writes such a count above `head tail relation`. If this file "
            f"is in that order, pass {option('columns', [1, 3, 2])}. If it is not, pass "
            f"{option('layout', 'triples')}."
        )
    return sample


def _below_header(
    source: str, first: pl.DataFrame, chunks: Iterator[pl.DataFrame], options: ReadOptions
) -> tuple[Sample, Iterator[pl.DataFrame]]:
    at, body = split_first_row(source, first)
    top = body.names
    if (verdict := is_header(body, options)) is None and (later := list(chunks)):
        first = concat_chunks([first, *later])  # the rest of the file may settle it
        body = Sample(source, without_row(first[at + 1 :], top), top)
        verdict = is_header(body, options)
    if verdict is None:
        if len(body) and not is_auto_header(top):
            choose_columns(body, options)  # raises the more useful error, if it has one
        raise header_or_fact_error(first, at, top)
    if options.header not in (None, verdict):
        kind = "a header" if verdict else "a fact"
        log.warning(f"{place(*first.row(at)[:2])}: this is plainly {kind}, and was read as one.")
    if not verdict:
        return Sample(source, first, []), chunks
    # R leaves the column of row names out of the header.
    shifted = body.filled[-1:] == [len(top)] and body.column(0).to_list()[:3] == ["1", "2", "3"]
    sample = Sample(source, body.cells, [""] * shifted + top)
    return sample, filter(len, (without_row(chunk, top) for chunk in chunks))


def _without_blanks(chunk: pl.DataFrame) -> pl.DataFrame:
    if not len(chunk) or (chunk["0"] != "").all():
        return chunk
    return chunk.filter(pl.any_horizontal(pl.exclude("source", "line") != ""))


def _both_ways(rows: pl.DataFrame, undirected: pl.Series) -> pl.DataFrame:
    mirrors = rows.filter(undirected).with_columns(pl.col("arguments").list.reverse())
    return pl.concat([rows, mirrors]).sort("line", maintain_order=True)


def _select_facts(sample: Sample, columns: Columns, name: str) -> pl.DataFrame:
    chunk = sample.cells
    most = len(sample.names) or columns.width
    beyond = (cell_at(chunk, i) != "" for i in sample.filled if i >= most)
    problem = f"the row has more cells than {'the header' if sample.names else 'those before it'}."
    remedy = "Quote a name that holds the separator."
    refuse(chunk, pl.any_horizontal(False, *beyond), f"{problem} {remedy}")

    relation = pl.lit(name) if columns.relation is None else cell_at(chunk, columns.relation)
    first, *others = columns.arguments
    others = [i for i in others if i < chunk.width - 2] if columns.ragged else others
    cells = [cell_at(chunk, i) for i in (first, *others)]
    surplus = (cell != "" for cell in cells[MAX_ARITY:])
    refuse(chunk, pl.any_horizontal(False, *surplus), TOO_MANY_ARGUMENTS)
    cells = cells[:MAX_ARITY]
    missing = [relation == "", *(cell == "" for cell in (cells[:1] if columns.ragged else cells))]
    kinds = columns.kinds or [""] * len(cells)
    prefixed = (kind + cell if kind else cell for kind, cell in zip(kinds, cells, strict=False))
    arguments = pl.concat_arr(prefixed).arr.to_list()
    if columns.ragged:
        missing += [(cell == "") & (later != "") for cell, later in pairwise(cells)]
        arguments = arguments.list.head(pl.sum_horizontal(cell != "" for cell in cells))
    hint = f" A row is `head relation tail`, unless a header or {option('layout')} says otherwise."
    hint = hint if most == 3 and not sample.names else ""
    refuse(chunk, pl.any_horizontal(missing), f"a cell is missing.{hint}")
    refuse(
        chunk,
        pl.any_horizontal(cell == NO_NAME for cell in (relation, *cells)),
        "a cell holds no name, but an error, a formula that was never calculated, or a value such "
        "as a list. Put text in it; a spreadsheet calculates its formulas when it saves the file.",
    )
    check_name_lengths(chunk, [relation, *cells])
    return chunk.select("source", "line", relation=relation, arguments=arguments)


def _log_reading(
    sample: Sample,
    columns: Columns,
    relation: str,
    truths: list[TruthColumn],
    spare: set[int],
    options: ReadOptions,
) -> None:
    arguments = sample.titles(i for i in columns.arguments if i in sample.filled)
    which = f"{relation!r}" if columns.relation is None else f"in {sample.title(columns.relation)}"
    note = f"{sample.where}: took {arguments} as arguments of the relation {which}"
    if truths:
        note += f", and {sample.titles(truth.column for truth in truths)} as its truth"
    if spare:
        note += f". Left out: {sample.titles(sorted(spare))}"
    # Neither a row number nor the score beside a probability is worth a warning.
    trivial = {i for i in spare if sample.names and is_index(sample.name(i))}
    trivial |= {i for i in spare if truths and sample.name(i) == "score"}
    unasked = truths and not sample.names and chosen_truth_column(sample, options) is None
    if unasked:
        note += f". If that is no label, pass {option('ignore', truths[0].column + 1)}"
    (log.warning if spare - trivial or unasked else log.info)(f"{note}.")
