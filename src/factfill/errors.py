"""The error that factfill raises for input it cannot use."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, query or option is at fault. The message names the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the known names that are nearest to `name`, or "" if none is near."""
    spellings: dict[str, list[str]] = {}
    for other in known:
        spellings.setdefault(other.casefold(), []).append(other)
    near = difflib.get_close_matches(name.casefold(), spellings, n=3)
    names = [other for folded in near for other in spellings[folded]][:3]
    return f" Did you mean {', '.join(map(repr, names))}?" if names else ""
