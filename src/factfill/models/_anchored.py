"""The anchored network: reasoning outward from a query's known arguments."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from ..kernels.anchored import (
    Batch,
    Budget,
    Contrast,
    Scored,
    Tables,
    Trace,
    contract as c,
    reference,
)
from ..kernels.anchored.autograd import backend_for
from ..settings import Settings, setting
from ..store import Graph, Schema

Backend = Literal["auto", "reference"]

_CODE = 32
_DROPOUT = 0.15
_READOUT_GAIN = 0.3
_GATE_GAIN, _LOGICAL_GATE_GAIN = 0.3, 0.15
"""These slow the gates, which would otherwise shut on a path before its use has been learned."""


@dataclass(frozen=True)
class AnchoredShape(Settings):
    """The size of the network, and the budget of each layer for one query."""

    depth: int = setting(4, "Layers.", 1, 16)
    width: int = setting(32, "Numbers in each hidden state.", 8, 128)
    rows: int = setting(64, "Entities that a layer extends for one query.", 1, 4096)
    links: int = setting(1024, "Messages that a layer sends for one query.", 2, 65536)


class AnchoredNetwork(nn.Module):
    """Scores every answer to a query in one pass, from the paths that leave its known arguments.

    It holds one learned code per slot and nothing about any entity, so it applies to any graph
    with the same relations. A query costs O(depth * (rows * width^2 + links * width)) in its
    layers, and width^2 more for each entity that it reaches. It is kin to NBFNet (Zhu et al.,
    2021), RED-GNN (Zhang and Yao, 2022) and A*Net (Zhu et al., 2023).

    This module turns codes into the tables that `factfill.kernels` computes with.
    """

    kind = "anchored"
    sharpness: Tensor
    _identity: Tensor
    _gain: Tensor

    def __init__(
        self,
        schema: Schema,
        shape: AnchoredShape,
        backend: Backend = "auto",
        *,
        logical: bool = False,
    ) -> None:
        super().__init__()
        self.schema, self.shape, self.backend = schema, shape, backend
        self.budget, self.settings = Budget(shape.rows, shape.links, logical), asdict(shape)
        depth, width, entries = shape.depth, shape.width, schema.slots + c.ROLES
        self.code = nn.Parameter(torch.randn(entries, _CODE) * 0.3)
        self.to_profile = nn.Linear(_CODE, width, bias=False)
        self.to_relation = nn.Linear(_CODE, depth * c.RELATION_ROWS * width, bias=False)
        self.to_context = nn.Linear(_CODE, (depth + 1) * c.CONTEXT_ROWS * width)
        self.to_start = nn.Linear(_CODE, width)
        self.mix = nn.Parameter(torch.randn(depth + 1, width, width) / width**0.5)
        with torch.no_grad():
            self.to_profile.weight *= 3
            self.to_start.bias.add_(0.5)
            context = self.to_context.bias.view(depth + 1, c.CONTEXT_ROWS, width)
            context[:, [c.STATE_SCALE, c.PROFILE_SCALE]] += 1
            context[depth, c.PRIOR_SCALE] += 1
        identity = torch.zeros(entries, 1, c.RELATION_ROWS, 1)
        identity[: schema.slots, :, [c.SCALE, c.ARRIVAL]] = 1
        self.register_buffer("_identity", identity, persistent=False)
        gain = torch.ones(c.RELATION_ROWS, 1)
        gain[c.KEY] = _LOGICAL_GATE_GAIN if logical else _GATE_GAIN
        self.register_buffer("_gain", gain, persistent=False)
        self.register_buffer("sharpness", torch.ones(()))  # multiplies the logits; calibrated

    def forward(
        self,
        graph: Graph,
        batch: Batch,
        budget: Budget | None = None,
        by_slot: tuple[Tensor, Tensor] | None = None,
    ) -> Scored:
        """The logits of the entities that each query reaches or lists.

        `by_slot` is from `slot_tables`, if the caller has kept those.
        """
        tables = self.tables(batch, by_slot)
        return self._kernels().score(graph, tables, batch, budget or self.budget)

    def loss(
        self, graph: Graph, batch: Batch, contrast: Contrast, share: slice = slice(None)
    ) -> Float[Tensor, ""]:
        """The mean softmax cross-entropy of the batch's answers, or a `share` of its terms."""
        tables, own = self.tables(batch), batch.take(share)
        tables = tables._replace(context=tables.context[share], start=tables.start[share])
        contrast = contrast._replace(excluded=contrast.excluded.take(share))
        loss = self._kernels().loss(graph, tables, own, self.budget, contrast)
        return loss * (len(own.slot) / len(batch.slot))

    def trace(self, graph: Graph, batch: Batch) -> Trace:
        """The messages of each query, and their effects on the logit of its answer."""
        return self._kernels().trace(graph, self.tables(batch), batch, self.budget)

    def slot_tables(self) -> tuple[Tensor, Tensor]:
        """The tables `profile` and `relation`, which are the same for every batch."""
        shape = -1, self.shape.depth, c.RELATION_ROWS, self.shape.width
        relation = torch.addcmul(
            self._identity, self.to_relation(self.code).view(shape), self._gain
        )
        return self.to_profile(self.code), relation.transpose(0, 1).contiguous()

    def tables(self, batch: Batch, by_slot: tuple[Tensor, Tensor] | None = None) -> Tables:
        depth, width = self.shape.depth, self.shape.width
        alike = (
            not (self.training or torch.is_grad_enabled()) and len(set(batch.slot.tolist())) == 1
        )
        slot = batch.slot[:1] if alike else batch.slot
        first = slot - self.schema.slot_position[slot]
        # Padding may run past the relation's slots. No anchor stands there, so any code will do.
        bound = np.minimum(first[:, None] + np.arange(batch.anchors.shape[1]), self.schema.slots)
        context = self.to_context(self._codes(slot)).view(-1, depth + 1, c.CONTEXT_ROWS, width)
        return Tables(
            *(by_slot or self.slot_tables()),
            mix=self.mix,
            context=context * self._context_factor(len(context)),
            start=self.to_start(self._codes(bound)).relu(),
        )

    def extended(self, schema: Schema) -> "AnchoredNetwork":
        """A copy for a schema with more relations. The new ones start untrained."""
        network = AnchoredNetwork(schema, self.shape, self.backend)
        ids = np.array([schema.ids[name] for name in self.schema.names])
        slots = schema.first_slot[ids[self.schema.slot_relation]] + self.schema.slot_position
        code = network.code.detach().clone()
        code[np.append(slots, schema.slots + np.arange(c.ROLES))] = self.code.detach().cpu()
        network.load_state_dict({**self.state_dict(), "code": code})
        return network

    def _codes(self, slots: np.ndarray) -> Tensor:
        return nn.functional.embedding(torch.tensor(slots, device=self.code.device), self.code)

    def _context_factor(self, queries: int) -> Tensor:
        """In training, drops the same hidden channels from all of a query's rows."""
        depth, width = self.shape.depth, self.shape.width
        factor = self.mix.new_ones(
            queries if self.training else 1, depth + 1, c.CONTEXT_ROWS, width
        )
        factor[:, :depth, c.GATE_STATE : c.GATE_PROFILE + 1] = self._gain[c.KEY]
        if self.budget.logical:  # no prior: a tuple that no path reaches is false
            factor[:, depth, c.PRIOR_READOUT] = 0
            factor[:, depth, c.READOUT] = _READOUT_GAIN
        elif self.training:
            # Drawn on the CPU, so that one generator is all the random state of a fit.
            draws = torch.rand(queries, depth + 2, 1, width)
            kept = ((draws >= _DROPOUT) / (1 - _DROPOUT)).to(factor.device)
            factor[:, :, c.STATE_SCALE : c.BIAS + 1] = kept[:, 1:]
            factor[:, depth, c.PRIOR_READOUT] = kept[:, 0, 0]
        else:
            factor[:, depth, c.READOUT] = factor[:, depth, c.PRIOR_READOUT] = self.sharpness
        return factor

    def _kernels(self) -> Any:
        if self.backend == "reference":
            return reference
        return backend_for(self.mix)
