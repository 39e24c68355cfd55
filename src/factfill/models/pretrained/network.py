"""The pre-trained network as a PyTorch module, for training and for research."""

from dataclasses import asdict
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ...files import under
from ...inference import Part
from ...kernels.anchored import Batch, Budget, Contrast, autograd
from ...store import Schema
from .._modules import arrays_of, with_arrays
from ..anchored._tables import TableMaker
from ..anchored.network import AnchoredNetwork, dropout_mask
from ..anchored.settings import AnchoredShape
from ._counts import FEATURES, GraphCounts
from ._encoder import ROUNDS, slot_codes
from ._remembered import Remembered, weights_among
from .predict import CountedPart

_HIDDEN = 64  # numbers for each slot; the encoder then takes about as long as counting does
_NO_RELATIONS = Schema((), ())


class CountedNetwork(nn.Module):
    """An anchored network whose slot codes are computed from counts on the graph at hand.

    It applies to any graph. Only the offsets, which a fit adds, belong to particular relations.
    """

    def __init__(self, shape: AnchoredShape, schema: Schema = _NO_RELATIONS) -> None:
        super().__init__()
        self.shape, self.network = shape, AnchoredNetwork(_NO_RELATIONS, shape)
        self._counts: dict[str, np.ndarray] = {}
        roles, code = self.network.code.shape

        def rounds(inputs: int) -> nn.ModuleList:
            return nn.ModuleList(nn.Linear(inputs, _HIDDEN) for _ in range(ROUNDS))

        self.schema, self.offset = schema, nn.Parameter(torch.zeros(schema.slots, code))
        self.register_buffer("sharpness", torch.ones(()))  # multiplies the logits; calibrated
        self.embed = nn.Linear(2 * FEATURES, _HIDDEN)
        self.context = rounds(2 * _HIDDEN)
        self.hidden = rounds(2 * _HIDDEN)
        self.update = rounds(_HIDDEN)
        self.to_code, self.to_roles = nn.Linear(_HIDDEN, code), nn.Linear(_HIDDEN, roles * code)
        with torch.no_grad():  # so that codes start as large as those of a new anchored network
            self.to_code.weight /= 2
            self.to_roles.weight /= 4

    def part(self) -> CountedPart:
        return CountedPart(
            "pretrained", self.schema, asdict(self.shape), arrays_of(self) | self._counts
        )

    def remember(self, counts: Remembered) -> None:
        """Its part then carries these counts to graphs that have too few facts of their own."""
        self._counts = counts.arrays()

    @staticmethod
    def restore(part: Part, schema: Schema) -> "CountedNetwork":
        """For a schema that has the part's relations. Any others start with no offset."""
        offset = np.zeros((schema.slots, part.arrays["offset"].shape[1]), np.float32)
        offset[schema.slots_of(part.schema)] = part.arrays["offset"]
        weights = weights_among(part.arrays)
        arrays = {**weights, "offset": offset, "sharpness": np.array(1, np.float32)}
        return with_arrays(lambda: CountedNetwork(AnchoredShape(**part.settings), schema), arrays)

    def loss(
        self, counts: GraphCounts, batch: Batch, contrast: Contrast, dropout: float = 0.0
    ) -> Tensor:
        """The mean softmax cross-entropy of queries that all ask for one slot."""
        weights, facts = self.state_dict(keep_vars=True), counts.facts
        convert = partial(torch.tensor, device=self.embed.weight.device)
        code = slot_codes(weights, counts, int(batch.slot[0]), torch, convert)
        maker = TableMaker(
            facts.schema, under("network.", weights) | {"code": code}, False, convert
        )
        queries, arity = batch.anchors.shape
        kept = dropout_mask(queries, self.shape, dropout)
        tables = maker.tables(batch.slot, arity, kept)
        budget = Budget(self.shape.rows, self.shape.links)
        return autograd.backend_for(code).loss(facts.graph, tables, batch, budget, contrast)
