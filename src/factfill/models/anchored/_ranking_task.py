"""Learning from incomplete facts: hide one, and recover it from the others."""

from functools import lru_cache

import numpy as np
from torch import Tensor

from ...evaluation import HeldOut
from ...kernels.anchored import Batch, Contrast
from ...sampling import Dropout, Negatives, make_batch
from ...store import Claims, Facts, Lists
from ...training import ALONE, ProcessGroup
from .network import AnchoredNetwork

BATCH = 128  # queries; enough to share among threads, and few enough for many steps on a CPU
_NEGATIVES = 256  # sampled entities that stand in the softmax for all that a query does not reach
_RUN = 64  # queries with the same dropout, which can then share the work on profiles
_FACT_DROPOUT = _PROFILE_DROPOUT = 0.1  # so that the network meets graphs of many densities


class RankingTask:
    """The task of ranking a hidden fact's argument first.

    `targets` are the ids of the facts to practise on. For a share `isolation` of the queries,
    all other facts between the same entities are hidden as well.
    """

    metric = "MRR"

    def __init__(
        self,
        facts: Facts,
        targets: np.ndarray,
        held_out: HeldOut,
        isolation: float,
        rng: np.random.Generator,
        processes: ProcessGroup = ALONE,
    ) -> None:
        self.facts, self.held_out, self.isolation, self.rng = facts, held_out, isolation, rng
        claim, queries = facts.claims(targets).queries(facts.schema)
        # With its only fact hidden, an answer would stand out as the one entity with no facts.
        fair = facts.degree[queries.answers(facts.schema)] > 1
        fair |= not fair.any()
        self._fact, self._queries = targets[claim[fair]], queries.take(fair)
        self._negatives = Negatives(facts, _NEGATIVES)
        self.processes = processes
        # Each epoch has one order, which follows from its number. So a resumed fit finds its place.
        self.state = {"seed": int(rng.integers(1 << 62)), "served": 0}
        self._order = lru_cache(1)(self._shuffle)

    def __len__(self) -> int:
        return len(self._fact)

    def _shuffle(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([self.state["seed"], epoch]).permutation(len(self))

    def loss(self, network: AnchoredNetwork) -> Tensor:
        epoch, place = np.divmod(self.state["served"] + np.arange(BATCH), len(self))
        epochs = np.unique(epoch).tolist()  # a small graph has several in one batch
        chosen = np.concatenate([self._order(number)[place[epoch == number]] for number in epochs])
        self.state["served"] += BATCH
        return network.loss(self.facts.graph, *self.batch(chosen), self.processes.share(BATCH))

    def batch(self, chosen: np.ndarray) -> tuple[Batch, Contrast]:
        """For the queries with these indexes, each with its own fact hidden."""
        queries = self._queries.take(chosen)
        negatives, log_weight = self._negatives.draw(self.rng)
        hidden, listed = self._hide(self._fact[chosen]), Lists.shared(len(chosen), negatives)
        dropout = Dropout(_FACT_DROPOUT, _PROFILE_DROPOUT, self.rng, _RUN)
        schema = self.facts.schema
        batch = make_batch(schema, queries, hidden=hidden, candidates=listed, dropout=dropout)
        return batch, Contrast(self.facts.answers(queries), log_weight)

    def validate(self, network: AnchoredNetwork) -> float:
        return self.held_out.mrr(network.part().bind(self.facts, network.mix.device.type))

    def _hide(self, fact: np.ndarray) -> Lists:
        if not self.isolation:
            return Lists.at_most_one(fact)
        query, other = self.facts.between(self.facts.claims(fact)).pairs()
        hidden = (self.rng.random(len(fact)) < self.isolation)[query] | (other == fact[query])
        return Lists.grouped(len(fact), query[hidden], other[hidden])


def measure_isolation(facts: Facts, targets: np.ndarray, held_out: Claims) -> float:
    """How often to hide all facts between a query's entities, to resemble the held-out facts.

    Some benchmarks hold out only pairs that no given fact links. A model that has learned to lean
    on such links would miss them there. Differences within three standard errors are ignored.
    """
    sample = targets[:: len(targets) // 5000 + 1]  # gives the share to within 0.01
    given = np.mean(facts.between(facts.claims(sample)).sizes > 1)
    linked = facts.between(held_out).sizes > (facts.find(held_out) >= 0)
    error = np.sqrt(given * (1 - given) / len(linked))
    return float(1 - linked.mean() / given) if given - linked.mean() > 3 * error else 0.0
