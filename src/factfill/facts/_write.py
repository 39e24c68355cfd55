"""Writing tables that `read` gives back unchanged."""

from collections.abc import Collection

import polars as pl


def flatten(frame: pl.DataFrame, arities: Collection[int] | None = None) -> pl.DataFrame:
    """Spread `relation` and `arguments` over columns whose header names the layout.

    Pairs alone are written as head, relation and tail. `arities` are by default the frame's own.
    """
    argument = pl.col("arguments").list
    arities = set(arities or frame["arguments"].list.len().unique()) or {2}
    width = max(arities)
    if arities == {2}:
        first = [argument.get(0).alias("head"), pl.col("relation"), argument.get(1).alias("tail")]
    else:
        rest = (argument.get(i, null_on_oob=True).alias(f"arg{i + 1}") for i in range(width))
        first = [pl.col("relation"), *rest]
    return frame.select(*first, pl.exclude("relation", "arguments"))


def delimited(frame: pl.DataFrame, separator: str, *, header: bool = True) -> str:
    """The frame as text. A name is quoted if it has a quote, a separator or a space at an end."""
    needs_quotes = rf'["\r\n{separator}]|^\s|\s$'

    def quoted(name: str) -> pl.Expr:
        text = pl.col(name)
        inside = text.str.replace_all('"', '""', literal=True)
        return (
            pl.when(text.str.contains(needs_quotes)).then(pl.format('"{}"', inside)).otherwise(text)
        )

    texts = {name: quoted(name) for name, kind in frame.schema.items() if kind == pl.String}
    return frame.with_columns(**texts).write_csv(
        separator=separator, include_header=header, quote_style="never"
    )
