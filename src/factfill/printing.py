"""Users' text, made safe to show."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SPACING = str.maketrans({"\t": "\\t", "\n": "\\n"})


def printable(text: str, *, one_line: bool = False) -> str:
    """`text` with the characters that would steer a terminal spelled out."""
    text = _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text.translate(_SPACING) if one_line else text
