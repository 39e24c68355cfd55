"""Delimited text, split into cells.

CSV libraries cannot say whether a space stood inside or outside the quotes, and they lose line
numbers over blank lines. So lines are split here, with Polars string operations.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import polars as pl

from ..errors import InputError
from ..prefetching import prefetched
from ..progress import counted, log
from ._files import BOM, MAX_LINE, SPACES
from ._header_words import header_roles
from ._rows import ROW_TYPES, ReadOptions, check_name_lengths, pass_either, place, refuse
from ._tables import MAX_COLUMNS, TOO_MANY_CELLS, Chunks
from ._write import FORMULA

_QUOTED = r'"(?:[^"]|"")*"'
_QUOTED_OR_VALUE = r'^"|^(?:[-+\d.e]*|-?inf|NaN|true|false)$'
_SEPARATORS = "\t,;|"
_SEPARATOR_BY_ENDING = {".tsv": "\t", ".csv": ","}
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_FACTFILL_HEADER = re.compile(r"head[\t,]relation[\t,]tail|relation[\t,]arg1")
_BRACKETED = re.compile(
    r"\s*\[?(?:\([^()\t]*,[^()\t]*\)|\[[^][\t]*,[^][\t]*\])\]?[,.;]?\s*|\s*[][]\s*"
)
_UNCLOSED = "a quote is not closed."
_DIALECT_LINES = 200  # enough to outvote a title and a few odd rows
# A certain comment, whose mark is followed by a space; or the rule below a Markdown header.
_COMMENT = r"^ *(?:#+|%+|//+|--)(?: |$)|^[ |:+]*---[- |:+]*$"
_TRAILING_COMMENT = r'([^\s#]) +# [^"\t]*$'
_MAX_LEADING_COMMENTS = 1000  # lines searched for a commented header; more than a licence takes


class Dialect(NamedTuple):
    separator: str  # a space stands for any run of spaces and tabs
    width: int = 1  # the usual number of cells
    closing: str = ""  # the mark that ends every row
    escaped: bool = False  # whether factfill may have written it, with formulas escaped
    mended: bool = False  # whether a row that is too long may have commas in unquoted text


@dataclass
class Comments:
    """Tells one file's comments from its rows whose first name starts with `#`."""

    separator: str
    wanted: bool | None  # whether every line that starts with `#` is one; None if nobody has said
    hash_names: bool = False  # whether the file has been seen to hold names that start with `#`

    def remove(self, lines: pl.DataFrame) -> pl.DataFrame:
        if self.wanted is False:
            return lines
        if lines["text"].str.contains("# ", literal=True).any():
            lines = self._strip_trailing(lines)
        if not lines["text"].str.contains(r"^ *(?:[-#%|:+]|//)").any():
            return lines
        lines = self._uncomment_header(lines)
        certain = lines["text"].str.contains(_COMMENT)
        doubtful = lines.filter(lines["text"].str.contains("^ *#") & ~certain)
        found = pl.concat([lines.filter(certain), self._comments_among(doubtful, lines)])
        if not len(found):
            return lines
        first = place(*found.sort("line").row(0)[:2])
        log.warning(f"{first}: left out {counted(len(found), 'comment line')}.")
        return lines.filter(~pl.col("line").is_in(found["line"].implode()))

    def _strip_trailing(self, lines: pl.DataFrame) -> pl.DataFrame:
        """`ann knows bob # check this` ends in a comment, but `Flat # 5` is a name."""
        text = pl.col("text")
        bare = text.str.replace(_TRAILING_COMMENT, "${1}")
        if self.wanted:
            return lines.with_columns(bare)
        doubtful = (bare != text) & self._split(bare).list.last().is_in(self._names(lines))
        problem = f"what follows # could be a comment, or part of a name. {pass_either('comments')}"
        refuse(lines.filter(~text.str.contains("^ *#")), doubtful, problem)
        return lines

    def _names(self, lines: pl.DataFrame) -> pl.Series:
        return lines.select(self._split(pl.col("text")).explode()).to_series().implode()

    def _split(self, text: pl.Expr) -> pl.Expr:
        return text.str.split(self.separator).list.eval(pl.element().str.strip_chars())

    def _uncomment_header(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The last comment above the rows is their header if it reads as one: `# from to type`."""
        at = (~lines["text"][:_MAX_LEADING_COMMENTS].str.contains("^ *#")).arg_max() or 0
        if lines["line"][0] > 1 or not at:
            return lines
        header = lines["text"][at - 1].lstrip("# ")
        separator = None if self.separator == " " else self.separator
        names, row = header.split(separator), lines["text"][at].split(separator)
        if len(names) != len(row) or not header_roles(names).pairs or header_roles(row).pairs:
            return lines
        return lines.with_columns(lines["text"].clone().scatter(at - 1, header))

    def _comments_among(self, doubtful: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
        """The comments among lines such as `#cy knows ann`, which may be a fact about `#cy`."""
        if self.wanted or not len(doubtful):
            return doubtful
        cells = self._split(pl.col("text"))
        prose, name = cells.list.len() == 1, cells.list.first().str.slice(1)
        later = f'{_patterns(self.separator)[0]}[ "]*#[^\\s#]'
        self.hash_names = self.hash_names or lines["text"].str.contains(later).any()
        if self.hash_names or len(doubtful) == len(lines):
            return doubtful.filter(prose)
        comment = prose | ((name != "") & name.is_in(self._names(lines)))
        number = name.str.contains(r"^\d*$")  # `#1` is a name, and `#` heads a column
        problem = "this could be a comment, or a name that starts with #."
        refuse(doubtful, ~comment & ~number, f"{problem} {pass_either('comments')}")
        return doubtful.filter(comment)


def split_cells(chunks: Chunks, ending: str, options: ReadOptions) -> Chunks:
    """Chunks of lines as chunks of a table. `ending` is that of the file's name."""
    return prefetched(_split_table(prefetched(chunks), ending, options))


def whole_lines(chunks: Chunks) -> Chunks:
    """As `split_cells`, with each line as one cell."""
    return _split_chunks(chunks, Dialect("\n"), has_comments=False)


def _split_table(chunks: Chunks, ending: str, options: ReadOptions) -> Chunks:
    for lines in chunks:
        filled = lines.filter(pl.col("text").str.strip_chars(SPACES) != "")
        if not len(filled):
            continue
        if declared := _EXCEL_SEPARATOR_LINE.fullmatch(filled["text"][0]):
            lines = lines.filter(pl.col("line") > filled["line"][0])
        rows = filled["text"].filter(~filled["text"].str.contains(_COMMENT))
        sample = (rows if len(rows) else filled["text"])[:_DIALECT_LINES].to_list()
        if all(map(_BRACKETED.fullmatch, sample)):
            refuse(filled[:1], True, "every row is in brackets. Remove them.")
        dialect = _find_dialect(sample, ending, declared[1] if declared else None)
        mended = options.wide and dialect.separator == "," and ", " not in sample[0]
        yield from _split_chunks(
            chain([lines], chunks), dialect._replace(mended=mended), options.comments
        )


def _find_dialect(sample: list[str], ending: str, separator: str | None) -> Dialect:
    """The separator is the one that most lines have. Runs of spaces are the last resort."""
    bare = re.sub(rf"(?<![^\s,;|]){_QUOTED}(?![^\s,;|])", "_", "\n".join(sample)).split("\n")
    bare = [line.strip(" \u00a0") for line in bare]

    def evidence(separator: str) -> tuple[bool, int, int]:
        """Whether half the lines have it; the most that agree on 3+ cells; all that have it."""
        counts = Counter(line.strip(SPACES).count(separator) for line in bare)
        regular = max((lines for count, lines in counts.items() if count >= 2), default=0)
        return 2 * counts[0] <= len(bare), regular, len(bare) - counts[0]

    if our_header := _FACTFILL_HEADER.match(sample[0]):
        separator = "\t" if "\t" in our_header[0] else ","
    elif ending == ".sif":  # Cytoscape's rule
        separator = "\t" if any("\t" in line for line in bare) else " "
    elif separator is None:
        best = "\t" if evidence("\t")[0] else max(_SEPARATORS, key=evidence)
        # A file that is named for a separator is not split at spaces: it has cells missing.
        separator = best if evidence(best)[0] else _SEPARATOR_BY_ENDING.get(ending, " ")
    widths = Counter(line.count(separator) + 1 for line in (bare[:1] if our_header else bare))
    closing = "" if our_header else _closing_mark(bare, separator)
    return Dialect(separator, widths.most_common(1)[0][0], closing, bool(our_header))


def _closing_mark(lines: list[str], separator: str) -> str:
    """The dot or semicolon that ends every row, unless it is part of a name such as `Inc.`"""
    lines = [line.rstrip(SPACES) for line in lines]
    mark = lines[-1][-1:]
    lines = lines if lines[0].endswith(mark) else lines[1:]  # a header may go without it
    if mark not in {".", ";"} - {separator} or not all(line.endswith(mark) for line in lines):
        return ""
    firsts = {line.split(separator)[0].strip() for line in lines}
    lasts = [line[:-1].rsplit(separator, 1)[-1] for line in lines]
    apart = all(line[-2:-1] in f"{SPACES}{separator}>_" for line in lines)
    words = len(lines) > 2 and not any(re.search(r"[\s.]", last.strip()) for last in lasts)
    return mark if apart or words or not firsts.isdisjoint(map(str.strip, lasts)) else ""


def _split_chunks(chunks: Chunks, dialect: Dialect, has_comments: bool | None) -> Chunks:
    comments = Comments(dialect.separator, has_comments)
    waiting = None  # the lines of a quoted cell that goes on in the next chunk
    for lines in chunks:
        lines = lines if waiting is None else pl.concat([waiting, lines])
        quoted = lines["text"].str.contains('"', literal=True).any()
        if quoted:
            lines, waiting = _join_quoted(lines, dialect)
        if (has_bom := lines["text"].str.starts_with(BOM)).any():
            lines = lines.with_columns(pl.col("text").str.slice(has_bom.cast(pl.Int64)))
        yield _split_rows(comments.remove(lines), dialect, quoted)
    if waiting is not None:  # between tabs, a stray quote is part of a name
        refuse(waiting[:1], dialect.separator != "\t", _UNCLOSED)
        yield _split_rows(comments.remove(waiting), dialect, True)


def _patterns(separator: str) -> tuple[str, str]:
    """Regular expressions for the separator, and for the padding around a cell."""
    return f"\\x{ord(separator):02x}", f"[{SPACES.replace(separator, '')}]*"


def _join_quoted(lines: pl.DataFrame, dialect: Dialect) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Join the lines that a quoted cell spans. Also returns those of one that is still open."""
    mark, pad = _patterns(dialect.separator)
    inside, text = '(?:[^"]|"")*', lines["text"].str
    cell = f'(?:{pad}{_QUOTED}{pad}|{pad}(?:[^{mark}"{SPACES}][^{mark}]*|{_QUOTED}[^{mark}"]+)?)'
    opens = text.contains(f'^(?:{cell}{mark})*{pad}"{inside}$')
    if not opens.any():
        return lines, None
    reopens = text.contains(f'^{inside}"{pad}{mark}(?:{cell}{mark})*{pad}"{inside}$')
    stays = (text.contains(f"^{inside}$") | reopens).to_list()
    closes = text.contains(f'^{inside}"{pad}(?:{mark}|$)').to_list()
    texts, ends = lines["text"].to_list(), lines["end"].to_list()
    last, waiting = -1, None
    for first in (opens & ~text.contains(_COMMENT)).arg_true():
        if first <= last:
            continue
        last, size = first + 1, 0
        while last < len(texts) and stays[last] and size <= MAX_LINE:
            last, size = last + 1, size + len(texts[last]) + 1
        if last == len(texts) and size <= MAX_LINE:
            texts[first:], waiting = [None] * (last - first), lines[first:]
        elif size <= MAX_LINE and closes[last] and _is_one_row(texts[first : last + 1], dialect):
            row = "".join(map(str.__add__, texts[first:last], ends[first:last])) + texts[last]
            texts[first : last + 1] = [row] + [None] * (last - first)
        elif dialect.separator == "\t":
            last = first
        else:
            raise InputError(f"{place(*lines.row(first)[:2])}: {_UNCLOSED}")
    return lines.with_columns(text=pl.Series(texts, dtype=pl.String)).drop_nulls(), waiting


def _is_one_row(span: list[str], dialect: Dialect) -> bool:
    """Tab-separated files seldom quote, so there two stray quotes must not swallow whole rows."""
    row = "\n".join(span)
    outside = re.sub(rf"(?<![^\t]) *{_QUOTED} *(?![^\t])", "", row).count("\t")
    if dialect.separator != "\t" or outside == row.count("\t"):
        return True
    whole = all(line.count("\t") + 1 == dialect.width for line in span if line)
    return outside + 1 == dialect.width and ('"\t"' in row or not whole)


def _split_rows(lines: pl.DataFrame, dialect: Dialect, quoted: bool) -> pl.DataFrame:
    text, separator = pl.col("text"), dialect.separator
    if dialect.closing:
        text = text.str.strip_chars_end(SPACES).str.strip_suffix(dialect.closing)
    if separator == " ":
        raw = (text + " ").str.extract_all(rf"{_QUOTED}[ \t]|[^ \t]+")
    elif quoted:
        mark, pad = _patterns(separator)
        raw = (text + separator).str.extract_all(f"{pad}{_QUOTED}{pad}{mark}|[^{mark}]*{mark}")
    else:
        raw = text.str.split(separator)
    table = lines.select("source", "line", cells=raw)
    table = _mended(table, dialect.width, "" if quoted else ",") if dialect.mended else table
    sizes = table["cells"].list.len()
    refuse(table, sizes > MAX_COLUMNS, TOO_MANY_CELLS)

    def cell(i: int) -> pl.Expr:
        found = pl.col("cells").list.get(i, null_on_oob=True).fill_null("")
        found = found.str.strip_suffix(separator) if quoted else found
        return found.str.strip_chars(SPACES).alias(str(i))

    width: int = sizes.max() or 1  # type: ignore[assignment]
    table = table.select("source", "line", *map(cell, range(width)))
    return _unquote(table, dialect) if quoted else table


def _mended(table: pl.DataFrame, width: int, joint: str) -> pl.DataFrame:
    """`7,Rua do Paço, 67,Rio` has three cells if the others do: only its text has `, ` in it."""
    cells = pl.col("cells").list
    if not table.select((cells.len() > width).any()).item():
        return table
    spaced = cells.slice(1).list.eval(pl.element().str.starts_with(" ")).list.sum()
    fits = table.select((spaced > 0) & (cells.len() - spaced == width)).to_series()
    if fits.any():
        log.warning(
            f"{place(*table.filter(fits).row(0)[:2])}: took a comma that a space follows for part "
            f"of a cell, in {counted(int(fits.sum()), 'row')} that would have too many otherwise."
        )
    joined = cells.join("\n").str.replace_all("\n ", f"{joint} ", literal=True).str.split("\n")
    return table.with_columns(
        cells=pl.when(fits & ~cells.join("").str.contains("\n")).then(joined).otherwise("cells")
    )


def _unquote(table: pl.DataFrame, dialect: Dialect) -> pl.DataFrame:
    """Remove the quotes around cells. They keep the spaces around a name, with one exception.

    In `ida,knows,"Lee, Ann "` the bare words show that the writer quotes only where it must, here
    for the comma. So the space is a stray one, and is dropped as from any other name.
    """
    cells, mark = pl.exclude("source", "line"), _patterns(dialect.separator)[0]
    inside = cells.str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
    if table.select(pl.any_horizontal(cells.str.contains(r"""^"['\s]|\s"$""").any())).item():
        has_bare_word = pl.any_horizontal(~cells.str.contains(_QUOTED_OR_VALUE))
        minimal = pl.lit(table.select(has_bare_word).to_series())
        forced = inside.str.contains(f'["\r\n{mark}]') & (dialect.separator != " ")
        verbatim = inside.str.replace(f"^'({FORMULA})", "${1}") if dialect.escaped else inside
        trimmed = pl.when(forced).then(inside.str.strip_chars(SPACES)).otherwise(inside)
        inside = pl.when(minimal).then(trimmed).otherwise(verbatim)
    quoted = cells.str.contains(f"^{_QUOTED}$")
    return table.with_columns(pl.when(quoted).then(inside).otherwise(cells))


def sif_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    """Cytoscape's SIF, `head relation tail tail ...`, has a fact for each tail, if any."""
    cells = pl.concat_list(pl.exclude("source", "line")).list.filter(pl.element() != "")
    lines, names = chunk.select("source", "line", cells=cells), pl.col("cells").list
    refuse(lines, names.len() == 2, "a cell is missing.")
    rows = lines.filter(names.len() > 2).with_columns(tail=names.slice(2)).explode("tail")
    head, relation, tail = names.get(0), names.get(1), pl.col("tail")
    check_name_lengths(rows, [head, relation, tail])
    label = pl.lit(None, pl.Boolean)
    rows = rows.with_columns(relation=relation, arguments=pl.concat_list(head, tail), label=label)
    return rows.select(*ROW_TYPES)
