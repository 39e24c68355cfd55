"""The files to read: on disk or in an archive, compressed or not."""

import bz2
import gzip
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..errors import InputError

ARCHIVES = ".zip", ".tar", ".tgz", ".tbz2", ".txz"

_DECOMPRESS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FAILURES = OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile


@dataclass(frozen=True)
class File:
    path: Path  # `-` is standard input; a member's path continues that of its archive
    extract: Callable[[], Any] | None = None  # opens a member of an archive

    def __str__(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    @property
    def stem(self) -> str:
        return self._uncompressed.stem

    @property
    def ending(self) -> str:
        """In lower case, and before that of the compression: `.tsv` for `a.TSV.gz`."""
        return self._uncompressed.suffix.lower()

    @property
    def _uncompressed(self) -> Path:
        return self.path.with_suffix("") if self.path.suffix.lower() in _DECOMPRESS else self.path

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes. A failure to read them becomes an InputError."""
        decompress = _DECOMPRESS.get(self.path.suffix.lower(), nullcontext)
        try:
            with self._open_raw() as raw, decompress(raw) as stream:
                yield stream
        except _FAILURES as error:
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
    with archive.open() as stream:
        if archive.ending == ".zip":
            zipped = zipfile.ZipFile(stream)
            names = [entry.filename for entry in zipped.infolist() if not entry.is_dir()]
            extract: Callable[[str], Any] = zipped.open
        else:
            tarred = tarfile.TarFile.open(fileobj=stream)
            names, extract = [entry.name for entry in tarred if entry.isfile()], tarred.extractfile
        yield [File(archive.path / name.lstrip("/"), partial(extract, name)) for name in sorted(names)]
