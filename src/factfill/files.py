"""Writing files so that a failure loses nothing."""

import os
import re
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError

_MAX_LINKS = 40  # in a chain of symbolic links, as on Linux


def is_url(source: object) -> bool:
    """Whether it is text such as `postgresql://host/shop`."""
    return isinstance(source, str) and bool(re.match(r"[A-Za-z][\w+]+://", source))


def check_output(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is an input."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path if is_stream(path) else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    for source in map(str, filter(None, inputs)):
        if is_url(source):  # only one of a file can be overwritten
            source = source.partition(":///")[2].partition("?")[0] or os.devnull
        files = Path(source).iterdir() if Path(source).is_dir() else [Path(source)]
        if path.is_file() and any(file.exists() and path.samefile(file) for file in files):
            raise InputError(f"{path} is an input of this command. Choose another output.")


def is_stream(path: Path) -> bool:
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """The number of the open file that a path such as /dev/stdout stands for."""
    for _ in range(_MAX_LINKS):
        path = path.parent.resolve() / path.name
        if found := re.fullmatch(rf"/(?:dev|proc/{os.getpid()})/fd/(\d+)", path.as_posix()):
            return int(found[1])
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def checksum(arrays: Mapping[str, Any], preamble: bytes = b"") -> int:
    """The CRC-32 of the preamble, and then of NumPy arrays in the order of their names."""
    value = zlib.crc32(preamble)
    for name in sorted(arrays):
        value = zlib.crc32(arrays[name].tobytes(), value)
    return value


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` only if the block finishes."""
    check_output(path)
    if path.is_file() and (descriptor := _descriptor(path)) is not None:
        # Opening it by name would wipe a file that the shell has opened with >>.
        with tempfile.TemporaryDirectory() as scratch:
            yield (temporary := Path(scratch, path.name))
            with temporary.open("rb") as written, open(descriptor, "wb", closefd=False) as stream:
                shutil.copyfileobj(written, stream)
        return
    if is_stream(path):  # such as /dev/null, which must be written to and never replaced
        yield path
        return
    path = path.resolve()
    temporary = path.with_name(f".{secrets.token_hex(6)}.{path.name[-100:]}")  # names have a limit
    try:
        temporary.touch(path.stat().st_mode if path.exists() else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def under[Value](prefix: str, named: Mapping[str, Value]) -> dict[str, Value]:
    """The entries whose names have this prefix, without it."""
    return {key.removeprefix(prefix): named[key] for key in named if key.startswith(prefix)}
