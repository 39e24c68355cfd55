"""Results as an aligned table, delimited text, JSON lines, Parquet or a workbook."""

import json
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ..errors import InputError
from ..files import check_output, replacing
from ..printing import printable
from ._binary import write_parquet, write_workbook
from ._options import in_panel

if TYPE_CHECKING:
    import polars as pl

_ENDINGS = {
    ".tsv": "tsv",
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".txt": "tsv",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
_BINARY = {"parquet": write_parquet, "xlsx": write_workbook}


@dataclass
class Output:
    format: Annotated[
        Literal["table", "tsv", "csv", "jsonl", "parquet", "xlsx"] | None,
        in_panel("Output", "By default a table, or what -o ends in."),
    ] = None
    output: Annotated[
        Path | None, in_panel("Output", "Write to this file.", "--output", "-o", metavar="FILE")
    ] = None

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

    def write_text(self, text: str) -> None:
        with self._open() as put:
            put(text)

    def write_record(self, record: dict[str, Any]) -> None:
        self.write_text(json.dumps(record, ensure_ascii=False) + "\n")

    def stream(self, frames: Iterable["pl.DataFrame"], arities: Collection[int] | None) -> int:
        """Write frames of facts of these arities as they come. Returns the number of rows."""
        from ..io import flatten

        frames = (
            x.drop("head", "tail", strict=False) if "arguments" in x.columns else x for x in frames
        )
        if self.format != "jsonl":
            frames = (flatten(x, arities) if "arguments" in x.columns else x for x in frames)
        if self.path and self.format in _BINARY:
            with replacing(self.path) as new:
                return _BINARY[self.format](frames, new)
        count, last = 0, None
        with self._open() as put:
            for last in frames:
                if len(last):
                    put(self._render(last, header=not count))
                    count += len(last)
            if last is not None and not count:
                put(self._render(last, header=True))
        return count

    def _render(self, frame: "pl.DataFrame", *, header: bool) -> str:
        from ..io import delimited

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


def table(frame: "pl.DataFrame") -> str:
    from rich.cells import cell_len

    columns = []
    for column in frame:
        cells = [column.name, *map(_cell, column)]
        lengths = list(map(cell_len, cells))
        widest = min(max(lengths), 60)
        pads = (" " * (widest - length) for length in lengths)
        right = column.dtype.is_numeric()
        columns.append([p + c if right else c + p for c, p in zip(cells, pads, strict=True)])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < value < 5e-4 else f"{value:.4f}"
    return "" if value is None else printable(str(value), one_line=True)
