"""Results as an aligned table, delimited text or JSON lines."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..files import check_output, replacing
from ._options import FormatName

if TYPE_CHECKING:
    import polars as pl

_ENDINGS = {".tsv": "tsv", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".txt": "table"}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SPACING = str.maketrans({"\t": "\\t", "\n": "\\n"})


def printable(text: str) -> str:
    """`text` with the characters that would steer a terminal spelled out."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


@dataclass(frozen=True)
class Sink:
    """Where results go, and in what form."""

    path: Path | None
    format: str

    @staticmethod
    def choose(path: Path | None, name: FormatName | None, inputs: Iterable[Path | None]) -> "Sink":
        if path is None or str(path) == "-":
            return Sink(None, name or "table")
        check_output(path, inputs)
        if name is None and path.suffix.lower() not in _ENDINGS:
            raise InputError(
                f"Cannot tell the format of {path} from its ending. "
                f"Use one of {', '.join(_ENDINGS)}, or pass --format."
            )
        return Sink(path, name or _ENDINGS[path.suffix.lower()])

    def write(self, frame: "pl.DataFrame", footnote: str = "") -> None:
        """Write the frame. Only a table has room for the footnote."""
        from ..facts import delimited, flatten

        if self.format == "jsonl":
            text = frame.write_ndjson()
        else:
            if "arguments" in frame.columns:
                frame = flatten(frame)
            if self.format == "table":
                text = _table(frame) + (footnote and footnote + "\n")
            else:
                text = delimited(frame, "," if self.format == "csv" else "\t")
        if self.path is None:
            sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
            sys.stdout.flush()
        else:
            with replacing(self.path) as temporary:
                temporary.write_text(text, "utf-8", newline="")


def _table(frame: "pl.DataFrame") -> str:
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
    return "" if value is None else printable(str(value)).translate(_SPACING)
