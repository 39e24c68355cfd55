"""Files on disk or in archives, compressed or not, and their content as bytes, text or lines."""

import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any, TextIO

import polars as pl

from ..errors import InputError
from ..options import option
from ._rows import refuse, with_line_numbers

ARCHIVES = ".zip", ".tar", ".tgz", ".tbz2", ".txz"
# Modules, imported when needed.
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
_FAILURES = OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile

MAX_LINE = 1_000_000  # characters; bounds what a wrong file or an unclosed quote can swallow
BOM = "\ufeff"  # the byte-order mark; concatenated files have one where each part starts
SPACES = " \t\u00a0"
_CHUNK_SIZE = 1 << 23  # characters: hides Polars' cost per call, yet a wrong file fails early


@dataclass(frozen=True)
class File:
    path: Path  # `-` is standard input; a file in an archive is `data.zip/facts.tsv`
    extract: Callable[[], Any] | None = None  # opens a member of an archive

    def __str__(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    @property
    def stem(self) -> str:
        return self._uncompressed.stem

    @property
    def ending(self) -> str:
        """The format's ending in lower case: `.tsv` for `a.TSV.gz`."""
        return self._uncompressed.suffix.lower()

    @property
    def _uncompressed(self) -> Path:
        return self.path.with_suffix("") if self.path.suffix.lower() in _CODECS else self.path

    @contextmanager
    def open(self, *more_failures: type[Exception]) -> Iterator[IO[bytes]]:
        """The decompressed bytes. A failure to read them becomes an InputError."""
        codec = _CODECS.get(self.path.suffix.lower())
        decompress: Any = import_module(codec).open if codec else nullcontext
        if codec == _CODECS[".zst"]:
            more_failures += (import_module(codec).ZstdError,)
        try:
            with self._open_raw() as raw, decompress(raw) as stream:
                yield stream
        except _FAILURES + more_failures as error:
            reason = getattr(error, "strerror", None) or str(error).splitlines()[0].rstrip(":")
            raise InputError(f"Cannot read {self}: {reason}.") from error

    def _open_raw(self) -> Any:
        if self.extract is None:
            stdin = str(self.path) == "-"
            return open(sys.stdin.fileno(), "rb", closefd=False) if stdin else self.path.open("rb")
        try:
            return self.extract()
        except RuntimeError as error:  # zipfile's, for a password or a method that it lacks
            raise InputError(f"Cannot read {self}: unpack the archive first.") from error


@contextmanager
def archive_members(archive: File) -> Iterator[list[File]]:
    """The files in an archive. They are read from it in place, and never written to disk."""
    import tarfile

    with archive.open(tarfile.TarError) as stream:
        if archive.ending == ".zip":
            zipped = zipfile.ZipFile(stream)
            names = sorted(entry.filename for entry in zipped.infolist() if not entry.is_dir())
            extract: Callable[[str], Any] = zipped.open
        else:
            tarred = tarfile.TarFile.open(fileobj=stream)
            names = sorted(entry.name for entry in tarred if entry.isfile())
            extract = tarred.extractfile
        yield [File(archive.path / name.lstrip("/"), partial(extract, name)) for name in names]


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
            problem = f"{encoding!r} is not a text encoding."
            raise InputError(f"{option('encoding')}: {problem}") from error
        try:
            yield text
        except UnicodeError as error:
            examples = " or ".join(option("encoding", name) for name in ("cp1252", "utf-16"))
            remedy = f"Save it as UTF-8, or name its encoding, such as {examples}."
            raise InputError(f"{file} is not {encoding or 'UTF-8'} text. {remedy}") from error
