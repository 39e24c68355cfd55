"""Datalog clauses: their solutions in a graph, and their text."""

from ._clauses import (
    ANY,
    DIFFERENT,
    Atom,
    Clause,
    count_clause,
    ground,
    heads,
    holds,
    matches,
    solve,
    solve_for,
)
from ._text import clause_text, fact_text
