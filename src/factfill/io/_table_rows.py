"""From a table of cells to relations, arguments and labels."""

from collections.abc import Iterable
from itertools import chain, pairwise

import polars as pl

from ..options import option
from ..progress import counted, log
from ..store import MAX_ARITY
from ._columns import Columns, choose_columns, direction_column, ignored_columns
from ._header_detection import find_header
from ._header_words import header_roles, is_index
from ._rows import ROW_TYPES, TOO_MANY_ARGUMENTS, ReadOptions, check_name_lengths, refuse
from ._tables import NO_NAME, Sample, Table, cell_at
from ._truth_columns import TruthColumn, find_truths, row_labels


def table_to_rows(table: Table, options: ReadOptions) -> pl.DataFrame:
    """The table's rows, with `relation`, `arguments`, and `label` (null where unmarked).

    The columns are chosen from the first chunk, so a wrong file is refused before the rest is read.
    """
    sample, chunks = find_header(table, options)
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
        spare |= set(sample.filled) - {columns.relation, *columns.arguments}
        if not truths and (unjudged := sorted(spare - ignored_columns(sample, options))):
            truths = find_truths(sample, unjudged, options)
        rows = rows.with_columns(label=row_labels(sample, truths))
        if (direction := direction_column(sample)) is not None:
            undirected = rows.filter(sample.column(direction).str.to_lowercase() != "directed")
            mirrors = undirected.with_columns(pl.col("arguments").list.reverse())
            rows = pl.concat([rows, mirrors]).sort("line", maintain_order=True)
            spare.discard(direction)
        if options.as_facts and any(truth.estimate for truth in truths):
            improbable += int((~rows["label"]).sum())
            rows = rows.filter("label")
        parts.append(rows)
    spare -= {i for truth in truths for i in (truth.column, truth.known)}
    if note or spare or (truths and not sample.names):
        _log_reading(sample, columns, relation, truths, spare)
    if improbable:
        log.warning(
            f"{sample.where}: left out {counted(improbable, 'row')} with a probability below 0.5. "
            f"{option('ignore', sample.option_value(truths[0].column))} takes them as facts."
        )
    return pl.concat(parts)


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
    sample: Sample, columns: Columns, relation: str, truths: list[TruthColumn], spare: set[int]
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
    if guessed := any(truth.guessed for truth in truths):
        note += f". If that is no label, pass {option('ignore', truths[0].column + 1)}"
    (log.warning if spare - trivial or guessed else log.info)(f"{note}.")
