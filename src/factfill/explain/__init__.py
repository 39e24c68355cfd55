"""Why a model says what it says: evidence, rules, and the pages that show them."""

from ._evidence import Evidence, ranking_evidence
from ._explanation import FACT_LIST, Explanation, Explanations
from ._imitation import Imitator
from ._notation import REASON_SEPARATOR, atom_text, split_reasons
from ._pages import evaluation_page, figures_html
from ._proofs import Prover
from ._rules import lifted_rules
