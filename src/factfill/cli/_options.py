"""Arguments and options that several commands share."""

import gc
import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from ..facts import ReadOptions


class FormatName(StrEnum):
    table = "table"
    tsv = "tsv"
    csv = "csv"
    jsonl = "jsonl"


class LayoutName(StrEnum):
    triples = "triples"
    relation_first = "relation-first"


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


def _in(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **settings)


def setting(text: str) -> Any:
    return _in("Model settings", text, metavar="N")


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by `factfill fit`.")]
FactFiles = Annotated[
    list[Path], Argument(metavar="FACTS...", help="Tables of facts: TSV or CSV, gzipped or not.")
]

Format = Annotated[
    FormatName | None, _in("Output", "By default a table, or what -o ends in.", "--format")
]
Output = Annotated[
    Path | None, _in("Output", "Write to this file.", "--output", "-o", metavar="FILE")
]
Quiet = Annotated[bool, _in("Output", "Show no progress, and only warnings.", "--quiet")]

Threads = Annotated[int | None, _in("Hardware", "By default, one per core.", metavar="N")]
Device = Annotated[DeviceName, _in("Hardware", "auto is the CPU.")]

Layout = Annotated[LayoutName | None, _in("Reading", "The layout of tables without a header.")]
Columns = Annotated[
    str | None, _in("Reading", "Pick columns, by name or from 1: 1,3,2.", metavar="A,B,C")
]
Header = Annotated[
    bool | None, _in("Reading", "Whether the first row is a header.", "--header/--no-header")
]
Encoding = Annotated[str | None, _in("Reading", "By default UTF-8.", metavar="NAME")]


def reading(layout: Any, columns: Columns, header: Header, encoding: Encoding) -> "ReadOptions":
    from ..facts import ReadOptions

    picked = None if columns is None else tuple(name.strip() for name in columns.split(","))
    return ReadOptions(layout and layout.value, picked, header, encoding)


def start(quiet: bool) -> logging.Logger:
    """Send notes to standard error."""
    # Importing PyTorch and Numba makes a million lasting objects. At its usual pace the garbage
    # collector would spend longer on them than a query takes.
    gc.set_threshold(1_000_000)
    log = logging.getLogger("factfill")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    return log
