"""Training a subgraph scorer to tell facts from corrupted copies of them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..evaluation import AUC_PROTOCOLS, auc_pr
from ..facts import Claims, Facts
from ..models import SubgraphRanker, SubgraphScorer
from ..sampling import corrupt
from ._settings import Sparsity


class Discrimination:
    """Half of each batch is facts with the ids `targets`, and half is their negatives."""

    metric = "AUC-PR"

    def __init__(
        self,
        facts: Facts,
        targets: np.ndarray,
        held_out: Claims,
        batch: int,
        sparsity: Sparsity,
        rng: np.random.Generator,
    ) -> None:
        self.facts, self.held_out, self.sparsity, self.rng = facts, held_out, sparsity, rng
        self._half = (batch + 1) // 2
        # An entity whose only fact is hidden would give the label away, as no negative has none.
        fair = np.minimum.reduceat(facts.degree[facts.arguments], facts.pointers[:-1])[targets] > 1
        self._targets = targets[fair] if fair.any() else targets

    def loss(self, network: SubgraphScorer) -> Tensor:
        true = self.facts.claims(self.rng.choice(self._targets, self._half))
        claims = Claims.joined([true, corrupt(self.facts, true, self.rng)])
        logit, groundings = network(self.facts, claims, int(self.rng.integers(1 << 31)))
        label = (torch.arange(len(logit)) < self._half).to(logit)
        return binary_cross_entropy_with_logits(logit, label) + self.sparsity.loss(groundings)

    def validate(self, network: SubgraphScorer) -> float:
        ranker, same = SubgraphRanker(network, self.facts), np.random.default_rng(0)
        return auc_pr(ranker, self.held_out, AUC_PROTOCOLS["auc-pr"], same)
