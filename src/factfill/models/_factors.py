"""Complex-valued entity factors, for facts of any arity."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from ..kernels import in_parallel
from ..store import ABSENT, EncodedQueries, Facts, Schema
from ._dense_logits import threads_for

_SPREAD = 0.03
_NEVER = -1e4


class Factors(nn.Module):
    """ComplEx (Trouillon et al., 2016) with a map for each asked slot and bound position.

    A query's vector is the product over its anchors e of `e * scale + shift`, plus a vector of the
    slot. An answer's logit is the real part of its inner product with that. Pairs have neither
    shifts nor slot vectors, which slow their learning, so for them this is ComplEx with reciprocal
    relations. A row holds its real parts and then its imaginary ones. A query costs
    O(entities * rank).
    """

    kind = "factors"

    def __init__(self, schema: Schema, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.schema, self.settings = schema, dict(settings)
        width, maps = 2 * settings["rank"], schema.slots * schema.max_arity
        self.entity = nn.Parameter(_SPREAD * torch.randn(settings["entities"], width))
        self.scale = nn.Parameter(_SPREAD * torch.randn(maps, width))
        # Where several anchors multiply, each starts off zero, so that their sum is learned first.
        shift = torch.zeros(schema.slots, schema.max_arity, width)
        wide = schema.arity[schema.slot_relation] > 2
        shift[torch.tensor(wide), :, : width // 2] = 0.5
        shift[np.arange(schema.slots), schema.slot_position.copy()] = 0
        self.shift = nn.Parameter(shift.view(maps, width))

    def forward(self, queries: EncodedQueries) -> Float[Tensor, "queries width"]:
        """Each query's vector."""
        anchors, maps = self._anchors(queries)
        return self._vectors(queries, anchors, maps, self._rows(self.entity, anchors))[0]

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
        (anchors, maps), answer = self._anchors(queries), queries.answers(self.schema)
        # One look-up, because each costs a gradient as large as the table.
        rows = self._rows(self.entity, np.concatenate([anchors.ravel(), answer, negatives]))
        bound, right, wrong = rows.split([anchors.size, len(answer), len(negatives)])
        vector, cubes = self._vectors(queries, anchors, maps, bound.unflatten(0, anchors.shape))
        logit = torch.addmm(self._tensor(log_weight), vector, wrong.T)
        logit.masked_fill_(self._tensor(answer[:, None] == negatives), _NEVER)
        losses = softplus(logit.logsumexp(1) - (vector * right).sum(1))
        return (losses.sum() + penalty * (cubes + _cubes(right).sum())) / count

    @staticmethod
    def restore(
        schema: Schema, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> "Factors":
        factors = Factors(schema, settings)
        factors.load_state_dict({name: torch.from_numpy(each) for name, each in arrays.items()})
        return factors.eval()

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def logits(self, graph: Facts, queries: EncodedQueries) -> np.ndarray:
        with torch.no_grad():
            vectors, entity = (each.detach().cpu().numpy() for each in (self(queries), self.entity))
        logit = np.empty((len(vectors), len(entity)), np.float32)

        def work(first: int, last: int) -> None:
            np.matmul(vectors, entity[first:last].T, out=logit[:, first:last])

        in_parallel(work, len(entity), threads_for(len(entity)))
        return logit

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.entity.device)

    def _rows(self, table: Tensor, rows: np.ndarray) -> Tensor:
        return embedding(self._tensor(np.maximum(rows, 0)), table)

    def _anchors(self, queries: EncodedQueries) -> tuple[np.ndarray, np.ndarray]:
        """For each other position, a row of the queries' entities there, and one of their maps."""
        most, asked = self.schema.max_arity, self.schema.slot_position[queries.slot]
        other = np.arange(max(1, most - 1))[:, None]
        position = np.minimum(other + (other >= asked), most - 1)
        anchors = np.take_along_axis(queries.arguments.T, position, axis=0)
        return np.where(position == asked, ABSENT, anchors), queries.slot * most + position

    def _vectors(
        self, queries: EncodedQueries, anchors: np.ndarray, maps: np.ndarray, entity: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The queries' vectors, and the summed cubes of the moduli of what they are made of."""
        schema, scale = self.schema, self._rows(self.scale, maps)
        factors, bound = _times(entity, scale), self._tensor(anchors != ABSENT)
        cubes = ((_cubes(entity) + _cubes(scale)) * bound).sum()
        shifted = schema.arity[schema.slot_relation[queries.slot]] != 2
        if bound.all() and not shifted.any():
            return factors[0], cubes
        own = queries.slot * schema.max_arity + schema.slot_position[queries.slot]
        shifts = self._rows(self.shift, np.vstack([own, maps])) * self._tensor(shifted[:, None])
        one = self._tensor(np.repeat(np.array([1, 0], "f4"), self.settings["rank"]))
        factors = torch.where(bound[..., None], factors + shifts[1:], one)
        return reduce(_times, factors) + shifts[0], cubes


def _times(left: Tensor, right: Tensor) -> Tensor:
    (a, b), (c, d) = left.chunk(2, -1), right.chunk(2, -1)
    return torch.cat([a * c - b * d, a * d + b * c], -1)


def _cubes(rows: Tensor) -> Tensor:
    real, imaginary = rows.square().chunk(2, -1)
    squares = real + imaginary + 1e-12
    return (squares * squares.sqrt()).sum(-1)
