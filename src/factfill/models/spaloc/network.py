"""SpaLoc or an NLM with facts as its input: for one claim at a time, or for labelled relations."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...inference import FALSE
from ...logic import Domain, SparseRelation, concatenate
from ...sampling import Subgraphs, sample_paths
from ...store import ABSENT, Claims, Facts, Schema, expand_ranges
from ._channels import Channels
from ._machines import Grounding, build_machine
from .settings import PathSampling

_IMPOSSIBLE = -20.0  # the logit of a claim that repeats entities in a way that no fact did
_STEEPNESS = 4.0  # multiplies a head's output, so that small weights can lift a tuple from FALSE


def _heads(width: int, outputs: Channels, bias: bool) -> nn.ModuleDict:
    """A linear map for each arity, from the machine's features to the logits of its channels."""
    return nn.ModuleDict({str(r): nn.Linear(width, n, bias) for r, n in outputs.counts.items()})


class SubgraphScorer(nn.Module):
    """Scores a claim from the subgraph that the short paths between its arguments induce.

    Besides that subgraph's facts, the machine sees the claim, marked in channels of its own, and
    each member's relation counts in the whole graph, as real-valued unary features.
    """

    def __init__(self, schema: Schema, kind: str, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.schema, self.kind, self.paths = schema, kind, PathSampling.pick(settings)
        self.channels = Channels(settings["inputs"])
        inputs = {arity: 2 * count for arity, count in self.channels.counts.items()}
        inputs[1] = inputs.get(1, 0) + schema.slots
        self.machine = build_machine(kind, inputs, set(self.channels.counts), settings)
        self.heads = _heads(self.machine.channels, self.channels, bias=True)
        patterns = {"inputs": self.channels.patterns}
        self.settings = {**asdict(self.machine.shape), **asdict(self.paths), **patterns}

    def forward(
        self, facts: Facts, claims: Claims, seed: int = 0
    ) -> tuple[Tensor, list[Grounding]]:
        """Each claim's logit. A claim that is among the facts is hidden from its own subgraph."""
        like, hidden = next(self.parameters()), facts.find(claims)
        members = sample_paths(facts, claims, self.paths.subgraph, self.paths.tau, seed)
        subgraphs = Subgraphs.of(members)
        induced, _ = subgraphs.induce(facts, hidden)
        world = subgraphs.world
        local = claims._replace(arguments=subgraphs.local(np.arange(len(hidden)), claims.arguments))
        given = self.channels.relations(induced.claims(), world, like.new_ones(len(induced)))
        marked = self.channels.relations(local, world, like.new_ones(len(hidden)))
        parts = {arity: [given[arity], marked[arity]] for arity in given}
        counts = self._counts(facts, subgraphs, local.take(hidden != ABSENT))
        parts.setdefault(1, []).append(SparseRelation(np.c_[world, : len(world)], counts.to(like)))
        inputs = {arity: concatenate(*relations) for arity, relations in parts.items()}

        output = self.machine(subgraphs.domain(induced), inputs)
        logit = like.new_full((len(hidden),), _IMPOSSIBLE)
        for arity, which, rows, channel in self.channels.encode(local, world):
            every = self.heads[str(arity)](output.features[arity].at(rows))
            logit[torch.tensor(which)] = every[torch.arange(len(which)), torch.tensor(channel)]
        return logit, output.groundings

    def _counts(self, facts: Facts, subgraphs: Subgraphs, hidden: Claims) -> Tensor:
        """Each member's facts by slot, less the hidden ones, damped so that hubs stay in range."""
        graph, origin = facts.graph, subgraphs.origin
        member, group = expand_ranges(graph.entity_groups[origin], graph.entity_groups[origin + 1])
        counts = np.zeros((len(origin), self.schema.slots), np.float32)
        counts[member, graph.group_slot[group]] = graph.group_size[group]
        _, lost = hidden.queries(self.schema)
        counts[lost.answers(self.schema), lost.slot] -= 1
        values = torch.from_numpy(counts).log1p()
        return values / (1 + values.square().sum(1, keepdim=True)) ** 0.25


class MachineRules(nn.Module):
    """SpaLoc or an NLM, with facts as its input channels and a linear head for each target."""

    def __init__(self, schema: Schema, kind: str, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.schema, self.kind = schema, kind
        self.inputs, self.outputs = Channels(settings["inputs"]), Channels(settings["outputs"])
        self.machine = build_machine(kind, self.inputs.counts, set(self.outputs.counts), settings)
        self.heads = _heads(self.machine.channels, self.outputs, bias=False)
        patterns = {"inputs": self.inputs.patterns, "outputs": self.outputs.patterns}
        self.settings = {**asdict(self.machine.shape), **patterns}

    def forward(
        self, facts: Facts, domain: Domain
    ) -> tuple[dict[int, SparseRelation], list[Grounding]]:
        """The logits of each arity, with one channel per output, and the gates on the way."""
        ones: Tensor = next(self.parameters()).new_ones(len(facts))
        inputs = self.inputs.relations(facts.claims(), domain.world, ones)
        output = self.machine(domain, inputs, self.heads)
        logits = {
            arity: SparseRelation(found.rows, FALSE + _STEEPNESS * found.values)
            for arity, found in output.features.items()
        }
        return logits, output.groundings
