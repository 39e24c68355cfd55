"""Parquet files, alone or as the parts of a data set."""

import io
import os
from itertools import takewhile
from urllib.parse import unquote

import polars as pl

from ..errors import InputError
from ._files import File
from ._tables import NO_NAME, Table, check_width, table_from_frame

PARQUET = ".parquet", ".pq"

_FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException


def read_parquet(file: File) -> Table:
    # Arrow allows a time zone such as +05:30. Without this, Polars panics on the whole file.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    source = f"<{file}>"
    with file.open() as stream:
        data = stream.read()
    try:
        names = list(pl.read_parquet_schema(io.BytesIO(data)))
        check_width(source, len(names))
        frame = pl.DataFrame([_column(data, i, name) for i, name in enumerate(names)])
    except _FAILURES as error:
        raise InputError(f"{file} is not a Parquet file, or it is damaged.") from error
    partitions = {key: pl.lit(x) for key, x in partitions_of(file).items() if key not in names}
    return table_from_frame(source, frame.with_columns(**partitions))


def partitions_of(file: File) -> dict[str, str]:
    """The columns that a partitioned data set keeps in its folders' names: `relation=likes/`."""
    folders = takewhile(lambda name: "=" in name, reversed(file.path.parent.parts))
    return {key: unquote(value) for key, _, value in (name.partition("=") for name in folders)}


def _column(data: bytes, i: int, name: str) -> pl.Series:
    """Polars cannot decode a decimal of over 38 digits, which matters only if it is to be used."""
    scan = pl.scan_parquet(data)
    kind = scan.collect_schema()[name]
    if isinstance(kind, pl.Decimal) and (kind.precision or 0) > 38:
        return pl.repeat(NO_NAME, scan.select(pl.len()).collect().item(), eager=True).alias(name)
    return scan.select(pl.nth(i)).collect().to_series()
