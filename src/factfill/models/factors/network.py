"""Entity factors as a PyTorch module, for training and for research."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from ...store import ABSENT, EncodedQueries, Schema
from .._modules import arrays_of
from .predict import FactorPart, anchors_and_maps, complex_product, query_vectors

_INITIAL_SCALE = 0.03  # small, so that all logits start near zero; at zero there is no gradient
_MASKED_LOGIT = -1e4  # for a negative that is the right answer; finite, so that no gradient is NaN


class Factors(nn.Module):
    """ComplEx (Trouillon et al., 2016) with a map for each asked slot and bound position.

    A query's vector is the product over its anchors e of `e * scale + shift`, plus a vector of the
    slot. An answer's logit is the real part of its inner product with that. Pairs have neither
    shifts nor slot vectors, which slow their learning, so for them this is ComplEx with reciprocal
    relations. A row holds its real parts and then its imaginary ones. A query costs
    O(entities * rank).
    """

    def __init__(self, schema: Schema, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.schema, self.settings = schema, dict(settings)
        width, maps = 2 * settings["rank"], schema.slots * schema.max_arity
        self.entity = nn.Parameter(_INITIAL_SCALE * torch.randn(settings["entities"], width))
        self.scale = nn.Parameter(_INITIAL_SCALE * torch.randn(maps, width))
        # Where anchors multiply, their shifts start at 0.5, so that their sum is learned first.
        shift = torch.zeros(schema.slots, schema.max_arity, width)
        wide = schema.slot_arity > 2
        shift[torch.tensor(wide), :, : width // 2] = 0.5
        shift[np.arange(schema.slots), schema.slot_position.copy()] = 0
        self.shift = nn.Parameter(shift.view(maps, width))

    def forward(self, queries: EncodedQueries) -> Float[Tensor, "queries width"]:
        """Each query's vector."""
        anchors, maps = anchors_and_maps(self.schema, queries)
        scaled = complex_product(self._rows("entity", anchors), self._rows("scale", maps), torch)
        return query_vectors(self.schema, queries, scaled, partial(self._rows, "shift"), torch)

    def loss(
        self,
        queries: EncodedQueries,
        negatives: np.ndarray,
        log_weight: np.ndarray,
        penalty: float,
        share: slice,
    ) -> Float[Tensor, ""]:
        """Sampled softmax cross-entropy, with the N3 penalty of Lacroix et al. (2018).

        It is the mean over the queries, of which only a `share` of the terms is computed.
        """
        count, queries = len(queries.slot), queries.take(share)
        anchors, maps = anchors_and_maps(self.schema, queries)
        answer = queries.answers(self.schema)
        # One look-up, because each costs a gradient as large as the table.
        rows = self._rows("entity", np.concatenate([anchors.ravel(), answer, negatives]))
        bound, right, wrong = rows.split([anchors.size, len(answer), len(negatives)])
        bound, scale = bound.unflatten(0, anchors.shape), self._rows("scale", maps)
        scaled = complex_product(bound, scale, torch)
        vector = query_vectors(self.schema, queries, scaled, partial(self._rows, "shift"), torch)
        cubes = ((_cubes(bound) + _cubes(scale)) * self._tensor(anchors != ABSENT)).sum()
        logit = torch.addmm(self._tensor(log_weight), vector, wrong.T)
        logit.masked_fill_(self._tensor(answer[:, None] == negatives), _MASKED_LOGIT)
        losses = softplus(logit.logsumexp(1) - (vector * right).sum(1))
        return (losses.sum() + penalty * (cubes + _cubes(right).sum())) / count

    def part(self) -> FactorPart:
        return FactorPart("factors", self.schema, self.settings, arrays_of(self))

    def _rows(self, name: str, rows: np.ndarray) -> Tensor:
        return embedding(self._tensor(np.maximum(rows, 0)), self.get_parameter(name))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.entity.device)


def _cubes(rows: Tensor) -> Tensor:
    real, imaginary = rows.square().chunk(2, -1)
    squares = real + imaginary + 1e-12  # the square root has no gradient at zero
    return (squares * squares.sqrt()).sum(-1)
