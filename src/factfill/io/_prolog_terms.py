"""The terms of a Prolog clause: from their tokens to names."""

import re

_ESCAPE = r"\\(x[0-9a-fA-F]+\\?|[0-7]+\\?|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|c\s*|\r?\n[ \t]*|.)"
_ESCAPED = dict(zip("abefnrstv\\'\"`", "\a\b\x1b\f\n\r \t\v\\'\"`", strict=True))
_PLAIN_ATOM = re.compile(r"""(['"`])([a-z]\w*)\1""")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

Token = tuple[str, str]  # the name of a group in _TOKEN, and the text


class BadClause(Exception):
    """What is wrong with a clause. The caller adds the file and the line."""


def is_variable(token: Token) -> bool:
    kind, text = token
    return kind == "word" and (text[0] == "_" or text[0].isupper())


def split_at_commas(tokens: list[Token], spaces: bool = False) -> list[list[Token]]:
    """`spaces` allows two words in a row, as in `not a`."""
    arguments, expected = [list[Token]()], list[str]()
    for kind, text in tokens:
        if kind == "mark" and text == "," and not expected:
            arguments.append([])
            continue
        if kind == "mark" and text in _CLOSERS:
            expected.append(_CLOSERS[text])
        elif kind == "mark" and text in ")]}" and (not expected or expected.pop() != text):
            raise BadClause("the brackets do not match. Is a full stop missing?")
        elif kind == "mark" and text in "'\"`":
            raise BadClause("a quote is not closed.")
        elif kind != "mark" and not spaces and arguments[-1] and arguments[-1][-1][0] != "mark":
            raise BadClause("a name with a space needs quotes around it, or a comma is missing.")
        arguments[-1].append((kind, text))
    if expected:
        raise BadClause("the brackets do not match.")
    return arguments


def term_name(tokens: list[Token]) -> str:
    """The term as one name: `'ann'` is `ann`, and `[1, 'a']` is `[1,a]`."""
    for _, text in filter(is_variable, tokens):
        raise BadClause(f"{text:.50} is a variable in Prolog. If it is a name, put it in quotes.")
    if len(tokens) == 1 and tokens[0][0] == "quoted":
        mark, inside = tokens[0][1][0], tokens[0][1][1:-1]
        name = re.sub(f"{_ESCAPE}|{mark}({mark})", _unescape, inside, flags=re.DOTALL)
    else:
        name = "".join(text[1:-1] if _PLAIN_ATOM.fullmatch(text) else text for _, text in tokens)
    if not name:
        raise BadClause("a name is empty.")
    return name


def _unescape(found: re.Match[str]) -> str:
    escape, doubled = found.groups()
    if doubled or escape in _ESCAPED:
        return doubled or _ESCAPED[escape]
    if escape[0] in "c\r\n":  # the name goes on after the white space
        return ""
    digits = escape.rstrip("\\")
    if digits[0] in "01234567" or len(digits) > 1:
        code = int(digits, 8) if digits[0].isdigit() else int(digits[1:], 16)
        if code <= 0x10FFFF and not 0xD800 <= code < 0xE000:
            return chr(code)
    raise BadClause(f"{found[0]:.20} is not a character. A backslash is written as two.")
