"""Ground Prolog facts, with Popper's `pos(...)` and `neg(...)` as labels."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..errors import InputError
from ._rows import of_facts, place
from ._text import read_text, source_name

_QUOTED = r"""'(?:[^'\\\n]|\\x[0-9a-fA-F]+\\|\\[0-7]+\\|\\.|'')*+'|"(?:[^"\\\n]|\\.|"")*+\""""
_GAP = r"(?:\s+|%[^\n]*|/\*.*?\*/)*+"
_SIMPLE = re.compile(_GAP + r"([a-z]\w*)\(([a-z0-9]\w*+(?:, ?[a-z0-9]\w*+)*+)\)\.(?=\s)", re.DOTALL)
_TOKEN = re.compile(
    rf"{_GAP}(?:(?P<quoted>{_QUOTED})|(?P<word>-?\d+\.\d+(?:[eE][-+]?\d+)?|-?\d\w*|\w+)"
    r"|(?P<end>\.(?=[\s%]))|(?P<neck>:-|\?-|-->)|(?P<mark>/\*|.))?",
    re.DOTALL,
)
_ESCAPE = r"\\x([0-9a-fA-F]+)\\|\\([0-7]+)\\|\\u([0-9a-fA-F]{4})|\\(.)"
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_CLOSERS = {"(": ")", "[": "]"}
_LABELS = {"pos": True, "neg": False}

Token = tuple[str, str]


class _Mistake(Exception):
    pass


def read_prolog(path: Path, encoding: str | None) -> pl.DataFrame:
    """Comments and directives are skipped. A list or another term, as an argument, is a name."""
    source, at, line, counted = source_name(path), 0, 1, 0
    rows: list[tuple[int | None, str, list[str], bool | None]] = []
    text = read_text(path, encoding)
    while True:
        simple = _SIMPLE.match(text, at)
        tokens = _TOKEN.finditer(text, at)
        if not simple and not (first := next(tokens)).lastgroup:
            return of_facts(source, rows)
        start = simple.start(1) if simple else first.start(first.lastgroup or 0)
        line, counted = line + text.count("\n", counted, start), start
        if simple:
            rows.append((line, simple[1], simple[2].replace(" ", "").split(","), None))
            at = simple.end()
            continue
        try:
            clause, at = _clause(first, tokens)
            if clause and clause[0] not in (("neck", ":-"), ("neck", "?-")):
                rows.append((line, *_fact(clause)))
        except _Mistake as mistake:
            raise InputError(f"{place(source, line)}: {mistake}") from None


def _clause(token: re.Match[str], tokens: Iterator[re.Match[str]]) -> tuple[list[Token], int]:
    """The tokens before the next full stop, and the place after it."""
    clause = []
    while (kind := token.lastgroup) != "end":
        if kind is None:
            raise _Mistake("the clause does not end with a full stop.")
        if token[kind] == "/*":
            raise _Mistake("a comment is not closed.")
        clause.append((kind, token[kind]))
        token = next(tokens)
    return clause, token.end()


def _fact(clause: list[Token], label: bool | None = None) -> tuple[str, list[str], bool | None]:
    if any(kind == "neck" for kind, _ in clause):
        raise _Mistake("this is a rule. Only facts can be read; list the facts that it derives.")
    if clause[0][0] == "mark" or clause[1:2] != [("mark", "(")] or clause[-1] != ("mark", ")"):
        raise _Mistake("this is not a fact of the form relation(name, ...).")
    relation, arguments = _name(clause[:1]), _arguments(clause[2:-1])
    if label is None and relation in _LABELS and len(arguments) == 1 and len(arguments[0]) > 1:
        return _fact(arguments[0], _LABELS[relation])
    return relation, list(map(_name, arguments)), label


def _arguments(tokens: list[Token]) -> list[list[Token]]:
    arguments, expected = [list[Token]()], list[str]()
    for kind, text in tokens:
        if kind == "mark" and text == "," and not expected:
            arguments.append([])
            continue
        if kind == "mark" and text in _CLOSERS:
            expected.append(_CLOSERS[text])
        elif kind == "mark" and text in ")]" and (not expected or expected.pop() != text):
            raise _Mistake("the brackets do not match. Is a full stop missing?")
        elif kind == "mark" and text in "'\"":
            raise _Mistake("a quote is not closed.")
        elif kind != "mark" and arguments[-1] and arguments[-1][-1][0] != "mark":
            raise _Mistake("a name with a space needs quotes around it, or a comma is missing.")
        arguments[-1].append((kind, text))
    if expected:
        raise _Mistake("the brackets do not match.")
    return arguments


def _name(tokens: list[Token]) -> str:
    for kind, text in tokens:
        if kind == "word" and (text[0] == "_" or text[0].isupper()):
            raise _Mistake(
                f"{text:.50} is a variable in Prolog. If it is a name, put it in quotes."
            )
    name = "".join(text for _, text in tokens)
    if len(tokens) == 1 and tokens[0][0] == "quoted":
        name = re.sub(f"{_ESCAPE}|{name[0]}({name[0]})", _unescape, name[1:-1], flags=re.DOTALL)
    if not name:
        raise _Mistake("a name is empty.")
    return name


def _unescape(found: re.Match[str]) -> str:
    hexadecimal, octal, short, other, quote = found.groups()
    if other or quote:
        return _ESCAPED.get(other, other or quote)
    code = int(octal, 8) if octal else int(hexadecimal or short, 16)
    if code > 0x10FFFF or 0xD800 <= code < 0xE000:
        raise _Mistake(f"{found[0]:.20} is not a character.")
    return chr(code)
