"""Text files, gzipped or not, in chunks of numbered lines."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import polars as pl

from ..errors import InputError
from ._rows import numbered, refuse

MAX_LINE = 1_000_000
"""The most characters in one line."""
TOO_LONG = f"a line can have at most {MAX_LINE:,} characters."
SPACES = " \t\u00a0"

_CHUNK = 1 << 23


def source_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def split_name(path: Path) -> tuple[str, str]:
    """The name without its ending, and the ending in lower case. `.gz` is looked through."""
    inner = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return inner.stem, inner.suffix.lower()


@contextmanager
def opened(path: Path, mode: str = "rb", encoding: str | None = None) -> Iterator[IO[Any]]:
    """The open file, or standard input for `-`. A failure to read it becomes an InputError."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(
            sys.stdin.fileno() if str(path) == "-" else path, mode, encoding=encoding
        ) as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source_name(path)}: {reason}.") from error


def read_lines(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    """Frames with the columns `source`, `line` and `text`."""
    source, done, text = source_name(path), 0, pl.col("text")
    try:
        with opened(path, "rt", encoding or "utf-8-sig") as stream:
            while chunk := stream.read(_CHUNK) + stream.readline(MAX_LINE + 1):
                # Files that were joined together have a byte-order mark at each joint.
                whole = pl.Series("text", [chunk.removesuffix("\n").replace("\n\ufeff", "\n")])
                lines = numbered(source, whole.str.split("\n").explode().to_frame(), done + 1)
                done += len(lines)
                if "\0" in chunk:
                    problem = "this is not plain text. If it is UTF-16, pass --encoding utf-16."
                    refuse(lines, text.str.contains("\0", literal=True), problem)
                if lines.select(text.str.len_bytes().max()).item() > MAX_LINE:
                    refuse(lines, text.str.len_chars() > MAX_LINE, TOO_LONG)
                yield lines
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except LookupError as error:
        raise InputError(f"--encoding: {encoding!r} is not a text encoding.") from error


def read_text(path: Path, encoding: str | None) -> str:
    """The whole file, checked as `read_lines` checks it."""
    return "".join("\n".join(chunk["text"]) + "\n" for chunk in read_lines(path, encoding))
