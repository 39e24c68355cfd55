"""The list of commands, and what becomes of errors."""

import gc
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

from typer import Exit, Option, Typer

from ..errors import InputError, without_passwords
from ..options import command_line
from ..printing import printable
from ._apply import infer, predict, score
from ._cells import check, fill
from ._demo import demo
from ._evaluate import evaluate
from ._explain import explain, rules
from ._generate import generate
from ._learn import fit, fit_options
from ._options import with_groups
from ._prepare import inspect, split

_COMMANDS: list[Callable[..., None]] = [demo, inspect, split, fit, predict, score, infer]
_COMMANDS += [explain, rules, evaluate, fill, check]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"factfill {version('factfill')}")
        raise Exit


_VERSION = Option("--version", callback=_show_version, help="Show the version.", metavar="")


def _top(version: Annotated[bool, _VERSION] = False) -> None:
    """Learn the rules behind a table of facts, and rank the facts that are missing."""


def make_app(arguments: Sequence[str] = ()) -> Typer:
    """If the arguments start with a command, only that one is set up, which saves time."""
    app = Typer(
        callback=_top,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    named = [command for command in _COMMANDS if command.__name__ in arguments[:1]]
    for command in named or _COMMANDS:
        app.command()(with_groups(command, **fit_options() if command is fit else {}))
    app.add_typer(generate, name="generate")
    return app


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        with command_line():
            make_app(sys.argv[1:])(prog_name="factfill")
    except (InputError, OSError) as error:
        print(f"Error: {printable(without_passwords(str(error)))}", file=sys.stderr)
        sys.exit(2)
    finally:
        # This spares a last collection, which is slow with PyTorch and Numba loaded. Triton, which
        # PyTorch's optimisers import if it is installed, would report its objects as leaked.
        if "triton" not in sys.modules:
            gc.freeze()
