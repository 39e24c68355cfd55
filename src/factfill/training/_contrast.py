"""Training a subgraph scorer to tell facts from corrupted copies of them."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..evaluation import AUC_PROTOCOLS, ScoredClaims, auc_pr
from ..models import UNTRUSTED, Channels, ClaimCalibration, SubgraphRanker, SubgraphScorer
from ..progress import silence
from ..sampling import corrupt
from ..store import Claims, Facts
from ._calibration import fit_claim_odds
from ._closing import CLOSING_SHARE, seconds_for
from ._holding import ValidationSplit
from ._loop import MOST_EPOCHS, Schedule, train
from ._request import FitRequest, Fitted
from ._settings import Optimising, Sparsity
from ._team import ProcessGroup

_MOST_SUBGRAPHS = 1000
_INTERRUPTED_SUBGRAPHS = 32
"""Held-out facts to calibrate on after Ctrl-C, when the user is waiting."""
_CLAIMS_PER_FACT = 6
"""That are scored for each held-out fact in the end: four to calibrate, and two to assess."""


class ClaimTask:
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
        processes: ProcessGroup,
    ) -> None:
        self.facts, self.held_out, self.sparsity, self.rng = facts, held_out, sparsity, rng
        self._half, self._processes = (batch + 1) // 2, processes
        # An entity whose only fact is hidden would give the label away, as no negative has none.
        fair = np.minimum.reduceat(facts.degree[facts.arguments], facts.pointers[:-1])[targets] > 1
        self._targets = targets[fair] if fair.any() else targets

    def loss(self, network: SubgraphScorer) -> Tensor:
        true = self.facts.claims(self.rng.choice(self._targets, self._half))
        claims = Claims.joined([true, corrupt(self.facts, true, self.rng)])
        count, seed = 2 * self._half, int(self.rng.integers(1 << 31))
        share = self._processes.share(count)
        logit, groundings = network(self.facts, claims.take(share), seed)
        label = (torch.arange(count)[share] < self._half).to(logit)
        loss = binary_cross_entropy_with_logits(logit, label, reduction="sum") / count
        return loss + self.sparsity.loss(groundings, self._processes)

    def validate(self, network: SubgraphScorer) -> float:
        ranker, same = SubgraphRanker(network, self.facts), np.random.default_rng(0)
        return auc_pr(ranker, self.held_out, AUC_PROTOCOLS["auc-pr"], same)


def fit_scorer(request: FitRequest, split: ValidationSplit) -> Fitted:
    graph, true, limits = split.graph, split.true, request.limits
    settings = {**request.settings, "inputs": Channels.of(graph.claims()).patterns}
    network = request.start or SubgraphScorer(graph.schema, request.kind, settings)
    ranker = SubgraphRanker(network.to(request.device).eval(), graph)
    count, targets = _MOST_SUBGRAPHS, request.targets(graph)
    if limits.deadline < math.inf:
        trial = true.take(slice(16))
        timed, allowed = limits.decide(
            "claims",
            lambda: (seconds_for(lambda: ranker.score(trial)), limits.deadline - limits.began),
        )
        each = _CLAIMS_PER_FACT * timed / len(trial.relation)
        count = int(np.clip(allowed * CLOSING_SHARE / each, 8, count))
        limits.deadline -= count * each
    optimising, sparsity = Optimising.pick(settings), Sparsity.pick(settings)
    task = ClaimTask(
        graph,
        targets,
        true.take(slice(count)),
        optimising.batch,
        sparsity,
        request.rng,
        limits.processes,
    )
    epoch = 2 * len(targets) // optimising.batch + 1
    schedule = Schedule(
        int(np.clip(epoch // 2, 50, 500)),
        max(2000, MOST_EPOCHS * epoch),
        optimising.learning_rate,
        optimising.weight_decay,
    )
    outcome = train(network, task, schedule, limits, trained=bool(request.start))
    fitted = Fitted(network, [_base_odds(split)], task.metric, outcome, census=split.census)
    if not split.apart:
        return fitted
    count = min(count, _INTERRUPTED_SUBGRAPHS) if limits.interrupted else count
    with silence():
        odds = fit_claim_odds(ranker, split.targets, true, count, split.missing, request.rng)
        held = true.take(split.telling(true)).take(slice(count))
        scored = ScoredClaims.of(graph, ranker.score, held, corrupt(graph, held, request.rng))
    return fitted._replace(odds=[odds], assessment=scored.assess())


def _base_odds(split: ValidationSplit) -> ClaimCalibration:
    """With nothing held out, the scores only put the claims in order, around the base rate."""
    graph = split.graph
    arities = graph.schema.arity[np.unique(graph.relation[split.targets])]
    claims = np.sum(float(len(graph.entities)) ** arities)
    return ClaimCalibration(UNTRUSTED, float(np.log(split.missing.unknown / claims)))
