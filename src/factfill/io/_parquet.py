"""Parquet files, alone or as the parts of a data set."""

import io
import os
from collections.abc import Iterator
from itertools import takewhile
from urllib.parse import unquote

import polars as pl

from ..errors import InputError
from ._files import File
from ._rows import ReadOptions
from ._tables import NO_NAME, Table, check_width, table_from_frame

PARQUET = [".parquet", ".pq"]
_FAILURES = pl.exceptions.PolarsError, pl.exceptions.PanicException


def read_parquet(file: File, data: bytes, options: ReadOptions) -> Iterator[Table]:
    yield table_from_frame(f"<{file}>", parquet_frame(file, data))


def parquet_frame(file: File, data: bytes) -> pl.DataFrame:
    # Arrow allows a time zone such as +05:30. Without this, Polars panics on the whole file.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    try:
        names = list(pl.read_parquet_schema(io.BytesIO(data)))
        check_width(f"<{file}>", len(names))
        frame = pl.DataFrame([_column(data, i, name) for i, name in enumerate(names)])
    except _FAILURES as error:
        raise InputError(f"{file} is not a Parquet file, or it is damaged.") from error
    # A partitioned data set keeps some columns in its folders' names: `relation=likes/`.
    for folder in takewhile(lambda name: "=" in name, reversed(file.path.parent.parts)):
        key, _, value = folder.partition("=")
        if key not in names:
            frame = frame.with_columns(pl.lit(unquote(value)).alias(key))
    return frame


def _column(data: bytes, i: int, name: str) -> pl.Series:
    """Polars cannot decode a decimal of over 38 digits, which matters only if it is to be used."""
    scan = pl.scan_parquet(data)
    kind = scan.collect_schema()[name]
    if isinstance(kind, pl.Decimal) and (kind.precision or 0) > 38:
        return pl.repeat(NO_NAME, scan.select(pl.len()).collect().item(), eager=True).alias(name)
    return scan.select(pl.nth(i)).collect().to_series()
