"""Writing tables that `read` gives back unchanged."""

from collections.abc import Collection

import polars as pl

# The start of a cell that a spreadsheet may run, unless an apostrophe is put in front. A name's own
# leading apostrophes are matched too, so that the reader can always remove exactly one.
FORMULA = r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])"
WRITER = "factfill"  # the author of the workbooks that factfill writes

_NEGATIVE_NUMBER = r"^-\d+(?:\.\d+)?$"
# What a reader may take for padding, a comment, a byte-order mark or the end of a row or a file.
_NEEDS_QUOTES = r"^[\s#%\ufeff]|^//| # |\s$|[\r\n\x00]"


def flatten(frame: pl.DataFrame, arities: Collection[int] | None = None) -> pl.DataFrame:
    """Spread `relation` and `arguments` over columns whose header names the layout.

    That is `head, relation, tail` if all are pairs, and `relation, arg1, arg2, ...` if not. Any
    `head` and `tail` in the frame are dropped. `arities` are by default those in the frame.
    """
    argument = pl.col("arguments").list
    arities = set(arities or frame["arguments"].list.len().unique()) or {2}
    width = max(arities)
    if arities == {2}:
        first = [argument.get(0).alias("head"), pl.col("relation"), argument.get(1).alias("tail")]
    else:
        rest = (argument.get(i, null_on_oob=True).alias(f"arg{i + 1}") for i in range(width))
        first = [pl.col("relation"), *rest]
    return frame.select(*first, pl.exclude("relation", "arguments", "head", "tail"))


def delimited(frame: pl.DataFrame, separator: str, *, header: bool = True) -> str:
    """The frame as CSV or TSV in which no cell is a formula.

    A row with a name such as `=1+1` or `# x` has all its names in quotes, which tells the reader
    to take them verbatim. In other rows a name is quoted if it holds a quote or the separator.
    """
    if header:  # a user's own column names are as much text as the cells
        first = pl.DataFrame([frame.columns], orient="row")
        return delimited(first, separator, header=False) + delimited(frame, separator, header=False)
    frame = frame.rename({name: str(i) for i, name in enumerate(frame.columns)})
    names = [name for name, kind in frame.schema.items() if kind == pl.String]
    special = f'^{FORMULA}|{_NEEDS_QUOTES}|["{separator}]'
    if frame.select(pl.any_horizontal(False, pl.col(names).str.contains(special).any())).item():
        texts = pl.col(names)
        verbatim = pl.any_horizontal(_is_formula(texts) | texts.str.contains(_NEEDS_QUOTES))
        frame = frame.with_columns(**{name: _cell(name, separator, verbatim) for name in names})
    return frame.write_csv(separator=separator, include_header=False, quote_style="never")


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(f"^{FORMULA}") & ~text.str.contains(_NEGATIVE_NUMBER)


def _cell(column: str, separator: str, verbatim: pl.Expr) -> pl.Expr:
    text = pl.col(column)
    escaped = pl.when(_is_formula(text)).then("'" + text).otherwise(text)
    quoted = '"' + escaped.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(verbatim | text.str.contains(f'["{separator}]')).then(quoted).otherwise(text)
