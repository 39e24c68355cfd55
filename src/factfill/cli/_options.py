"""Arguments and groups of options that several commands share."""

import gc
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by `factfill fit`.")]
FactFiles = Annotated[
    list[Path],
    Argument(metavar="FACTS...", help="Files of facts, or folders of tables; - is standard input."),
]
Seed = Annotated[int, Option(metavar="N", help="The seed of all random choices.")]
Targets = Annotated[
    list[str] | None, Option(metavar="RELATION", help="Only this relation. May be repeated.")
]


def in_panel(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, metavar=metavar)


Threads = Annotated[int | None, in_panel("Running", "By default, one per core.", metavar="N")]
Cluster = Annotated[
    str | None,
    in_panel("Running", "Shard over the Ray cluster at this address.", metavar="ADDRESS"),
]
Quiet = Annotated[bool, in_panel("Running", "Show no progress, and only warnings.", "--quiet")]


@dataclass
class Reading:
    """How to read tables."""

    layout: Annotated[
        Literal["triples", "relation-first"] | None,
        in_panel("Reading", "For tables without a header."),
    ] = None
    columns: Annotated[
        str | None,
        in_panel("Reading", "Pick columns, by name or by number from 1.", metavar="A,B,C"),
    ] = None
    header: Annotated[
        bool | None,
        in_panel("Reading", "Whether the first row is a header.", "--header/--no-header"),
    ] = None
    encoding: Annotated[str | None, in_panel("Reading", "By default UTF-8.", metavar="NAME")] = None
    sheet: Annotated[
        str | None, in_panel("Reading", "Of a workbook; by default all.", metavar="NAME")
    ] = None
    truth: Annotated[
        str | None,
        in_panel("Reading", "The column that says which rows are true.", metavar="COLUMN"),
    ] = None
    ignore: Annotated[
        list[str] | None, in_panel("Reading", "Leave it out. May be repeated.", metavar="COLUMN")
    ] = None
    drop_false: Annotated[
        bool, in_panel("Reading", "Leave false rows out of the facts.", "--drop-false")
    ] = False
    comments: Annotated[
        bool | None,
        in_panel(
            "Reading", "Whether a line that starts with # is one.", "--comments/--no-comments"
        ),
    ] = None

    shared = True  # no option: whether the command reads several tables

    def options(self) -> Any:
        from ..io import ReadOptions

        picked = None if self.columns is None else tuple(map(str.strip, self.columns.split(",")))
        given: dict[str, Any] = {x.name: getattr(self, x.name) for x in fields(Reading)}
        given.update(columns=picked, ignore=tuple(self.ignore or ()))
        return ReadOptions(**given, shared=self.shared)


@dataclass
class Common(Reading):
    """How to read tables, and how to run."""

    threads: Threads = None
    device: Annotated[Literal["auto", "cpu", "cuda"], in_panel("Running", "auto is the CPU.")] = (
        "auto"
    )
    quiet: Quiet = False

    def start(self) -> dict[str, Any]:
        """Set the process up, and return these as the API's options."""
        start(self.quiet)
        return {
            "reading": self.options(),
            "threads": self.threads,
            "device": self.device,
            "quiet": self.quiet,
        }


log = logging.getLogger("factfill")


def start(quiet: bool) -> None:
    """Send notes to standard error."""
    # Importing PyTorch and Numba makes a million lasting objects. At its usual pace the garbage
    # collector would spend longer on them than a query takes.
    gc.set_threshold(1_000_000)
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)


def _count_tables(arguments: dict[str, Any]) -> int:
    named = (x for name, x in arguments.items() if name not in ("model", "output", "report"))
    return sum(isinstance(x, Path) for y in named for x in (y if isinstance(y, list) else [y]))


def with_groups(command: Callable[..., None], **annotations: Any) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and pass them back as one.

    `annotations` replace those of the command's parameters.
    """
    parameters = {
        name: parameter.replace(annotation=annotations.get(name, parameter.annotation))
        for name, parameter in inspect.signature(command).parameters.items()
    }
    groups: dict[str, Any] = {
        n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)
    }
    flat = [p for name, p in parameters.items() if name not in groups]
    flat += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @wraps(command)
    def run(**given: Any) -> None:
        made = {
            n: group(*(given.pop(f.name) for f in fields(group))) for n, group in groups.items()
        }
        for group in made.values():
            if isinstance(group, Reading):
                group.shared = _count_tables(given) > 1
        command(**given, **made)

    keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in flat]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
