"""Training a subgraph scorer to tell facts from corrupted copies of them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...evaluation import ScoredClaims
from ...sampling import corrupt
from ...store import Claims
from ...training import FitRequest
from ..pretrained._counts import Folds
from ._machines import gate_loss
from .network import SubgraphScorer
from .predict import SubgraphRanker
from .settings import Optimising, Sparsity


class ClaimTask:
    """Half of each batch is facts of the target relations, and half is corrupted copies."""

    metric = "AUC-PR"

    def __init__(self, folds: Folds, held_out: Claims, request: FitRequest) -> None:
        self._folds, facts = folds, folds.facts
        self.facts, self.held_out, self.rng = facts, held_out, request.rng
        self.sparsity, self._processes = Sparsity.pick(request.settings), request.processes
        self._half = (Optimising.pick(request.settings).batch + 1) // 2
        targets = request.targets(facts)
        # An entity whose only fact is hidden would give the label away: every other has facts.
        fair = np.minimum.reduceat(facts.degree[facts.arguments], facts.pointers[:-1])[targets] > 1
        self._targets = targets[fair] if fair.any() else targets
        fold = self._folds.fold[self._targets]
        self._by_fold = {number: self._targets[fold == number] for number in set(fold.tolist())}

    def loss(self, network: SubgraphScorer) -> Tensor:
        # The facts of a step are of one fold, which the counts leave out.
        fold = int(self._folds.fold[self.rng.choice(self._targets)])
        true = self.facts.claims(self.rng.choice(self._by_fold[fold], self._half))
        claims = Claims.joined([true, corrupt(self.facts, true, self.rng)])
        count, seed = 2 * self._half, int(self.rng.integers(1 << 31))
        share = self._processes.share(count)
        counts = self._folds.without(fold)
        logit, groundings = network(self.facts, claims.take(share), seed, counts)
        label = (torch.arange(count)[share] < self._half).to(logit)
        loss = binary_cross_entropy_with_logits(logit, label, reduction="sum") / count
        return loss + gate_loss(self.sparsity, groundings, self._processes.total)

    def validate(self, network: SubgraphScorer) -> float:
        false = corrupt(self.facts, self.held_out, np.random.default_rng(0))  # always the same
        score = SubgraphRanker(network, self._folds).score
        return ScoredClaims.of(self.facts, score, self.held_out, false).assess().figure.value
