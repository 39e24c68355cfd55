"""Weighting the logits of a model's parts, and dropping the parts that do not help."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..evaluation import HeldOut
from ..inference import Logits, Ranker, top_answers
from ..store import distinct
from ._calibration import fit_map

_BEST, _RANDOM = 24, 16
_SLOT_SPREAD = 0.35
"""The standard deviation of the prior on the logarithm of a slot's weight."""
_NEGLIGIBLE = 9
_LEAST_GAIN = 0.005
"""In nats per query."""


class BlendSample(NamedTuple):
    """Held-out answers, and a weighted sample of their rivals, with each part's logits."""

    slot: Tensor  # of each query
    alone: list[float]  # the MRR of each part
    rivals: Tensor  # [rivals, parts], less the logits of their query's answer
    query: Tensor
    log_weight: Tensor

    @staticmethod
    def hold(
        rankers: Sequence[Ranker], held_out: HeldOut, rng: np.random.Generator
    ) -> "BlendSample":
        """The rivals are each part's favourites, and a uniform sample of the other entities."""
        entities, parts, first, slots = len(rankers[0].facts.entities), [], 0, []
        reciprocals = np.zeros(len(rankers))
        for batch, leading, answers in held_out.logits(rankers[-1]):
            some = held_out.take(batch)
            given = rankers[0].facts.answers(some.queries)
            others = (each.logits(some.queries, some.hidden) for each in rankers[:-1])
            every: list[Logits] = [
                x.without(given, answers).without(some.known, answers) for x in others
            ]
            every.append(leading)
            lists = [top_answers(logits, _BEST) for logits in every]
            best = distinct(
                np.concatenate([query * entities + entity for query, entity, _ in lists])
            )
            rows = np.arange(len(batch))
            drawn = (
                rows[:, None] * entities + rng.integers(entities, size=(len(rows), _RANDOM))
            ).ravel()
            keys = np.sort(np.append(best, drawn[~np.isin(drawn, best)]))
            query, entity = np.divmod(keys, entities)
            log_weight = np.where(np.isin(keys, best), 0, np.log(entities / _RANDOM))
            reciprocals += [np.sum(1 / logits.ranks(answers)) for logits in every]
            right = np.column_stack([logits.of(answers) for logits in every])
            rivals = np.column_stack([logits.at(query, entity) for logits in every]) - right[query]
            kept = np.isfinite(rivals).all(axis=1) & (entity != answers[query])
            parts.append((rivals[kept], query[kept] + first, log_weight[kept]))
            first += len(batch)
            slots.append(some.queries.slot)
        margins, *rest = (torch.tensor(np.concatenate(each)) for each in zip(*parts, strict=True))
        slot = torch.tensor(np.concatenate(slots)).long()
        return BlendSample(slot, (reciprocals / first).tolist(), margins.double(), *rest)

    def margins(self, weights: Tensor, columns: list[int]) -> Tensor:
        """`weights` are the same for all queries, or have a row for each slot."""
        if weights.dim() > 1:
            weights = weights.index_select(0, self.slot[self.query])
        return (self.rivals[:, columns] * weights).sum(1) + self.log_weight

    def losses(self, weights: Tensor, columns: list[int]) -> Tensor:
        """The softmax cross-entropy of each query."""
        margin = self.margins(weights, columns)
        highest = margin.new_zeros(len(self.slot)).scatter_reduce(
            0, self.query, margin.detach(), "amax"
        )
        return (
            highest
            + (-highest).exp().index_add(0, self.query, (margin - highest[self.query]).exp()).log()
        )

    def fit(self, columns: list[int]) -> tuple[list[float], np.ndarray]:
        """Multinomial logistic regression on these parts. Returns their weights, and the losses."""
        spread = self.rivals[:, columns].square().mean(0).sqrt().nan_to_num(0)
        unit = torch.where(spread > 0, 5 / spread, 1)  # so that one prior suits logits of any scale
        start = [1 / len(columns)] * len(columns)
        found = fit_map(lambda w: self.losses(w * unit, columns).sum(), start, len(columns))
        weights = torch.tensor(found, dtype=torch.float64) * unit
        return weights.tolist(), self.losses(weights, columns).numpy()

    def select(self) -> dict[int, float]:
        """Weights for the first part, and for the others that lower the loss beyond doubt."""
        columns = list(range(self.rivals.shape[1]))
        weights, losses = self.fit(columns)
        while len(columns) > 1:
            fewer = {c: self.fit([each for each in columns if each != c]) for c in columns[1:]}
            weakest = min(fewer, key=lambda c: fewer[c][1].mean())
            gain = fewer[weakest][1] - losses
            if gain.mean() > max(_LEAST_GAIN, 2 * gain.std() / len(gain) ** 0.5):
                break
            columns.remove(weakest)
            weights, losses = fewer[weakest]
        return dict(zip(columns, weights, strict=True))

    def by_slot(self, weights: dict[int, float], slots: int) -> dict[int, np.ndarray]:
        """Weights for each slot. They vary only if that helps each half of the queries in turn."""
        columns, common = list(weights), torch.tensor(list(weights.values()), dtype=torch.float64)
        plain = self.losses(common, columns)
        near = self.margins(common, columns) > plain[self.query] - _NEGLIGIBLE
        close = BlendSample(
            self.slot, self.alone, self.rivals[near], self.query[near], self.log_weight[near]
        )
        asked = self.slot.unique()

        def varied(shifts: Tensor) -> Tensor:
            table = shifts.new_zeros(slots, len(columns)).index_copy(
                0, asked, shifts.view(len(asked), -1)
            )
            return common * (_SLOT_SPREAD * table).exp()

        def fit(mask: Tensor) -> Tensor:
            start = [0.0] * (len(asked) * len(columns))
            found = fit_map(lambda w: close.losses(varied(w), columns)[mask].sum(), start, 0, 15)
            return varied(torch.tensor(found, dtype=torch.float64))

        odd = torch.arange(len(self.slot)) % 2 > 0
        crossed = sum(self.losses(fit(~half), columns)[half].sum() for half in (odd, ~odd))
        helps = (plain.sum() - crossed) / len(plain) > _LEAST_GAIN
        table = fit(odd | ~odd) if helps else common.expand(slots, -1)
        return dict(zip(columns, table.T.numpy(), strict=True))
