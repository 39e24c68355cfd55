"""A file's content: as bytes, as one text, or in chunks of numbered lines."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

import polars as pl

from ..errors import InputError
from ..options import option
from ._files import File
from ._rows import refuse, with_line_numbers

MAX_LINE = 1_000_000  # characters; bounds what a wrong file or an unclosed quote can swallow
BOM = "\ufeff"  # the byte-order mark; concatenated files have one where each part starts
SPACES = " \t\u00a0"
_CHUNK_SIZE = 1 << 23  # characters: hides Polars' cost per call, yet a wrong file fails early


def read_bytes(file: File, encoding: str | None) -> bytes:
    with file.open() as stream:
        return stream.read()


def read_text(file: File, encoding: str | None) -> str:
    """The whole file, with each line checked by `read_lines`."""
    return join_lines(read_lines(file, encoding))


def read_document(file: File, encoding: str | None) -> str:
    """The whole file, for JSON and XML, which are often written on one line of any length."""
    with _decoded(file, encoding) as stream:
        return stream.read()


def join_lines(chunks: Iterable[pl.DataFrame]) -> str:
    """The chunks from `read_lines` as one text again."""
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
                utf16 = option("encoding", "utf-16")
                problem = f"this is not plain text. If it is UTF-16, pass {utf16}."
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
            raise InputError(
                f"{option('encoding')}: {encoding!r} is not a text encoding."
            ) from error
        try:
            yield text
        except UnicodeError as error:
            examples = " or ".join(option("encoding", name) for name in ("cp1252", "utf-16"))
            remedy = f"Save it as UTF-8, or name its encoding, such as {examples}."
            raise InputError(f"{file} is not {encoding or 'UTF-8'} text. {remedy}") from error
