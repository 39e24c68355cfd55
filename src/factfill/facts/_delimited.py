"""Delimited text, split into cells.

CSV libraries cannot say whether a space stood inside or outside the quotes, and they lose line
numbers over blank lines. So lines are split here, with Polars string operations.
"""

import gzip
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from ..errors import InputError
from ._rows import refuse

MAX_LINE = 1_000_000
"""The most characters in one line."""

_CHUNK = 1 << 23
_SPACES = " \t\u00a0"
_QUOTED = r'"(?:[^"]|"")*"'
_SEPARATORS = "\t,;|"


def read_cells(path: Path, encoding: str | None, *, split: bool = True) -> pl.DataFrame:
    """The columns `source`, `line` and `cells`, for each line that is not blank."""
    parts, separator = [], None
    for lines in _read_lines(path, encoding):
        if separator is None:
            separator = _find_separator(path, lines["text"].head(200).to_list()) if split else "\n"
        parts.append(_split(lines, separator))
    if not parts:
        raise InputError(f"{path}, line 1: the file is empty.")
    return pl.concat(parts)


def _read_lines(path: Path, encoding: str | None) -> Iterator[pl.DataFrame]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    source, done = "standard input" if str(path) == "-" else str(path), 0
    try:
        file = sys.stdin.fileno() if str(path) == "-" else path
        with opener(file, "rt", encoding=encoding or "utf-8-sig") as stream:
            while chunk := stream.read(_CHUNK) + stream.readline(MAX_LINE + 1):
                text = pl.Series("text", [chunk.removesuffix("\n")]).str.split("\n").explode()
                lines = text.to_frame().with_row_index("line", done + 1)
                lines = lines.with_columns(source=pl.lit(source, pl.Categorical))
                done += len(lines)
                long = pl.col("text").str.len_chars() > MAX_LINE
                refuse(lines, long, f"a line can have at most {MAX_LINE:,} characters.")
                refuse(
                    lines,
                    pl.col("text").str.contains("\0", literal=True),
                    "this is not plain text. If it is UTF-16, pass --encoding utf-16.",
                )
                lines = lines.filter(pl.col("text").str.strip_chars(_SPACES) != "")
                if len(lines):
                    yield lines
    except UnicodeError as error:
        raise InputError(
            f"{source} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except LookupError as error:
        raise InputError(f"--encoding: {encoding!r} is not a text encoding.") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {reason}.") from error


def _find_separator(path: Path, sample: list[str]) -> str:
    """The separator that most lines have. Runs of spaces are the last resort."""
    bare = [re.sub(_QUOTED, "_", line).strip(_SPACES) for line in sample]

    def evidence(separator: str) -> tuple[int, int]:
        counts = Counter(line.count(separator) for line in bare)
        regular = max((lines for count, lines in counts.items() if count >= 2), default=0)
        return len(bare) - counts[0], regular

    if 2 * evidence("\t")[0] >= len(bare):
        return "\t"
    best = max(_SEPARATORS, key=evidence)
    if 2 * evidence(best)[0] >= len(bare):
        return best
    # A file that is named for a separator is not split at spaces: it has cells missing.
    endings = [suffix.lower() for suffix in path.suffixes]
    return "\t" if ".tsv" in endings else "," if ".csv" in endings else " "


def _split(lines: pl.DataFrame, separator: str) -> pl.DataFrame:
    text, cell = pl.col("text"), pl.element()
    trimmed = cell.str.strip_chars(_SPACES)
    if separator != " " and not lines["text"].str.contains('"', literal=True).any():
        cells = text.str.split(separator).list.eval(trimmed)
        return lines.select("source", "line", cells=cells)

    if separator == " ":
        raw = (text + " ").str.extract_all(rf"{_QUOTED}[ \t]|[^ \t]+")
    else:
        mark = f"\\x{ord(separator):02x}"
        pad = f"[{_SPACES.replace(separator, '')}]*"
        raw = (text + separator).str.extract_all(f"{pad}{_QUOTED}{pad}{mark}|[^{mark}]*{mark}")
        raw = raw.list.eval(cell.str.strip_suffix(separator))
    table = lines.select("source", "line", cells=raw.list.eval(trimmed))
    if separator != "\t":  # tab-separated files seldom quote, so there a lone quote is text
        unclosed = pl.col("cells").list.eval(cell.str.contains('^"(?:[^"]|"")*$')).list.any()
        refuse(table, unclosed, "a quote is not closed. A name cannot span lines.")
    inner = cell.str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
    unquoted = pl.when(cell.str.contains(f"^{_QUOTED}$")).then(inner).otherwise(cell)
    return table.with_columns(pl.col("cells").list.eval(unquoted))
