"""The networks, and the small protocols by which they rank answers or derive facts."""

from ._anchored import AnchoredNetwork, AnchoredShape
from ._channels import Channels
from ._logits import Background, Logits
from ._machines import MAX_BREADTH, NLM, Grounding, MachineShape, SpaLoc, SpaLocShape
from ._ranker import NetworkRanker, Ranker, answer
from ._rules import FALSE, LOWEST, AnchoredRules, Derived, MachineRules, RuleNetwork
from ._subgraph import PathSampling, SubgraphRanker, SubgraphScorer

Network = AnchoredNetwork | SubgraphScorer | RuleNetwork

__all__ = [
    "FALSE",
    "LOWEST",
    "MAX_BREADTH",
    "NLM",
    "AnchoredNetwork",
    "AnchoredRules",
    "AnchoredShape",
    "Background",
    "Channels",
    "Derived",
    "Grounding",
    "Logits",
    "MachineRules",
    "MachineShape",
    "Network",
    "NetworkRanker",
    "PathSampling",
    "Ranker",
    "RuleNetwork",
    "SpaLoc",
    "SpaLocShape",
    "SubgraphRanker",
    "SubgraphScorer",
    "answer",
]
