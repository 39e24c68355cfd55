"""SpaLoc or an NLM with facts as its input: for one claim at a time, or for labelled relations."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...inference import FALSE
from ...kernels import find_rows
from ...logic import Domain, SparseRelation
from ...sampling import Subgraphs, sample_paths
from ...store import ABSENT, Claims, Facts, Schema, expand_ranges
from ..pretrained._counts import Folds, GraphCounts
from ._channels import Channels
from ._inputs import CountedInputs, NamedInputs, Scene
from ._machines import Grounding, build_machine
from .settings import Coding, PathSampling

_IMPOSSIBLE = -20.0  # the logit of a claim that repeats entities in a way that no fact did
_STEEPNESS = 4.0  # multiplies a head's output, so that small weights can lift a tuple from FALSE


def _heads(width: int, outputs: Mapping[int, int], bias: bool) -> nn.ModuleDict:
    """A linear map for each arity, from the machine's features to the logits of its channels."""
    return nn.ModuleDict({str(r): nn.Linear(width, n, bias) for r, n in outputs.items()})


class SubgraphScorer(nn.Module):
    """Scores a claim from the subgraph that the short paths between its arguments induce.

    Besides that subgraph's facts, the machine sees the claim, marked in channels of its own, and
    each member's relation counts in the whole graph, as real-valued unary features. The setting
    `codes` chooses how relations are shown: see `NamedInputs` and `CountedInputs`.
    """

    def __init__(self, schema: Schema, kind: str, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.schema, self.kind, self.paths = schema, kind, PathSampling.pick(settings)
        self.channels, coding = Channels(settings["inputs"]), Coding.pick(settings)
        self.counted = coding.codes == "counted"
        self.inputs = (CountedInputs if self.counted else NamedInputs)(schema, self.channels)
        self.machine = build_machine(kind, self.inputs.widths, set(self.channels.counts), settings)
        outputs = dict.fromkeys(self.channels.counts, 1) if self.counted else self.channels.counts
        self.heads = _heads(self.machine.channels, outputs, bias=True)
        groups = self.machine.shape, self.paths, coding
        self.settings = {name: value for group in groups for name, value in asdict(group).items()}
        self.settings["inputs"] = self.channels.patterns

    def forward(
        self, facts: Facts, claims: Claims, seed: int = 0, counts: GraphCounts | None = None
    ) -> tuple[Tensor, list[Grounding]]:
        """Each claim's logit. A claim that is among the facts is hidden from its own subgraph.

        `counts` should leave such claims out as well. By default they are counted anew.
        """
        like, hidden = next(self.parameters()), facts.find(claims)
        members = sample_paths(facts, claims, self.paths.subgraph, self.paths.tau, seed)
        subgraphs = Subgraphs.of(members)
        induced, _ = subgraphs.induce(facts, hidden)
        world = subgraphs.world
        local = claims._replace(arguments=subgraphs.local(np.arange(len(hidden)), claims.arguments))
        profiles = _profiles(facts, subgraphs, local.take(hidden != ABSENT))
        if counts is None:
            counts = Folds(facts).without(others=tuple(hidden[hidden != ABSENT].tolist()))
        inputs = self.inputs(Scene(world, induced.claims(), local, *profiles), counts, like)

        output = self.machine(subgraphs.domain(induced), inputs)
        logit = like.new_full((len(hidden),), _IMPOSSIBLE)
        for arity, which, rows, channel in self.channels.encode(local, world):
            every = self.heads[str(arity)](output.features[arity].at(rows))
            own = 0 if self.counted else torch.tensor(channel)
            logit[torch.tensor(which)] = every[torch.arange(len(which)), own]
        return logit, output.groundings


def _profiles(facts: Facts, subgraphs: Subgraphs, hidden: Claims) -> tuple[np.ndarray, ...]:
    """The last three fields of a `Scene`. The hidden claims do not count."""
    graph, origin = facts.graph, subgraphs.origin
    member, group = expand_ranges(graph.entity_groups[origin], graph.entity_groups[origin + 1])
    slot, size = graph.group_slot[group], graph.group_size[group]
    _, lost = hidden.queries(facts.schema)
    size[find_rows(np.c_[member, slot], np.c_[lost.answers(facts.schema), lost.slot])] -= 1
    weight = np.log1p(size)
    return member, slot, weight / (1 + np.bincount(member, weight**2))[member] ** 0.25


class MachineRules(nn.Module):
    """SpaLoc or an NLM, with facts as its input channels and a linear head for each target."""

    def __init__(self, schema: Schema, kind: str, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.schema, self.kind = schema, kind
        self.inputs, self.outputs = Channels(settings["inputs"]), Channels(settings["outputs"])
        self.machine = build_machine(kind, self.inputs.counts, set(self.outputs.counts), settings)
        self.heads = _heads(self.machine.channels, self.outputs.counts, bias=False)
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
