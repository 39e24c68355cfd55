"""The notation `relation(name, ?)` for queries and claims."""

import re
from collections.abc import Sequence

from ..errors import InputError

_QUOTED = r""""(?:[^"\\]|\\.|"")*"|'(?:[^'\\]|\\.|'')*'"""
_CALL = re.compile(rf"\s*(?:({_QUOTED})\s*|([^(]+))\((.*)\)\s*(?:\.\s*)?", re.DOTALL)
_ARGUMENT = re.compile(rf"\s*({_QUOTED})\s*,|([^,]*),", re.DOTALL)
_PLAIN = re.compile(r"""[^\s,()"'?](?:[^,()"]*[^\s,()"])?""")


def parse_query(text: str) -> tuple[str, list[str | None]]:
    """The relation and the arguments, with None for each unquoted `?`."""
    call = _CALL.fullmatch(text)
    if call:
        relation = _unquote(call[1]) if call[1] else call[2].strip()
        arguments = [
            _unquote(quoted) if quoted else None if plain.strip() == "?" else plain.strip()
            for quoted, plain in _ARGUMENT.findall(call[3] + ",")
        ]
        if relation and "" not in arguments:
            return relation, arguments
    raise InputError(
        f"Cannot read the query {text!r:.200}. Write it as relation(name, ?), with double quotes "
        "around a name that holds a comma."
    )


def format_query(relation: str | None, arguments: Sequence[str | None]) -> str:
    """The text that `parse_query` reads back as this relation and these arguments."""
    first, *rest = ("?" if name is None else _quote(name) for name in (relation, *arguments))
    return f"{first}({', '.join(rest)})"


def _unquote(text: str) -> str:
    return re.sub(rf"\\([\\\"'])|{text[0]}({text[0]})", lambda m: m[1] or m[2], text[1:-1])


def _quote(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else '"' + re.sub(r'([\\"])', r"\\\1", name) + '"'
