"""Training SpaLoc or an NLM on sampled subgraphs, with calibrated labels (SpaLoc, section 2.4)."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ...evaluation import LabelledPredictions, Predictions
from ...inference import LOWEST
from ...logic import Domain
from ...sampling import (
    Sampler,
    Subgraphs,
    calibrated_labels,
    count_walks,
    information_sufficiency,
    sample_entities,
)
from ...store import ABSENT, Facts, Labels
from ...training import ALONE, MOST_DEPTH, SAMPLE_SIZE, Examples, ProcessGroup
from ._machines import gate_loss
from .network import MachineRules
from .predict import MachineDeriver
from .settings import Optimising, Sparsity, SubgraphSampling

# How many subgraphs validate, and their size. They are as large as the network can afford.
_LINKED_VALIDATION, _DENSE_VALIDATION = (1, 2000), (12, 40)
# Up to this many pairs of neighbours the whole graph validates, as a part may have too few labels.
_MOST_TRIPLES = 2_000_000  # under a second


class Sample(NamedTuple):
    facts: Facts
    domain: Domain
    labels: Labels
    origin: np.ndarray
    sufficiency: np.ndarray  # of each true label


class SubgraphTask:
    """Each step predicts all labelled tuples within a few small subgraphs."""

    metric = "F1"

    def __init__(
        self,
        examples: Examples,
        settings: dict[str, Any],
        linked: bool,
        rng: np.random.Generator,
        processes: ProcessGroup = ALONE,
    ) -> None:
        self.examples, self.rng, self.processes = examples, rng, processes
        self.sampling, self.sparsity = SubgraphSampling.pick(settings), Sparsity.pick(settings)
        self.batch = Optimising.pick(settings).batch
        self.tau = self.sampling.tau or self._reaching_tau()
        self._walks = np.full(len(examples.labels.true), np.nan)
        count, size = _LINKED_VALIDATION if linked else _DENSE_VALIDATION
        size = max(size, self.sampling.subgraph)
        triples = np.square(examples.facts.neighbours.degree, dtype=float).sum()
        if linked and triples <= _MOST_TRIPLES:
            size = len(examples.facts.entities)
        count = 1 if size >= len(examples.facts.entities) else count
        self._validation = self.sample("neighbour", count, size)

    def _reaching_tau(self) -> int:
        """The least walk length, from 2, that connects the true tuples that longer ones do."""
        true = self.examples.labels.true
        rows = true.claims(self.rng.choice(len(true), SAMPLE_SIZE)).arguments
        tau = 2
        for longer in range(2, MOST_DEPTH + 1):
            reached = count_walks(self.examples.facts, rows, longer) > 0
            tau, rows = longer if reached.any() else tau, rows[~reached]
        return tau

    def sample(self, sampler: Sampler, count: int, size: int, share: slice = slice(None)) -> Sample:
        facts, labels = self.examples.facts, self.examples.labels
        subgraphs = Subgraphs.of(sample_entities(facts, sampler, count, size, self.rng).take(share))
        induced, (true, ids) = subgraphs.induce(facts)[0], subgraphs.induce(labels.true)
        false = None if labels.false is None else subgraphs.induce(labels.false)[0]
        new = ids[np.isnan(self._walks[ids])]
        self._walks[new] = count_walks(facts, labels.true.claims(new).arguments, self.tau)
        kept = count_walks(induced, true.claims().arguments, self.tau)
        sufficiency = information_sufficiency(kept, self._walks[ids])
        local = Labels(true, false, labels.partial)
        return Sample(induced, subgraphs.domain(induced), local, subgraphs.origin, sufficiency)

    def loss(self, network: MachineRules) -> Tensor:
        sampling, share = self.sampling, self.processes.share(self.batch)
        sample = self.sample(sampling.sampler, self.batch, sampling.subgraph, share)
        logits, groundings = network(sample.facts, sample.domain)
        like, world = next(network.parameters()), sample.domain.world

        def by_channel(labelled: Facts, values: np.ndarray) -> dict[int, Tensor]:
            tensor = torch.tensor(values).to(like)
            relations = network.outputs.relations(labelled.claims(), world, tensor)
            return {arity: relations[arity].at(found.rows) for arity, found in logits.items()}

        true, false = sample.labels.true, sample.labels.false
        soft = calibrated_labels(sample.sufficiency, sampling.calibration, float(sampling.is_power))
        labels, total = by_channel(true, soft), like.new_zeros(())
        sides = () if false is None else (true, false)
        listed = [by_channel(side, np.ones(len(side))) for side in sides]
        for arity, found in logits.items():
            rows, logit = found.rows, found.values
            weight = torch.tensor(self.examples.training[sample.origin[rows[:, 1:2]]]).to(like)
            if listed:
                complete = like.new_tensor(self._complete(network, arity))
                weight = weight * (listed[0][arity] + listed[1][arity]).maximum(complete)
            loss = binary_cross_entropy_with_logits(logit, labels[arity], weight, reduction="sum")
            total = total + loss
        entities = self.batch * int(sample.domain.sizes[0])
        return total / entities + gate_loss(self.sparsity, groundings, self.processes.total)

    def _complete(self, network: MachineRules, arity: int) -> np.ndarray:
        """A mask of this arity's output channels in which every unlisted tuple is false."""
        channels = np.arange(network.outputs.counts[arity])
        relation = network.outputs.decode(np.zeros((len(channels), arity + 1), int), channels)[0]
        return ~np.isin(relation, self.examples.labels.partial_ids)

    def validate(self, network: MachineRules) -> float:
        """F1 at the best threshold."""
        return float(np.mean([judged.best_f1() for judged in self.judge(network)]))

    def judge(self, network: MachineRules) -> list[LabelledPredictions]:
        """Each target in the validation subgraphs. A true tuple that lost a walk is skipped."""
        sample, examples = self._validation, self.examples
        first, whole = examples.choosing.first[sample.origin], sample.sufficiency > 1 - 1e-9
        true, doubtful = (sample.labels.true.subset(side) for side in (whole, ~whole))
        labels, parts = replace(sample.labels, true=true), []
        deriver = MachineDeriver(network, sample.facts, sample.domain)
        for claims, logit in deriver.derive(examples.targets, np.flatnonzero(first), LOWEST):
            sure = doubtful.find(claims) == ABSENT
            parts.append(Predictions.of(labels, claims.take(sure), logit[sure]))
        outcomes, held = Predictions.joined(parts), true.claims()
        judged = []
        for target, tally in zip(examples.targets, examples.choosing.tallies, strict=True):
            starts = sample.origin[held.arguments[held.relation == target, 0]]
            tally = tally._replace(positives=np.bincount(starts, minlength=len(tally.positives)))
            derived = outcomes.take(outcomes.relation == target)
            derived = derived._replace(first=sample.origin[derived.first])
            judged.append(LabelledPredictions(derived, tally.among(examples.choosing.first)))
        return judged
