"""Datalog clauses: their solutions in a graph, their fixpoint, and their text."""

from ._clauses import ANY, AT_LEAST, DIFFERENT, Atom, Clause, variables_of
from ._deriving import as_claims, bind, count_clause, derive, matching_fact, solutions
from ._fixpoint import Derivation, NotStratified, fixpoint, with_derived
from ._joins import TooManyRows, holds, solve
from ._program import Program, Step
from ._text import clause_text, fact_text
