"""The networks, and the protocol by which they rank answers on a graph."""

from ._anchored import AnchoredNetwork, AnchoredShape
from ._logits import Background, Logits
from ._ranker import NetworkRanker, Ranker, answer, score_claims

__all__ = [
    "AnchoredNetwork",
    "AnchoredShape",
    "Background",
    "Logits",
    "NetworkRanker",
    "Ranker",
    "answer",
    "score_claims",
]
