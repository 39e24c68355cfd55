"""Text files, whole or in chunks of numbered lines."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

import polars as pl

from ..errors import InputError
from ._files import File
from ._rows import with_line_numbers, refuse

MAX_LINE = 1_000_000
"""The most characters in one line."""
BOM = "\ufeff"
"""Files that were joined together have a byte-order mark at each joint."""
SPACES = " \t\u00a0"

# Characters. Enough to make Polars' cost per call negligible, and few enough to refuse a wrong
# file at once.
_CHUNK_SIZE = 1 << 23


def read_document(file: File, encoding: str | None) -> str:
    """The whole file, for JSON and XML, which are often written on one line of any length."""
    with _decoded(file, encoding) as stream:
        return stream.read()


def join_lines(chunks: Iterable[pl.DataFrame]) -> str:
    """The text that `read_lines` has checked and split."""
    text = "".join((chunk["text"] + chunk["end"]).str.join().item() for chunk in chunks)
    return text.replace(f"\n{BOM}", "\n")


def read_lines(file: File, encoding: str | None) -> Iterator[pl.DataFrame]:
    """Frames with the columns `source`, `line`, `text`, and `end`, which is the line break."""
    done, text = 0, pl.col("text")
    with _decoded(file, encoding) as stream:
        while chunk := stream.read(_CHUNK_SIZE) + stream.readline(MAX_LINE + 2):
            lines = with_line_numbers(str(file), _split_lines(chunk), done + 1)
            done += len(lines)
            if "\0" in chunk:  # a name may hold one, but only in quotes
                problem = "this is not plain text. If it is UTF-16, pass --encoding utf-16."
                bare = text.str.contains(r"""^[^"']*\x00[^"']*$""")
                refuse(lines[:1] if '"' in chunk else lines, bare, problem)
            if lines.select(text.str.len_bytes().max()).item() > MAX_LINE:
                problem = f"a line can have at most {MAX_LINE:,} characters."
                refuse(lines, text.str.len_chars() > MAX_LINE, problem)
            yield lines


def _split_lines(chunk: str) -> pl.DataFrame:
    returns = "\r" in chunk and chunk.count("\r")
    if not returns or returns == chunk.count("\r\n") == chunk.count("\n"):  # the fast, usual case
        end = "\r\n" if returns else "\n"
        lines = pl.Series("text", [chunk.removesuffix(end)]).str.split(end).explode()
        return lines.to_frame().with_columns(end=pl.lit(end))
    lines = pl.Series("text", [chunk]).str.extract_all(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+").explode()
    bare = lines.str.strip_chars_end("\r\n")
    return pl.DataFrame({"text": bare, "end": lines.str.strip_prefix(bare)})


@contextmanager
def _decoded(file: File, encoding: str | None) -> Iterator[TextIO]:
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, encoding or "utf-8-sig", newline="")
        except LookupError as error:
            raise InputError(f"--encoding: {encoding!r} is not a text encoding.") from error
        try:
            yield text
        except UnicodeError as error:
            raise InputError(
                f"{file} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its "
                "encoding, such as --encoding cp1252 or --encoding utf-16."
            ) from error
