"""Cytoscape's simple interaction format: `head relation tail tail ...`."""

import polars as pl

from ._rows import ROW_TYPES, check_name_lengths, refuse


def sif_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    """A row for each tail. A name that stands alone states no fact."""
    cells = pl.concat_list(pl.exclude("source", "line")).list.filter(pl.element() != "")
    lines, names = chunk.select("source", "line", cells=cells), pl.col("cells").list
    refuse(lines, names.len() == 2, "a cell is missing.")
    rows = lines.filter(names.len() > 2).with_columns(tail=names.slice(2)).explode("tail")
    head, relation, tail = names.get(0), names.get(1), pl.col("tail")
    check_name_lengths(rows, [head, relation, tail])
    label = pl.lit(None, pl.Boolean)
    rows = rows.with_columns(relation=relation, arguments=pl.concat_list(head, tail), label=label)
    return rows.select(*ROW_TYPES)
