"""Complex-valued entity factors, for facts of any arity."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding

from ..facts import ABSENT, Facts, Questions, Schema

_SPREAD = 0.1
_DROPOUT = 0.2


class Factors(nn.Module):
    """ComplEx (Trouillon et al., 2016) with a map for each asked slot and bound position.

    A query's vector is the product over its anchors e of `e * scale + shift`, plus a vector of the
    slot. An answer's logit is the real part of its inner product with that. With one anchor this
    is ComplEx with reciprocal relations. A query costs O(entities * rank).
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
        shift[torch.tensor(wide), :, ::2] = 0.5
        shift[np.arange(schema.slots), schema.slot_position.copy()] = 0
        self.shift = nn.Parameter(shift.view(maps, width))

    def forward(self, questions: Questions) -> tuple[Float[Tensor, "queries width"], Tensor]:
        """Each query's vector, and the summed cubes of the moduli of what it is made of."""
        schema, count = self.schema, len(questions.slot)
        asked = schema.slot_position[questions.slot]
        first = questions.slot.astype(np.int64) * schema.max_arity
        factors, cubes = [], self.entity.new_zeros(())
        for other in range(max(1, schema.max_arity - 1)):
            position = np.minimum(other + (other >= asked), schema.max_arity - 1)
            anchor = questions.arguments[np.arange(count), position]
            bound = self._tensor((anchor != ABSENT) & (position != asked))[:, None]
            entity = self._complex(self.entity, np.maximum(anchor, 0)) * bound
            scale = self._complex(self.scale, first + position) * bound
            factor = torch.where(
                bound, entity * scale + self._complex(self.shift, first + position), 1
            )
            factors.append(factor)
            if self.training:
                cubes = cubes + _cubes(entity) + _cubes(scale)
        vector = reduce(torch.mul, factors) + self._complex(self.shift, first + asked)
        return torch.view_as_real(vector).flatten(1), cubes

    def loss(
        self,
        questions: Questions,
        negatives: np.ndarray,
        log_weight: np.ndarray,
        penalty: float,
        share: slice,
    ) -> Float[Tensor, ""]:
        """Sampled softmax cross-entropy, with the N3 penalty of Lacroix et al. (2018).

        It is the mean over the queries, of which only a `share` of the terms is computed.
        """
        count, questions = len(questions.slot), questions.take(share)
        kept = torch.rand(count, self.entity.shape[1], device=self.entity.device)[share] > _DROPOUT
        vector, cubes = self(questions)
        vector = vector * kept / (1 - _DROPOUT)
        answer = questions.answers(self.schema)
        right = embedding(self._tensor(answer), self.entity)
        logit = torch.addmm(
            self._tensor(log_weight), vector, embedding(self._tensor(negatives), self.entity).T
        )
        at = np.minimum(negatives.searchsorted(answer), len(negatives) - 1)
        drawn = np.flatnonzero(negatives[at] == answer)
        logit[self._tensor(drawn), self._tensor(at[drawn])] = -torch.inf
        logit = torch.column_stack([(vector * right).sum(1), logit])
        cubes = cubes + _cubes(torch.view_as_complex(right.view(len(answer), -1, 2)))
        first = self._tensor(np.zeros(len(answer), np.int64))
        return (cross_entropy(logit, first, reduction="sum") + penalty * cubes) / count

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

    def logits(self, graph: Facts, questions: Questions) -> np.ndarray:
        with torch.no_grad():
            return (self(questions)[0] @ self.entity.T).cpu().numpy()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.entity.device)

    def _complex(self, table: Tensor, rows: np.ndarray) -> Tensor:
        return torch.view_as_complex(embedding(self._tensor(rows), table).view(len(rows), -1, 2))


def _cubes(values: Tensor) -> Tensor:
    squares = values.real.square() + values.imag.square() + 1e-12
    return (squares * squares.sqrt()).sum()
