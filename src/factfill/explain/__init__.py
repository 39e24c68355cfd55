"""Why a model says what it says: evidence, rules, and the pages that show them."""

from ._clauses import Clause, count_clause
from ._datalog import clause_text, fact_text
from ._evidence import Evidence, Rescore, broken_constraints, chain_evidence, lift_rules
from ._explanation import Explanation, Explanations
from ._pages import evaluation_page, figures_html
from ._theory import Theory

__all__ = [
    "Clause",
    "Evidence",
    "Explanation",
    "Explanations",
    "Rescore",
    "Theory",
    "broken_constraints",
    "chain_evidence",
    "clause_text",
    "count_clause",
    "evaluation_page",
    "fact_text",
    "figures_html",
    "lift_rules",
]
