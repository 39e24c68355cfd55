"""Telling the comments in delimited text from rows whose first name starts with `#`."""

from dataclasses import dataclass

import polars as pl

from ..progress import counted, log
from ._header_words import header_roles
from ._rows import pass_either, place, refuse

# A certain comment, whose mark is followed by a space; or the rule below a Markdown header.
COMMENT = r"^ *(?:#+|%+|//+|--)(?: |$)|^[ |:+]*---[- |:+]*$"
_TRAILING_COMMENT = r'([^\s#]) +# [^"\t]*$'
_MAX_LEADING_COMMENTS = 1000  # lines searched for a commented header; more than a licence takes


@dataclass
class Comments:
    """The comments of one file, which is read in chunks."""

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
        lines, text = self._uncomment_header(lines), pl.col("text")
        doubtful = lines.filter(text.str.contains("^ *#"))
        doubtful = doubtful.filter(~text.str.contains(COMMENT))
        found = pl.concat(
            [lines.filter(text.str.contains(COMMENT)), self._comments_among(doubtful, lines)]
        )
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
        later = f'\\x{ord(self.separator):02x}[ "]*#[^\\s#]'
        self.hash_names = self.hash_names or lines["text"].str.contains(later).any()
        if self.hash_names or len(doubtful) == len(lines):
            return doubtful.filter(prose)
        comment = prose | ((name != "") & name.is_in(self._names(lines)))
        number = name.str.contains(r"^\d*$")  # `#1` is a name, and `#` heads a column
        problem = "this could be a comment, or a name that starts with #."
        refuse(doubtful, ~comment & ~number, f"{problem} {pass_either('comments')}")
        return doubtful.filter(comment)
