"""SpaLoc on a knowledge graph: one small subgraph for each claim."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError
from ..logic import SparseRelation, concatenate
from ..progress import progress
from ..sampling import Subgraphs, sample_paths
from ..settings import Settings, setting
from ..store import ABSENT, Claims, EncodedQueries, Facts, Lists, Schema, expand_ranges
from ._channels import Channels
from ._constrained import ConstrainedRanker
from ._constraints import Constraints
from ._dense_logits import DenseLogits, Logits
from ._machines import Grounding, build_machine
from ._odds import AnswerProbabilities, ClaimCalibration, sigmoid
from ._ranker import Ranker

MOST_CLAIMS = 20_000_000
"""The most subgraphs that one request may need."""
_IMPOSSIBLE = -20.0
_BATCH_NUMBERS = 1 << 23


@dataclass(frozen=True)
class PathSampling(Settings):
    subgraph: int = setting(10, "Entities in each subgraph.", 2, 1000)
    tau: int = setting(3, "The most facts in a path or walk.", 1, 8)


class SubgraphScorer(nn.Module):
    """Scores a claim from the subgraph that the short paths between its arguments induce.

    Besides that subgraph's facts, the machine sees the claim, marked in channels of its own, and
    each member's relation counts in the whole graph, as real-valued unary features.
    """

    def __init__(self, schema: Schema, kind: str, settings: dict[str, Any]) -> None:
        super().__init__()
        self.schema, self.kind, self.paths = schema, kind, PathSampling.pick(settings)
        self.channels = Channels(settings["inputs"])
        inputs = {arity: 2 * count for arity, count in self.channels.counts.items()}
        inputs[1] = inputs.get(1, 0) + schema.slots
        self.machine = build_machine(kind, inputs, set(self.channels.counts), settings)
        self.heads = nn.ModuleDict(
            {str(r): nn.Linear(self.machine.channels, n) for r, n in self.channels.counts.items()}
        )
        self.settings = {
            **asdict(self.machine.shape),
            **asdict(self.paths),
            "inputs": self.channels.patterns,
        }

    def forward(
        self, facts: Facts, claims: Claims, seed: int = 0
    ) -> tuple[Tensor, list[Grounding]]:
        """Each claim's logit. A claim that is among the facts is hidden from its own subgraph."""
        like, hidden = next(self.parameters()), facts.find(claims)
        subgraphs = Subgraphs.of(
            sample_paths(facts, claims, self.paths.subgraph, self.paths.tau, seed)
        )
        induced, _ = subgraphs.induce(facts, hidden)
        world = subgraphs.world
        local = claims._replace(arguments=subgraphs.local(np.arange(len(hidden)), claims.arguments))
        given = self.channels.relations(induced.claims(), world, like.new_ones(len(induced)))
        marked = self.channels.relations(local, world, like.new_ones(len(hidden)))
        parts = {arity: [given[arity], marked[arity]] for arity in given}
        counts = self._counts(facts, subgraphs, local.take(hidden != ABSENT))
        parts.setdefault(1, []).append(SparseRelation(np.c_[world, : len(world)], counts.to(like)))
        inputs = {arity: concatenate(*each) for arity, each in parts.items()}

        output = self.machine(subgraphs.domain(induced), inputs)
        logit = like.new_full((len(hidden),), _IMPOSSIBLE)
        for arity, which, rows, channel in self.channels.encode(local, world):
            every = self.heads[str(arity)](output.features[arity].at(rows))
            logit[torch.tensor(which)] = every[torch.arange(len(which)), torch.tensor(channel)]
        return logit, output.groundings

    def _counts(self, facts: Facts, subgraphs: Subgraphs, hidden: Claims) -> Tensor:
        graph, origin = facts.graph, subgraphs.origin
        member, group = expand_ranges(graph.entity_groups[origin], graph.entity_groups[origin + 1])
        counts = np.zeros((len(origin), self.schema.slots), np.float32)
        counts[member, graph.group_slot[group]] = graph.group_size[group]
        _, lost = hidden.queries(self.schema)
        counts[lost.answers(self.schema), lost.slot] -= 1
        values = torch.from_numpy(counts).log1p()
        return values / (1 + values.square().sum(1, keepdim=True)) ** 0.25


class SubgraphRanker:
    """A trained `SubgraphScorer` on one graph. Ranking costs a subgraph per candidate."""

    def __init__(
        self,
        network: SubgraphScorer,
        facts: Facts,
        odds: ClaimCalibration | None = None,
        constraints: Constraints | None = None,
    ) -> None:
        self.network, self.facts, self.odds = network, facts, odds or ClaimCalibration(1.0, 0.0)
        self.cells = len(facts.entities)
        self.constrained: Ranker = ConstrainedRanker(self, constraints) if constraints else self

    @property
    def ranker(self) -> "SubgraphRanker":
        """Its logits are log-odds already, so it does the work of `Calibrated` too."""
        return self

    def score(self, claims: Claims) -> np.ndarray:
        """Log-odds. Subgraphs of like size go together, in batches of bounded memory."""
        paths, shape = self.network.paths, self.network.machine.shape
        sizes = sample_paths(self.facts, claims, paths.subgraph, paths.tau).sizes
        order, logit = np.argsort(sizes, kind="stable"), np.empty(len(sizes))
        numbers = (
            sizes.astype(float) ** shape.breadth * shape.width + sizes**2 * self.facts.schema.slots
        )
        batches = np.cumsum(numbers[order]) // _BATCH_NUMBERS
        if self.network.kind == "nlm":  # which pads to the largest
            batches += sizes[order]
        with torch.no_grad(), progress("Scoring", len(sizes)) as bar:
            for batch in (
                np.split(order, np.flatnonzero(np.diff(batches)) + 1) if len(sizes) else ()
            ):
                logit[batch] = self.network(self.facts, claims.take(batch))[0].cpu().numpy()
                bar.update(len(batch))
        return self.odds.slope * logit + self.odds.intercept

    def least_logit(self, queries: EncodedQueries, logits: Logits, score: float) -> np.ndarray:
        return np.full(len(logits), score)

    def answers(
        self, queries: EncodedQueries, logits: Logits, query: np.ndarray, logit: np.ndarray
    ) -> AnswerProbabilities:
        share = np.minimum(logit - logits.log_normaliser()[query], 0)
        return AnswerProbabilities(share, np.exp(share), sigmoid(logit), sigmoid(logit))

    def tied(self, queries: EncodedQueries) -> np.ndarray:
        return np.zeros(len(queries.slot), bool)

    def check_affordable(self, queries: int) -> None:
        if (claims := queries * len(self.facts.entities)) > MOST_CLAIMS:
            raise InputError(
                f"A {self.network.kind} model would need {claims:,} subgraphs for this, one per "
                f"candidate, and the limit is {MOST_CLAIMS:,}. Use `score`, or --protocol auc-pr, "
                "or fit an anchored model, which ranks all candidates in one pass."
            )

    def logits(self, queries: EncodedQueries, hidden: Lists) -> DenseLogits:
        """`hidden` is not needed, as every candidate is scored with itself hidden."""
        schema, entities, count = self.facts.schema, len(self.facts.entities), len(queries.slot)
        logit = np.zeros((count, entities), np.float32)
        for row, slot, arguments in zip(logit, *queries, strict=True):
            relation, tuples = schema.slot_relation[slot], np.tile(arguments, (entities, 1))
            tuples[:, schema.slot_position[slot]] = np.arange(entities)
            if (tuples[0] != ABSENT).sum() == schema.arity[relation]:  # else nothing to go on
                row[:] = self.score(Claims(np.full(entities, relation), tuples))
        return DenseLogits.over(logit)
