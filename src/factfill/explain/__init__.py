"""Why a model says what it says: evidence, rules, and the pages that show them."""

from ._evidence import Evidence, Rescore, broken_constraints, chain_evidence, lift_rules
from ._explanation import Explanation, Explanations
from ._pages import evaluation_page, figures_html
from ._theory import Theory
