"""Arguments and groups of options that several commands share."""

import gc
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from .. import api, models
from ..errors import InputError
from ..files import is_url
from ..progress import log


def path_or_url(text: str) -> Path | str:
    return text if is_url(text) else Path(text)


_FACTS_HELP = "Files of facts, folders of tables, or databases; - is standard input."
FactFiles = Annotated[list[Any], Argument(metavar="FACTS", parser=path_or_url, help=_FACTS_HELP)]
Seed = Annotated[int, Option(metavar="N", help="The seed of all random choices.")]
Targets = Annotated[
    list[str] | None, Option(metavar="RELATION", help="Only this relation. May be repeated.")
]
ClaimsFile = Annotated[Path | None, Option(metavar="FILE", help="A table of claims.")]
Asked = Annotated[list[str] | None, Option("--query", "-q", metavar="Q", help="May be repeated.")]
Attributes = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A table of the entities' text, numbers or dates."),
]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")]


def flag(name: str, text: str) -> Any:
    """An option that takes no value. Without the empty metavar, Typer prints `<bool>` after it."""
    return Option(name, help=text, metavar="")


def _panel(title: str) -> Callable[..., Any]:
    """Returns `make(text, metavar, *names)`, whose options `--help` lists under this title."""
    return lambda text, metavar="", *names: Option(
        *names, help=text, metavar=metavar, rich_help_panel=title
    )


running, _reading = _panel("Running"), _panel("Reading")
writing, model_setting = _panel("Output"), _panel("Model settings")

Threads = Annotated[int | None, running("By default, one per core.", "N")]
Cluster = Annotated[str | None, running("Shard over the Ray cluster at this address.", "ADDRESS")]
Quiet = Annotated[bool, running("Show no progress, and only warnings.", "", "--quiet")]
_Layout = Literal["triples", "relation-first", "tables", "relations"]


@dataclass
class Inputs:
    """The arguments of a command that applies a model."""

    files: Annotated[
        list[Any],
        Argument(
            parser=path_or_url,
            metavar="[MODEL] FACTS",
            help="A file from `factfill fit`, without which the pre-trained model answers. "
            + _FACTS_HELP,
        ),
    ]
    missing_share: Annotated[
        float | None,
        Option(metavar="S", help="With no model: the share of true facts that are missing (0.1)."),
    ] = None

    @cached_property
    def facts(self) -> list[Any]:
        first, *others = (isinstance(x, Path) and models.is_model_file(x) for x in self.files)
        if any(others):
            raise InputError(
                f"{self.files[others.index(True) + 1]} is a model file. Give one at most, "
                "before the facts."
            )
        if first and not others:
            raise InputError(f"Give the facts too, after the model {self.files[0]}.")
        return self.files[first:]

    def model(self) -> Any:
        if len(self.facts) == len(self.files):
            return api.pretrained(missing_share=self.missing_share)
        if self.missing_share is not None:
            raise InputError("A fitted model keeps the --missing-share that it was fitted with.")
        return api.load(self.files[0])


@dataclass
class TableReading:
    """How to read a database, or a table of attributes."""

    encoding: Annotated[str | None, _reading("By default UTF-8.", "NAME")] = None
    key: Annotated[list[str] | None, _reading("Such as Album.Id, or Album.By=Artist.", "KEY")] = (
        None
    )
    type: Annotated[list[str] | None, _reading("Such as zip=class.", "COLUMN=TYPE")] = None
    blank: Annotated[list[str] | None, _reading("What stands for a blank cell.", "TEXT")] = None

    def options(self) -> Any:
        from ..io import ReadOptions

        for text in (text for text in self.type or () if "=" not in text):
            raise InputError(f"--type is {text!r}; it must be COLUMN=TYPE, such as zip=class.")
        types = dict(text.rpartition("=")[::2] for text in self.type or ())
        return ReadOptions(
            encoding=self.encoding, keys=self.key or (), types=types, blanks=self.blank or ()
        )


@dataclass
class Reading(TableReading):
    """How to read tables of facts too."""

    layout: Annotated[
        _Layout | None, _reading("triples, relation-first, tables or relations.", "NAME")
    ] = None
    columns: Annotated[str | None, _reading("By name, or by number from 1.", "A,B,C")] = None
    header: Annotated[bool | None, _reading("Whether the first row is a header.")] = None
    sheet: Annotated[str | None, _reading("Of a workbook; by default all.", "NAME")] = None
    truth: Annotated[str | None, _reading("The column that marks true rows.", "COLUMN")] = None
    ignore: Annotated[list[str] | None, _reading("Leave it out. May be repeated.", "COLUMN")] = None
    drop_false: Annotated[bool, _reading("Leave false rows out.", "", "--drop-false")] = False
    comments: Annotated[bool | None, _reading("Whether # starts a comment line.")] = None

    shared = True  # not an option: whether the command reads several tables

    def options(self) -> Any:
        picked = None if self.columns is None else tuple(map(str.strip, self.columns.split(",")))
        given = {x.name: vars(self)[x.name] for x in fields(Reading)[len(fields(TableReading)) :]}
        given.update(columns=picked, ignore=tuple(self.ignore or ()))
        return replace(super().options(), **given, shared=self.shared)


@dataclass
class Common(Reading):
    """How to read tables, and how to run."""

    attributes: Attributes = None
    threads: Threads = None
    device: Annotated[Literal["auto", "cpu", "cuda"], running("auto is the CPU.", None)] = "auto"
    quiet: Quiet = False

    @property
    def files(self) -> list[Path]:
        return self.attributes or []

    def start(self) -> dict[str, Any]:
        """Set the process up, and return these as the API's options."""
        start(self.quiet)
        given = {"threads": self.threads, "device": self.device, "quiet": self.quiet}
        return {"reading": self.options(), "attributes": self.attributes or None, **given}


def start(quiet: bool) -> None:
    """Send notes to standard error."""
    # Importing PyTorch and Numba makes a million lasting objects. At its usual pace the garbage
    # collector would spend longer on them than a query takes.
    gc.set_threshold(1_000_000)
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)


def _count_tables(arguments: dict[str, Any]) -> int:
    tables = (value for name, value in arguments.items() if name not in ("output", "report"))
    given = (value.facts if isinstance(value, Inputs) else value for value in tables)
    lists = (value if isinstance(value, list) else [value] for value in given)
    return sum(isinstance(item, Path) for items in lists for item in items)


def with_groups(command: Callable[..., None], **annotations: Any) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as options, and pass them back as one.

    `annotations` replace those of the command's parameters.
    """
    groups, shown = dict[str, Any](), list[inspect.Parameter]()
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(annotation := annotations.get(name, parameter.annotation)):
            groups[name] = annotation
        else:
            shown.append(parameter.replace(annotation=annotation))
    shown += [p for group in groups.values() for p in inspect.signature(group).parameters.values()]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*(given.pop(field.name) for field in fields(group)))
        for value in given.values():
            if isinstance(value, Reading):
                value.shared = _count_tables(given) > 1
        command(**given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in shown]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run
