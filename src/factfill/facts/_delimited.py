"""Delimited text, split into cells.

CSV libraries cannot say whether a space stood inside or outside the quotes, and they lose line
numbers over blank lines. So lines are split here, with Polars string operations.
"""

import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from ..errors import InputError
from ._rows import place, refuse
from ._tables import MOST_COLUMNS, TOO_WIDE, Table
from ._text import MAX_LINE, SPACES, read_lines, source_name, split_name

_QUOTED = r'"(?:[^"]|"")*"'
_SEPARATORS = "\t,;|"
_NAMED_FOR = {".tsv": "\t", ".csv": ","}
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_UNCLOSED = "a quote is not closed."


def read_delimited(path: Path, encoding: str | None, *, split: bool = True) -> Table:
    """Without `split`, each line is one cell."""
    return Table(source_name(path), _ahead(_chunks(path, encoding, None if split else "\n")))


def _ahead(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same frames, each made in another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        frame = next(frames, None)
        while frame is not None:
            following = pool.submit(next, frames, None)
            yield frame
            frame = following.result()


def _chunks(path: Path, encoding: str | None, separator: str | None) -> Iterator[pl.DataFrame]:
    text, waiting = pl.col("text"), None
    for lines in _ahead(read_lines(path, encoding)):
        if separator is None:
            filled = lines.filter(text.str.strip_chars(SPACES) != "")
            if not len(filled):
                continue
            if declared := _DECLARED.fullmatch(filled["text"][0]):  # as written for Excel
                lines = lines.filter(pl.col("line") > filled["line"][0])
            separator = declared[1] if declared else _find_separator(path, filled["text"][:200])
        lines = lines if waiting is None else pl.concat([waiting, lines])
        quoted = lines["text"].str.contains('"', literal=True).any()
        if quoted:
            lines, waiting = _join_lines(lines, separator)
        yield _split(lines, separator, quoted)
    if waiting is not None and separator != "\t":
        refuse(waiting[:1], pl.lit(True), _UNCLOSED)
    if waiting is not None:
        yield _split(waiting, "\t", True)


def _find_separator(path: Path, sample: pl.Series) -> str:
    """The separator that most lines have. Runs of spaces are the last resort."""
    bare = re.sub(rf"(?<![^\s,;|]){_QUOTED}(?![^\s,;|])", "_", "\n".join(sample)).split("\n")
    bare = [line.strip(SPACES) for line in bare]

    def evidence(separator: str) -> tuple[bool, int, int]:
        counts = Counter(line.count(separator) for line in bare)
        regular = max((lines for count, lines in counts.items() if count >= 2), default=0)
        return 2 * counts[0] <= len(bare), regular, len(bare) - counts[0]

    best = "\t" if evidence("\t")[0] else max(_SEPARATORS, key=evidence)
    # A file that is named for a separator is not split at spaces: it has cells missing.
    return best if evidence(best)[0] else _NAMED_FOR.get(split_name(path)[1], " ")


def _join_lines(lines: pl.DataFrame, separator: str) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Join the lines that a quoted cell spans. Also returns those of one that is still open.

    Tab-separated files seldom quote, so there a quote is text if a tab comes before its partner.
    """
    mark = f"\\x{ord(separator):02x}"
    pad = f"[{SPACES.replace(separator, '')}]*"
    inside = '(?:[^"\t]|"")*' if separator == "\t" else '(?:[^"]|"")*'
    cell = f'(?:{pad}{_QUOTED}{pad}|{pad}(?:[^{mark}"{SPACES}][^{mark}]*|{_QUOTED}[^{mark}"]+)?)'
    opens = lines["text"].str.contains(f'^(?:{cell}{mark})*{pad}"{inside}$')
    if not opens.any():
        return lines, None
    reopens = lines["text"].str.contains(f'^{inside}"{pad}{mark}(?:{cell}{mark})*{pad}"{inside}$')
    stays = (lines["text"].str.contains(f"^{inside}$") | reopens).to_list()
    closes = lines["text"].str.contains(f'^{inside}"{pad}(?:{mark}|$)').to_list()
    texts, last, waiting = lines["text"].to_list(), -1, None
    for first in opens.arg_true():
        if first <= last:
            continue
        last, size = first + 1, 0
        while last < len(texts) and stays[last] and size <= MAX_LINE:
            last, size = last + 1, size + len(texts[last]) + 1
        if last == len(texts) and size <= MAX_LINE:
            texts[first:], waiting = [None] * (last - first), lines[first:]
        elif size <= MAX_LINE and closes[last]:
            texts[first : last + 1] = ["\n".join(texts[first : last + 1])] + [None] * (last - first)
        elif separator == "\t":
            last = first
        else:
            raise InputError(f"{place(*lines.row(first)[:2])}: {_UNCLOSED}")
    return lines.with_columns(text=pl.Series(texts, dtype=pl.String)).drop_nulls(), waiting


def _split(lines: pl.DataFrame, separator: str, quoted: bool) -> pl.DataFrame:
    text = pl.col("text")
    if separator == " ":
        raw = (text + " ").str.extract_all(rf"{_QUOTED}[ \t]|[^ \t]+")
    elif quoted:
        mark, pad = f"\\x{ord(separator):02x}", f"[{SPACES.replace(separator, '')}]*"
        raw = (text + separator).str.extract_all(f"{pad}{_QUOTED}{pad}{mark}|[^{mark}]*{mark}")
    else:
        raw = text.str.split(separator)
    table = lines.select("source", "line", cells=raw)
    sizes = table["cells"].list.len()
    refuse(table, sizes > MOST_COLUMNS, TOO_WIDE)

    def cell(i: int) -> pl.Expr:
        found = pl.col("cells").list.get(i, null_on_oob=True).fill_null("")
        found = found.str.strip_suffix(separator) if quoted else found
        return found.str.strip_chars(SPACES).alias(str(i))

    width: int = sizes.max() or 1  # type: ignore[assignment]
    table = table.select("source", "line", *map(cell, range(width)))
    if not quoted:
        return table
    cells = pl.exclude("source", "line")
    inner = cells.str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
    return table.with_columns(
        pl.when(cells.str.contains(f"^{_QUOTED}$")).then(inner).otherwise(cells)
    )
