"""The files to read: on disk or in an archive, compressed or not."""

import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from ..errors import InputError

ARCHIVES = ".zip", ".tar", ".tgz", ".tbz2", ".txz"
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # modules, imported when needed
_FAILURES = OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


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
