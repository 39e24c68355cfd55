"""Datalog rules in a Prolog or clingo file, from their tokens."""

from typing import NamedTuple

from ..store import MAX_ARITY
from ._prolog_terms import BadClause, Token, is_variable, split_at_commas, term_name
from ._rows import TOO_MANY_ARGUMENTS

_NEGATIONS = {"\\+", "not"}
_EQUAL, _DIFFERENT = {"=", "=="}, {"\\=", "\\==", "!="}
_CONTROL = {"!": "a cut", ";": "a disjunction", "->": "a condition", "|": "a disjunction"}
_REMEDY = "A rule may have only atoms, their negations, = and \\=. List the facts that it derives."


class Term(NamedTuple):
    name: str
    variable: bool


class Literal(NamedTuple):
    relation: str | None  # None says that its two terms are equal
    terms: list[Term]
    negated: bool = False


def parse_rule(tokens: list[Token]) -> list[Literal]:
    """The head, and then the body."""
    neck = tokens.index(("mark", ":-"))
    head = _atom(tokens[:neck])
    for kind, text in tokens:
        if kind == "mark" and text in _CONTROL:
            raise BadClause(f"this rule has {_CONTROL[text]}. {_REMEDY}")
    body = [
        part
        for part in split_at_commas(tokens[neck + 1 :], spaces=True)
        if part != [("word", "true")]
    ]
    return [head, *map(_literal, body)]


def _literal(tokens: list[Token]) -> Literal:
    if len(tokens) > 1 and tokens[0][1] in _NEGATIONS:
        inner = tokens[2:-1] if tokens[1] == ("mark", "(") and tokens[-1][1] == ")" else tokens[1:]
        if len(split_at_commas(inner, spaces=True)) > 1:
            raise BadClause(f"this rule negates several atoms at once. {_REMEDY}")
        literal = _literal(inner)
        if literal.negated and literal.relation:
            raise BadClause(f"this rule has a double negation. {_REMEDY}")
        return literal._replace(negated=not literal.negated)
    for at, (kind, text) in enumerate(tokens):
        if kind == "mark" and text in _EQUAL | _DIFFERENT and 0 < at < len(tokens) - 1:
            return Literal(None, [_term(tokens[:at]), _term(tokens[at + 1 :])], text in _DIFFERENT)
    atom = _atom(tokens)
    return (
        Literal(None, atom.terms, True) if (atom.relation, len(atom.terms)) == ("dif", 2) else atom
    )


def _atom(tokens: list[Token]) -> Literal:
    plain = len(tokens) > 3 and tokens[0][0] != "mark" and not is_variable(tokens[0])
    if not (plain and tokens[1] == ("mark", "(") and tokens[-1] == ("mark", ")")):
        raise BadClause(f"`{_shown(tokens)}` is not an atom with arguments. {_REMEDY}")
    relation, terms = term_name(tokens[:1]), list(map(_term, split_at_commas(tokens[2:-1])))
    if len(terms) > MAX_ARITY:
        raise BadClause(TOO_MANY_ARGUMENTS)
    if relation == "fact" and len(terms) > 1 and tokens[2][1][0] == '"':  # as `rules` writes it
        return Literal(terms[0].name, terms[1:])
    return Literal(relation, terms)


def _term(tokens: list[Token]) -> Term:
    if len(tokens) == 1 and is_variable(tokens[0]):
        return Term(tokens[0][1], True)
    arithmetic = any(kind == "mark" and text not in "()[]," for kind, text in tokens)
    if arithmetic or any(map(is_variable, tokens)):
        raise BadClause(f"`{_shown(tokens)}` is neither a variable nor a name. {_REMEDY}")
    return Term(term_name(tokens), False)


def _shown(tokens: list[Token]) -> str:
    return " ".join(text for _, text in tokens)[:60]
