"""The error that factfill raises for input it cannot use."""

import difflib
import re
from collections.abc import Iterable

_PASSWORD = re.compile(r"(\w:/+[^/:@\s]*:)\S+(?=@)|([?&;](?:password|pwd)=)[^&;\s]+", re.IGNORECASE)


class InputError(ValueError):
    """A file, query or option is at fault. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


def without_passwords(text: str) -> str:
    """With stars for the password of any URL in it, even one that was taken for a path."""
    return _PASSWORD.sub(r"\1\2***", text)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the known names that are nearest to `name`, or "" if none is near."""
    spellings: dict[str, list[str]] = {}
    for other in known:
        spellings.setdefault(other.casefold(), []).append(other)
    near = difflib.get_close_matches(name.casefold(), spellings, n=3)
    names = [other for folded in near for other in spellings[folded]][:3]
    return f" Did you mean {', '.join(map(repr, names))}?" if names else ""
