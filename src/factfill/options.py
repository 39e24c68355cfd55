"""Naming options in messages as the caller writes them: in Python, or on the command line."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_on_command_line = ContextVar("on the command line", default=False)


@contextmanager
def command_line() -> Iterator[None]:
    """Messages that are made inside this block name flags and commands."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def as_written(python: str, shell: str) -> str:
    return shell if _on_command_line.get() else python


def option(name: str, value: Any = None, *, flag: str | None = None) -> str:
    """An option by its name in Python, perhaps with a value. Give `flag` if that name differs.

    | Call | In Python | On the command line |
    | option("missing_share") | `missing_share` | --missing-share |
    | option("model", "auto") | model='auto' | --model auto |
    | option("header", False) | header=False | --no-header |
    | option("columns", ["a", 2]) | columns=['a', 2] | --columns a,2 |
    """
    flag = flag or "--" + name.replace("_", "-")
    if value is None:
        return as_written(f"`{name}`", flag)
    if isinstance(value, bool):
        return as_written(f"{name}={value}", flag if value else f"--no-{flag[2:]}")
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return as_written(f"{name}={value!r}", f"{flag} {shlex.quote(text)}")


def command(name: str) -> str:
    return as_written(f"`factfill.{name}`", f"`factfill {name}`")
