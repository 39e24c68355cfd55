"""Predicting with SpaLoc or an NLM. Unlike the other models, they need PyTorch for that."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from ...errors import InputError
from ...inference import DenseLogits, Derived, Deriver, FittedRanker, Part, Wanted
from ...logic import Domain, SparseRelation
from ...options import command, option
from ...progress import Progress
from ...sampling import sample_paths
from ...store import ABSENT, Claims, EncodedQueries, Facts, Lists
from .._modules import with_arrays
from ..pretrained._counts import FEATURES, Folds
from ..pretrained._remembered import Remembered, weights_among
from ._machines import NLM, Grounding, threads_for_machine
from .network import MachineRules, SubgraphScorer

MOST_CLAIMS = 20_000_000  # subgraphs for one request; more are refused, as that would seem to hang
_BATCH_NUMBERS = 1 << 23  # in one layer of a batch of subgraphs: 32 MB
_BATCH_TUPLES = 1 << 18  # decoded at a time, which bounds the memory of a large result


class SubgraphPart(Part):
    def module(self) -> SubgraphScorer:
        make = partial(SubgraphScorer, self.schema, self.kind, self.settings)
        return with_arrays(make, weights_among(self.arrays))

    def bind(self, facts: Facts, device: str = "cpu") -> "SubgraphRanker":
        return SubgraphRanker(self.module().to(device), Folds(facts, Remembered.among(self.arrays)))


class SubgraphRanker(FittedRanker):
    """Ranking costs a subgraph for each candidate."""

    dense = True

    def __init__(self, network: SubgraphScorer, folds: Folds) -> None:
        self.network, self.facts, self._folds = network, folds.facts, folds

    def on(self, facts: Facts) -> "SubgraphRanker":
        return SubgraphRanker(self.network, Folds(facts, self._folds.remembered))

    def score(self, claims: Claims) -> np.ndarray:
        """Logits. Subgraphs of like size go together, in batches of bounded memory."""
        paths, shape = self.network.paths, self.network.machine.shape
        sizes = sample_paths(self.facts, claims, paths.subgraph, paths.tau).sizes
        fact = self.facts.find(claims)  # if there is one, its fold is left out of the counts
        fold = np.where(fact == ABSENT, ABSENT, self._folds.fold[fact])
        order, logit = np.lexsort((sizes, fold)), np.empty(len(sizes))
        slots = self.facts.schema.slots
        inputs = (FEATURES if self.network.counted else sizes**2) * slots
        numbers = sizes.astype(float) ** shape.breadth * shape.width + inputs
        batches = np.cumsum(numbers[order]) // _BATCH_NUMBERS
        if self.network.kind == "nlm":  # which pads to the largest
            batches += sizes[order]
        starts = np.flatnonzero((np.diff(batches) != 0) | (np.diff(fold[order]) != 0)) + 1
        machine = self.network.machine
        with torch.no_grad(), threads_for_machine(machine), Progress("Scoring", len(sizes)) as bar:
            for batch in filter(len, np.split(order, starts)):
                counts = self._folds.without(int(fold[batch[0]]))
                scored = self.network(self.facts, claims.take(batch), counts=counts)[0]
                logit[batch] = scored.cpu().numpy()
                bar.update(len(batch))
        return logit

    def check_affordable(self, queries: int) -> None:
        if (claims := queries * len(self.facts.entities)) > MOST_CLAIMS:
            raise InputError(
                f"A {self.network.kind} model would need {claims:,} subgraphs for this, one per "
                f"candidate, and the limit is {MOST_CLAIMS:,}. Use {command('score')}, or "
                f"{option('protocol', 'auc-pr')}, or fit an anchored model, which ranks all "
                "candidates in one pass."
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


class MachinePart(Part):
    def module(self) -> MachineRules:
        return with_arrays(lambda: MachineRules(self.schema, self.kind, self.settings), self.arrays)

    def bind(self, facts: Facts, device: str = "cpu") -> "MachineDeriver":
        return MachineDeriver(self.module().to(device), facts)


class MachineDeriver(Deriver):
    """By default the whole graph is one world. `domain` divides it into several."""

    def __init__(self, network: MachineRules, facts: Facts, domain: Domain | None = None) -> None:
        self.network, self.facts, self._domain = network, facts, domain

    def derive(
        self, targets: Sequence[int], first: np.ndarray, lowest: float, wanted: Wanted | None = None
    ) -> Derived:
        asked = np.bincount(first, minlength=len(self.facts.entities)) > 0
        for relation in self._run()[0].values():
            values = relation.values.cpu().numpy()
            row, channel = ((values > lowest) & asked[relation.rows[:, 1:2]]).nonzero()
            for span in (slice(i, i + _BATCH_TUPLES) for i in range(0, len(row), _BATCH_TUPLES)):
                claims = self.network.outputs.decode(relation.rows[row[span]], channel[span])
                kept = np.isin(claims.relation, targets)
                yield claims.take(kept), values[row[span], channel[span]][kept]

    def layer_sizes(self) -> list[tuple[int, int, int, int]] | None:
        if isinstance(self.network.machine, NLM):
            return None
        return [
            (layer, arity, computed, int(gates.count_nonzero()))
            for layer, arity, gates, computed in self._run()[1]
        ]

    def _run(self) -> tuple[dict[int, SparseRelation], list[Grounding]]:
        facts = self.facts
        domain = self._domain or Domain(np.array([len(facts.entities)]), facts.neighbours.lists)
        with torch.no_grad(), threads_for_machine(self.network.machine):
            return self.network(facts, domain)
