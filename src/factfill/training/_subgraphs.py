"""Training SpaLoc or an NLM on sampled subgraphs, with calibrated labels (SpaLoc, section 2.4)."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from ..facts import ABSENT, Facts, Labels
from ..logic import Domain
from ..models import LOWEST, Derived, MachineRules
from ..sampling import (
    Sampler,
    Subgraphs,
    calibrated_labels,
    count_walks,
    information_sufficiency,
    sample_entities,
)
from ._examples import Examples, Verdicts
from ._settings import Optimising, Sparsity, SubgraphSampling
from ._team import ALONE, Team

_LINKED_VALIDATION = 1, 2000
_DENSE_VALIDATION = 12, 40
"""Subgraphs and their size. Validation uses as large ones as the network can afford."""
_LONGEST_TAU = 6


class Sample(NamedTuple):
    facts: Facts
    domain: Domain
    labels: Labels
    origin: np.ndarray
    sufficiency: np.ndarray  # of each true label


class SubgraphTraining:
    """Each step predicts all labelled tuples within a few small subgraphs."""

    metric = "F1"

    def __init__(
        self,
        examples: Examples,
        settings: dict[str, Any],
        linked: bool,
        rng: np.random.Generator,
        team: Team = ALONE,
    ) -> None:
        self.examples, self.rng, self.team = examples, rng, team
        self.sampling, self.sparsity = SubgraphSampling.pick(settings), Sparsity.pick(settings)
        self.batch = Optimising.pick(settings).batch
        self.tau = self.sampling.tau or self._reaching_tau()
        self._walks = np.full(len(examples.labels.true), np.nan)
        count, size = _LINKED_VALIDATION if linked else _DENSE_VALIDATION
        size = max(size, self.sampling.subgraph)
        count = 1 if size >= len(examples.facts.entities) else count
        self._validation = self.sample("neighbour", count, size)

    def _reaching_tau(self) -> int:
        """The least tau, from 2, at which the true tuples that longer walks connect have a walk."""
        true = self.examples.labels.true
        rows = true.claims(self.rng.choice(len(true), 200)).arguments
        tau = 2
        for longer in range(2, _LONGEST_TAU + 1):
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
        return Sample(
            induced, subgraphs.domain(induced), Labels(true, false), subgraphs.origin, sufficiency
        )

    def loss(self, network: MachineRules) -> Tensor:
        sampling = self.sampling
        sample = self.sample(
            sampling.sampler, self.batch, sampling.subgraph, self.team.share(self.batch)
        )
        logits, groundings = network(sample.facts, sample.domain)
        like, world = next(network.parameters()), sample.domain.world

        def spread(labelled: Facts, values: np.ndarray) -> dict[int, Tensor]:
            relations = network.outputs.relations(
                labelled.claims(), world, torch.tensor(values).to(like)
            )
            return {arity: relations[arity].at(found.rows) for arity, found in logits.items()}

        true, false = sample.labels.true, sample.labels.false
        labels = spread(
            true,
            calibrated_labels(sample.sufficiency, sampling.calibration, float(sampling.is_power)),
        )
        listed = (
            [] if false is None else [spread(each, np.ones(len(each))) for each in (true, false)]
        )
        total = like.new_zeros(())
        for arity, found in logits.items():
            weight = torch.tensor(self.examples.training[sample.origin[found.rows[:, 1:2]]]).to(
                like
            )
            if listed:
                weight = weight * (listed[0][arity] + listed[1][arity])
            total = total + binary_cross_entropy_with_logits(
                found.values, labels[arity], weight, reduction="sum"
            )
        entities = self.batch * int(sample.domain.sizes[0])
        return total / entities + self.sparsity.loss(groundings, self.team)

    def verdicts(self, network: MachineRules) -> list[Verdicts]:
        """A true tuple is judged only where all of its walks are present."""
        sample, examples = self._validation, self.examples
        first, whole = examples.validating[sample.origin], sample.sufficiency > 1 - 1e-9
        doubtful = sample.labels.true.subset(~whole)

        def derived() -> Derived:
            entities = np.flatnonzero(first)
            for claims, logit in network.derive(
                sample.facts, examples.targets, entities, LOWEST, sample.domain
            ):
                sure = doubtful.find(claims) == ABSENT
                yield claims.take(sure), logit[sure]

        exponents = np.arange(sample.facts.schema.max_arity + 1) - 1.0
        tuples = first.sum() * sample.domain.sizes[0] ** exponents
        labels = Labels(sample.labels.true.subset(whole), sample.labels.false)
        return examples.verdicts(derived(), labels, first, tuples)

    def validate(self, network: MachineRules) -> float:
        return float(np.mean([each.f1() for each in self.verdicts(network)]))
