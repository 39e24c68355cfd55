"""Datalog clauses: their solutions in a graph, and their text."""

from ._clauses import Clause, count_clause, heads, matches, solve, solve_for
from ._joins import ANY, DIFFERENT, Atom, ground, holds
from ._text import clause_text, fact_text
