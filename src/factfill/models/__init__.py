"""The networks, and the small protocols by which they rank answers or derive facts."""

from ._analogies import Analogies
from ._anchored import AnchoredNetwork, AnchoredShape
from ._background import Background, SharedRow
from ._baseline import BASELINE, CountRanker
from ._blend import MOST_BLENDED, Blend, BlendRanker, Part, PartRanker
from ._census import GraphStatistics
from ._channels import Channels
from ._constrained import UNTRUSTED, ConstrainedRanker, baseline
from ._constraints import Ceilings, Constraints, capped
from ._dense_logits import DenseLogits, Logits, top_answers
from ._factors import Factors
from ._latent import Additive, Rescal
from ._logits import SparseLogits
from ._machines import MAX_BREADTH, NLM, Grounding, MachineShape, SpaLoc, SpaLocShape
from ._odds import (
    QUERY_FEATURES,
    AnswerProbabilities,
    Calibrated,
    ClaimCalibration,
    QueryCalibration,
    QueryFeatures,
    directions,
    join_directions,
    log_odds,
    share_odds,
    sigmoid,
)
from ._ranker import NetworkRanker, Ranker, answer
from ._rules import FALSE, LOWEST, AnchoredRules, Derived, MachineRules, RuleNetwork
from ._subgraph import PathSampling, SubgraphRanker, SubgraphScorer

Network = AnchoredNetwork | SubgraphScorer | RuleNetwork
Scorer = Calibrated | SubgraphRanker
"""A ranker that also gives probabilities."""

__all__ = [
    "BASELINE",
    "FALSE",
    "LOWEST",
    "MAX_BREADTH",
    "MOST_BLENDED",
    "NLM",
    "QUERY_FEATURES",
    "UNTRUSTED",
    "Additive",
    "Analogies",
    "AnchoredNetwork",
    "AnchoredRules",
    "AnchoredShape",
    "AnswerProbabilities",
    "Background",
    "Blend",
    "BlendRanker",
    "Calibrated",
    "Ceilings",
    "Channels",
    "ClaimCalibration",
    "ConstrainedRanker",
    "Constraints",
    "CountRanker",
    "DenseLogits",
    "Derived",
    "Factors",
    "GraphStatistics",
    "Grounding",
    "Logits",
    "MachineRules",
    "MachineShape",
    "Network",
    "NetworkRanker",
    "Part",
    "PartRanker",
    "PathSampling",
    "QueryCalibration",
    "QueryFeatures",
    "Ranker",
    "Rescal",
    "RuleNetwork",
    "Scorer",
    "SharedRow",
    "SpaLoc",
    "SpaLocShape",
    "SparseLogits",
    "SubgraphRanker",
    "SubgraphScorer",
    "answer",
    "baseline",
    "capped",
    "directions",
    "join_directions",
    "log_odds",
    "share_odds",
    "shortlist",
    "sigmoid",
]
