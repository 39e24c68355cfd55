"""Telling the comments in delimited text from rows whose first name starts with `#`."""

import re
from dataclasses import dataclass

import polars as pl

from ..progress import counted, log
from ._header import recognise
from ._rows import place, refuse

COMMENT = r"^ *(?:#+|%+|//+)(?: |$)"
"""A line that is a comment beyond doubt: its mark stands apart from the text."""


@dataclass
class Comments:
    """The comments of one file, which is read in chunks."""

    separator: str
    wanted: bool | None  # whether every line that starts with `#` is one; None if nobody has said
    hash_names: bool = False  # whether the file has been seen to hold names that start with `#`

    def remove(self, lines: pl.DataFrame) -> pl.DataFrame:
        marked = lines.filter(pl.col("text").str.contains(r"^ *(?:[#%]|//)"))
        if self.wanted is False or not len(marked):
            return lines
        plain = pl.col("text").str.contains(COMMENT)
        doubtful = marked.filter(~plain & pl.col("text").str.contains("^ *#"))
        found = pl.concat([marked.filter(plain), self._comments_among(doubtful, lines)])
        if len(found):
            first = place(*found.sort("line").row(0)[:2])
            log.warning(f"{first}: left out {counted(len(found), 'comment line')}.")
        return lines.filter(~pl.col("line").is_in(found["line"].implode()))

    def _comments_among(self, doubtful: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
        """`#cy knows ann` is a row that was struck out, or a fact about `#cy`."""
        if self.wanted or not len(doubtful):
            return doubtful
        cells = pl.col("text").str.split(self.separator).list.eval(pl.element().str.strip_chars())
        if recognise(doubtful.select(cells)[0, 0].to_list()).pairs:  # `#source,target`
            doubtful = doubtful[1:]
        name = cells.list.first().str.slice(1)
        prose = cells.list.len() == 1
        names = lines.select(cells.explode()).to_series()
        later = f'{re.escape(self.separator)}[ "]*#[^\\s#]'.replace("\\\t", "\t")
        self.hash_names = self.hash_names or lines["text"].str.contains(later).any()
        if self.hash_names or len(doubtful) == len(lines):
            return doubtful.filter(prose)
        doubtful = doubtful.filter(
            prose | ~name.str.contains(r"^\d*$") | name.is_in(names.implode())
        )
        refuse(
            doubtful,
            ~prose & ~name.is_in(names.implode()),
            "this could be a comment, or a name that starts with #. "
            "Pass --comments or --no-comments.",
        )
        return doubtful.filter(prose | (name != ""))
