"""Facts and chains as text: `father(a, b)` and `a -father-> b <-son- c`."""

import re
from collections.abc import Sequence
from typing import Any

Fact = tuple[Any, ...]
"""A relation and then its arguments. In a fact that must be absent, None stands for anyone."""

REASON_SEPARATOR = " | "  # in the field `why`
_REASON = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^|])+', re.DOTALL)
# What could be taken for part of an atom, for part of an arrow, or for the separator.
_NEEDS_QUOTES = re.compile(r"""[,()"<>|]|^[\s'?-]|[\s-]$|\s-|-\s""")


def _quoted(name: str | None) -> str:
    if name is None:
        return "?"
    return '"' + re.sub(r'([\\"])', r"\\\1", name) + '"' if _NEEDS_QUOTES.search(name) else name


def atom_text(fact: Fact) -> str:
    relation, *names = map(_quoted, fact)
    return f"{relation}({', '.join(names)})"


def chain_text(chain: Sequence[Fact], start: str) -> str:
    """Each pair is an arrow from its head to its tail. Other facts are atoms, between commas."""
    parts, at = list[str](), None
    for i, fact in enumerate(chain):
        if len(names := fact[1:]) != 2:
            parts, at = [*parts, atom_text(fact)], None
            continue
        if at not in names:  # a new path starts, at the end that joins what came before
            before, after = chain[i - 1][1:] if i else [start], chain[i + 1 : i + 2]
            at = min(names, key=lambda end: (end not in before, any(end in f[1:] for f in after)))
            parts.append(_quoted(at))
        arrow, at = ("-{}->", names[1]) if at == names[0] else ("<-{}-", names[0])
        parts[-1] += f" {arrow.format(_quoted(fact[0]))} {_quoted(at)}"
    return ", ".join(parts)


def split_reasons(why: str) -> list[str]:
    """The reasons in the field `why`. A bar inside a quoted name separates nothing."""
    return [reason.strip() for reason in _REASON.findall(why)]
