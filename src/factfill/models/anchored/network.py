"""The anchored network as PyTorch modules, for training and for research."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from ...inference import Part
from ...kernels.anchored import Batch, Budget, Contrast, Scored, Tables, contract as c, reference
from ...kernels.anchored.autograd import backend_for
from ...store import EncodedQueries, Facts, Graph, Schema, offsets
from .._modules import arrays_of, check_time_backward, with_arrays
from ._tables import TableMaker
from .predict import AnchoredPart
from .predict_rules import AnchoredRulePart, UnboundedRunner
from .settings import AnchoredShape, AnchoredSize

Backend = Literal["auto", "reference"]

_CODE = 32  # numbers for each slot; fewer than its tables hold, so a rare relation needs few facts
_DROPOUT = 0.15  # of the hidden channels, against overfitting a small graph


def dropout_mask(queries: int, size: AnchoredSize, share: float) -> np.ndarray:
    """Drawn on the CPU, so that one generator is all the random state of a fit."""
    return ((torch.rand(queries, size.depth + 2, 1, size.width) >= share) / (1 - share)).numpy()


class AnchoredNetwork(nn.Module):
    """Scores every answer to a query in one pass, from the paths that leave its known arguments.

    It holds one learned code per slot and nothing about any entity, so it applies to any graph
    with the same relations. A query costs O(depth * (rows * width^2 + links * width)) in its
    layers, and width^2 more for each entity that it reaches. It is kin to NBFNet (Zhu et al.,
    2021), RED-GNN (Zhang and Yao, 2022) and A*Net (Zhu et al., 2023).

    `TableMaker` turns its codes into the tables that `factfill.kernels.anchored` computes with.
    """

    sharpness: Tensor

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
        self.budget, self.dropout = Budget(shape.rows, shape.links, logical), _DROPOUT
        depth, width, entries = shape.depth, shape.width, schema.slots + c.ROLES
        self.code = nn.Parameter(torch.randn(entries, _CODE) * 0.3)
        self.to_profile = nn.Linear(_CODE, width, bias=False)
        self.to_relation = nn.Linear(_CODE, depth * c.RELATION_ROWS * width, bias=False)
        self.to_context = nn.Linear(_CODE, (depth + 1) * c.CONTEXT_ROWS * width)
        self.to_start = nn.Linear(_CODE, width)
        self.mix = nn.Parameter(torch.randn(depth + 1, width, width) / width**0.5)
        with torch.no_grad():  # so that states and profiles pass through an untrained network
            self.to_profile.weight *= 3
            self.to_start.bias.add_(0.5)
            context = self.to_context.bias.view(depth + 1, c.CONTEXT_ROWS, width)
            context[:, [c.STATE_SCALE, c.PROFILE_SCALE]] += 1
            context[depth, c.PRIOR_SCALE] += 1
        self.register_buffer("sharpness", torch.ones(()))  # multiplies the logits; calibrated

    def forward(self, graph: Graph, batch: Batch, budget: Budget | None = None) -> Scored:
        """The logits of the entities that each query reaches or lists."""
        return self._kernels().score(graph, self.tables(batch), batch, budget or self.budget)

    def loss(
        self, graph: Graph, batch: Batch, contrast: Contrast, share: slice = slice(None)
    ) -> Float[Tensor, ""]:
        """The mean softmax cross-entropy of the batch's answers, or a `share` of its terms."""
        tables, local = self.tables(batch), batch.take(share)
        tables = tables._replace(context=tables.context[share], start=tables.start[share])
        contrast = contrast._replace(excluded=contrast.excluded.take(share))
        loss = self._kernels().loss(graph, tables, local, self.budget, contrast)
        return loss * (len(local.slot) / len(batch.slot))

    def tables(self, batch: Batch) -> Tables:
        kept = None
        if self.training and not self.budget.logical:
            kept = dropout_mask(len(batch.slot), self.shape, self.dropout)
        to_device = partial(torch.tensor, device=self.mix.device)
        weights = self.state_dict(keep_vars=True)
        maker = TableMaker(self.schema, weights, self.budget.logical, to_device)
        return maker.tables(batch.slot, batch.anchors.shape[1], kept)

    def part(self) -> AnchoredPart:
        return AnchoredPart("anchored", self.schema, asdict(self.shape), arrays_of(self))

    @staticmethod
    def restore(part: Part) -> "AnchoredNetwork":
        shape = AnchoredShape(**part.settings)
        return with_arrays(lambda: AnchoredNetwork(part.schema, shape), part.arrays)

    def extended(self, schema: Schema) -> "AnchoredNetwork":
        """A copy for a schema with more relations. The new ones start untrained."""
        network = AnchoredNetwork(schema, self.shape, self.backend)
        slots = schema.slots_of(self.schema)
        code = network.code.detach().clone()
        code[np.append(slots, schema.slots + np.arange(c.ROLES))] = self.code.detach().cpu()
        network.load_state_dict({**self.state_dict(), "code": code})
        return network

    def _kernels(self) -> Any:
        return reference if self.backend == "reference" else backend_for(self.mix)


class AnchoredRules(nn.Module):
    """The anchored network in its logical mode, for labels. See `AnchoredDeriver`."""

    def __init__(self, schema: Schema, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.schema, self.size = schema, AnchoredSize.pick(settings)
        self.network = AnchoredNetwork(schema, AnchoredShape.pick(settings), logical=True)
        self._runner = UnboundedRunner(self.size)

    def forward(self, facts: Facts, queries: EncodedQueries, shift: float = 0.0) -> Scored:
        """Logits for the position after the last bound argument of each query.

        `shift` is added to the logits of all gates.
        """
        pieces = []
        for _, scored in self._runner.run(self.network, facts, queries, shift, self.training):
            check_time_backward(scored.logit)
            pieces.append(scored)
        if len(pieces) == 1:
            return pieces[0]
        fields: list[Any] = [
            (torch.cat if isinstance(parts[0], Tensor) else np.concatenate)(parts)
            for parts in zip(*(piece[1:] for piece in pieces), strict=True)
        ]
        sizes = np.concatenate([np.diff(piece.pointers) for piece in pieces])
        return Scored(offsets(sizes), *fields)

    def part(self) -> AnchoredRulePart:
        return AnchoredRulePart("anchored", self.schema, asdict(self.size), arrays_of(self))

    @staticmethod
    def restore(part: Part) -> "AnchoredRules":
        return with_arrays(lambda: AnchoredRules(part.schema, part.settings), part.arrays)
