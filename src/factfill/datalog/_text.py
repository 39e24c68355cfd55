"""Clauses and facts as text that clingo reads, whatever the names contain."""

import re
from collections.abc import Sequence

from ..store import Schema, plain_entity, plain_relation, value_type
from ._clauses import ANY, AT_LEAST, DIFFERENT, Atom, Clause

_WRAPPER = "fact"
_PLAIN = re.compile(rf"(?!(?:not|{_WRAPPER})$)[a-z][A-Za-z0-9_]*", re.ASCII)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def _quoted(name: str) -> str:
    return f'"{name.translate(_ESCAPES)}"'


def _constant(name: str) -> str:
    """A number stands bare. A date is text, which clingo compares in the right order."""
    return plain_entity(name) if value_type(name) == "number" else _quoted(plain_entity(name))


def _call(relation: str, terms: Sequence[str]) -> str:
    """A relation whose name is no identifier becomes the first argument of `fact`."""
    if _PLAIN.fullmatch(relation := plain_relation(relation)):
        return f"{relation}({', '.join(terms)})"
    return f"{_WRAPPER}({', '.join([_quoted(relation), *terms])})"


def fact_text(relation: str, arguments: Sequence[str]) -> str:
    return _call(relation, list(map(_constant, arguments))) + "."


def clause_text(schema: Schema, clause: Clause) -> str:
    names = {ANY: "_"} | {variable: _constant(name) for variable, name in clause.constants}
    outer = [variable for variable in dict.fromkeys(clause.head.variables) if variable not in names]
    for i, variable in enumerate(outer):
        names[variable] = "XYZ"[i] if len(outer) <= 3 else f"X{i + 1}"
    # The other variables are A to T, which keeps clear of X, Y and Z, and then numbered.
    inner = dict.fromkeys(v for atom in clause.atoms for v in atom.variables if v not in names)
    names |= {
        variable: chr(ord("A") + i) if i < 20 else f"V{i}" for i, variable in enumerate(inner)
    }

    def text(atom: Atom) -> str:
        terms = [names[variable] for variable in atom.variables]
        if atom.relation == DIFFERENT:
            return " != ".join(terms)
        if atom.relation == AT_LEAST:
            return (" < " if atom.negated else " >= ").join(terms)
        return "not " * atom.negated + _call(schema.names[atom.relation], terms)

    body = ", ".join(map(text, clause.atoms))
    return f"{text(clause.head)} :- {body}." if body else f"{text(clause.head)}."
