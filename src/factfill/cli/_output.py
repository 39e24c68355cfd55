"""Results as an aligned table, delimited text, JSON lines, Parquet or a workbook."""

import json
import operator
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ..errors import InputError
from ..files import check_output, replacing
from ..printing import printable
from ._options import writing

if TYPE_CHECKING:
    import polars as pl

_ENDINGS = {f".{name}": name for name in ("tsv", "csv", "jsonl", "parquet", "xlsx")}
_ENDINGS |= {".ndjson": "jsonl", ".txt": "tsv"}
_BINARY = "parquet", "xlsx"


@dataclass
class Output:
    format: Annotated[
        Literal["table", "tsv", "csv", "jsonl", "parquet", "xlsx"] | None,
        writing("table, tsv, csv, jsonl, parquet or xlsx. By default, what -o ends in.", "NAME"),
    ] = None
    output: Annotated[Path | None, writing("Write to this file.", "FILE", "--output", "-o")] = None

    def sink(self, inputs: Iterable[Path | None], more: dict[str, str] | None = None) -> "Sink":
        """Refuses a path that cannot be written, or that is one of the `inputs`.

        `more` has the formats of further endings.
        """
        path, endings = self.output, _ENDINGS | (more or {})
        if path is None or str(path) == "-":
            if self.format in _BINARY:
                raise InputError(f"--format {self.format} needs -o FILE.")
            return Sink(None, self.format or "table")
        check_output(path, inputs)
        if self.format is None and path.suffix.lower() not in endings:
            raise InputError(
                f"Cannot tell the format of {path} from its ending. "
                f"Use one of {', '.join(endings)}, or pass --format."
            )
        return Sink(path, self.format or endings[path.suffix.lower()])


@dataclass(frozen=True)
class Sink:
    """Where results go, and in what form. A file appears only once it is whole."""

    path: Path | None
    format: str

    def write(self, frame: "pl.DataFrame") -> None:
        self.stream([frame], None)

    def write_table(self, frame: "pl.DataFrame") -> None:
        """A user's own table, in which a column called `arguments` is nothing special."""
        import polars as pl

        if self.format != "parquet":
            frame = frame.with_columns(pl.col(pl.Binary).bin.encode("hex"))
            nested = [x for x in frame if x.dtype.is_nested() and self.format != "jsonl"]
            frame = frame.with_columns(
                pl.Series(x.name, [v and str(v) for v in x.to_list()], pl.String) for x in nested
            )
        self._write_frames([frame])

    def write_text(self, pieces: Iterable[str]) -> None:
        with self._open() as put:
            put("".join(pieces))

    def write_records(self, records: Iterable[dict[str, Any]]) -> None:
        self.write_text(json.dumps(x, ensure_ascii=False, default=str) + "\n" for x in records)

    def stream(self, frames: Iterable["pl.DataFrame"], arities: Collection[int] | None) -> int:
        """Write frames of facts of these arities as they come. Returns the number of rows."""
        return self._write_frames(self._shaped(frame, arities) for frame in frames)

    def _write_frames(self, frames: Iterable["pl.DataFrame"]) -> int:
        if self.path and self.format in _BINARY:
            from ._binary import write_parquet, write_workbook

            with replacing(self.path) as new:
                return (write_parquet if self.format == "parquet" else write_workbook)(frames, new)
        count, last = 0, None
        with self._open() as put, _in_background(self.path is not None) as start:

            def write(frame: "pl.DataFrame", header: bool) -> None:
                put(self._render(frame, header=header))

            for last in frames:
                if len(last):
                    start(write, last, not count)
                    count += len(last)
            if last is not None and not count:
                write(last, header=True)
        return count

    def _shaped(self, frame: "pl.DataFrame", arities: Collection[int] | None) -> "pl.DataFrame":
        """JSON keeps a fact's arguments as one list. The other formats give each a column."""
        from ..io import flatten

        if "arguments" not in frame.columns:
            return frame
        if self.format == "jsonl":
            return frame.drop("head", "tail", strict=False)
        return flatten(frame, arities)

    def _render(self, frame: "pl.DataFrame", *, header: bool) -> str:
        from ..io import delimited
        from ._text import table

        if self.format == "jsonl":
            return frame.write_ndjson()
        if self.format == "table":
            return table(frame).split("\n", not header)[-1]
        return delimited(frame, "," if self.format == "csv" else "\t", header=header)

    @contextmanager
    def _open(self) -> Iterator[Callable[[str], object]]:
        if self.path is None:
            terminal = sys.stdout.isatty()
            yield lambda text: sys.stdout.write(printable(text) if terminal else text)
            sys.stdout.flush()
        else:
            with replacing(self.path) as new, new.open("w", encoding="utf-8", newline="") as file:
                yield file.write


@contextmanager
def _in_background(wanted: bool) -> Iterator[Callable[..., None]]:
    """Calls one function at a time in another thread, while the caller makes the next frame.

    It is not wanted for a pipe, where a write may block and Ctrl-C must still get through.
    """
    running: list[Future[None]] = []

    def finish() -> None:
        while running:
            running.pop().result()

    def start(function: Callable[..., None], *arguments: Any) -> None:
        finish()
        running.append(pool.submit(function, *arguments))

    with ThreadPoolExecutor(1) as pool:
        yield start if wanted else operator.call
        finish()
