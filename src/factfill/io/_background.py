"""Adding to the rows that were read the facts that their Prolog rules derive."""

import json
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import polars as pl

from ..datalog import ANY, DIFFERENT, Atom, Clause, NotStratified, as_claims, fixpoint
from ..errors import InputError
from ..progress import counted, log
from ..store import Facts, Schema
from ._prolog_rules import Literal, Term
from ._rows import place, rows_from_tuples

_NAMES = ""  # no relation has this name; it brings the rules' constants into the graph
# Prolog computes these. As relations they would have no facts, and rules would derive nothing.
_BUILT_IN = {
    *("atom", "atomic", "number", "integer", "float", "var", "nonvar", "ground", "compound"),
    *("call", "once", "findall", "bagof", "setof", "forall", "aggregate_all", "catch"),
    *("member", "memberchk", "append", "length", "nth0", "nth1", "between", "succ", "plus"),
}


class _Rule(NamedTuple):
    source: str
    line: int
    literals: list[Literal]  # the head first

    def error(self, problem: str) -> InputError:
        return InputError(f"{place(self.source, self.line)}: {problem}")


def with_derived_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """A row whose column `rule` is set stands for a rule. It is replaced by what that derives."""
    given, listed = rows.filter(pl.col("rule").is_null()), rows.filter(pl.col("rule").is_not_null())
    rules = [
        _Rule(
            source,
            line,
            [Literal(r, [Term(*x) for x in terms], n) for r, terms, n in json.loads(text)],
        )
        for source, line, text in listed.select("source", "line", "rule").iter_rows()
    ]
    facts = _graph(given.filter(pl.col("label").fill_null(True)), rules)
    _check_defined(rules, facts)
    try:
        derived = fixpoint(facts, [_clause(rule, facts.schema) for rule in rules])
    except NotStratified as error:
        problem = (
            "this rule negates something that depends on its own head, so it has no one meaning."
        )
        raise rules[error.args[0]].error(problem) from None
    parts = []
    for relation, derivation in derived.items():
        new = slice(derivation.given, None)
        named = facts.name(as_claims(facts, relation, derivation.tuples.rows[new]))
        origin = listed.select("source", "line", "atom")[derivation.clause[new]]
        parts.append(
            origin.hstack(named.with_columns(pl.col("relation").str.replace(r"/\d+$", "")))
        )
    log.info(f"{counted(len(rules), 'rule')} derived {counted(sum(map(len, parts)), 'fact')}.")
    return pl.concat([given.drop("rule"), *parts], how="diagonal")


def _key(literal: Literal) -> str:
    """In Prolog, one name with two arities is two relations."""
    return f"{literal.relation}/{len(literal.terms)}"


def _atoms(rules: list[_Rule]) -> Iterator[tuple[_Rule, Literal]]:
    return ((rule, literal) for rule in rules for literal in rule.literals if literal.relation)


def _graph(rows: pl.DataFrame, rules: list[_Rule]) -> Facts:
    """The facts that the rules read, with all of the rules' relations and constants."""
    arities = dict(sorted((_key(literal), len(literal.terms)) for _, literal in _atoms(rules)))
    key = pl.format("{}/{}", "relation", pl.col("arguments").list.len())
    read = rows.select("arguments", relation=key).filter(pl.col("relation").is_in(list(arities)))
    terms = (term for rule in rules for literal in rule.literals for term in literal.terms)
    names = ["_", *(term.name for term in terms if not term.variable)]
    constants = rows_from_tuples("", [(None, _NAMES, [name], None) for name in names])
    facts = Facts.from_rows(pl.concat([read, constants.select(read.columns)]))
    return facts.aligned(Schema(tuple(arities), tuple(arities.values())))


def _check_defined(rules: list[_Rule], facts: Facts) -> None:
    heads, ids = {_key(rule.literals[0]) for rule in rules}, facts.schema.ids
    missing = dict[str, _Rule]()
    for rule, literal in _atoms(rules):
        if _key(literal) not in heads and not facts.sizes[ids[_key(literal)]]:
            if literal.relation in _BUILT_IN:
                raise rule.error(
                    f"only Prolog can compute `{literal.relation}`. List what this rule derives."
                )
            missing.setdefault(_key(literal), rule)
    for key, rule in missing.items():
        log.warning(f"{place(rule.source, rule.line)}: {key!r} has no facts and no rules.")


def _clause(rule: _Rule, schema: Schema) -> Clause:
    literals, fresh = rule.literals, count()
    while equal := next((x for x in literals if x.relation is None and not x.negated), None):
        kept, replaced = sorted(equal.terms, key=lambda term: term.variable)
        literals = [x for x in literals if x is not equal]
        if not replaced.variable and kept != replaced:  # two different names: it never holds
            literals.append(Literal(None, [kept, kept], True))
        elif replaced.name != "_":
            kept, replaced = (replaced, kept) if kept == ("_", True) else (kept, replaced)
            literals = [
                x._replace(terms=[kept if t == replaced else t for t in x.terms]) for x in literals
            ]
    uses = [term for literal in literals for term in literal.terms]
    numbers = {term: next(fresh) for term in dict.fromkeys(uses)}

    def atom(literal: Literal) -> Atom:
        """In a body, a variable that occurs once is `_`."""
        if literal.relation is None:
            return Atom(DIFFERENT, tuple(numbers[term] for term in literal.terms))
        lone = [t.variable and (t.name == "_" or uses.count(t) == 1) for t in literal.terms]
        terms = (ANY if any_ else numbers[t] for t, any_ in zip(literal.terms, lone, strict=True))
        return Atom(schema.ids[_key(literal)], tuple(terms), literal.negated)

    head = Atom(schema.ids[_key(literals[0])], tuple(numbers[term] for term in literals[0].terms))
    constants = tuple((number, term.name) for term, number in numbers.items() if not term.variable)
    clause = Clause(head, tuple(map(atom, literals[1:])), (), constants)
    for term in (term for term, number in numbers.items() if number in clause.unsafe):
        raise rule.error(
            f"nothing gives the variable {term.name} its values. It must occur in an atom of the "
            "body that is not negated."
        )
    return clause
