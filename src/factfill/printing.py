"""Users' text, made safe to show and fitted to a terminal."""

import re
import unicodedata

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SPACING = str.maketrans({"\t": "\\t", "\n": "\\n"})
# Where to break a line, best first: before a chain's arrow or after an atom, at a space, anywhere.
_BREAKS = r"(?= -\S| <-)|(?<=\),)|(?<= :-)", r"(?= )", r""


def printable(text: str, *, one_line: bool = False) -> str:
    """`text` with the characters that would steer a terminal spelled out."""
    text = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text.translate(_SPACING) if one_line else text


def display_width(text: str) -> int:
    """Columns in a terminal, where a Chinese character takes two and a combining accent none."""
    if text.isascii():
        return len(text)
    shown = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)


def wrap(text: str, width: int, indent: int = 0) -> str:
    """`text`, printable, in lines of at most `width` columns. Later lines are indented two more."""
    pieces, hanging = [printable(text, one_line=True)], " " * (indent + 2)
    for pattern in _BREAKS:
        fits = [display_width(hanging + piece.lstrip()) <= width for piece in pieces]
        parts = ([p] if fit else re.split(pattern, p) for p, fit in zip(pieces, fits, strict=True))
        pieces = [piece for part in parts for piece in part]
    lines = [" " * indent]
    for piece in pieces:
        if display_width(lines[-1] + piece) <= width:
            lines[-1] += piece
        else:
            lines.append(hanging + piece.removeprefix(" "))
    return "\n".join(lines) + "\n"
