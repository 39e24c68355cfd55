"""Weighting the logits of a model's parts, and dropping the parts that do not help."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..evaluation import HeldOut
from ..inference import Ranker, top_answers
from ..store import distinct
from ._calibration import fit_map

_BEST = 24  # rivals from the top of each part's list, where most of the softmax lies
_RANDOM = 16  # rivals that stand for all other entities; more only lower the noise
_SLOT_DEVIATION = 0.35  # of the prior on a slot's log weight: a factor of 2 is two deviations
_NEGLIGIBLE = 9  # a rival this far down has a softmax of about 1e-4, and is dropped for speed
_LEAST_GAIN = 0.005  # nats per query; less is not worth a further part's time and memory


class BlendSample(NamedTuple):
    """Held-out answers, and a weighted sample of their rivals, with each part's logits."""

    slot: Tensor  # of each query
    alone: list[float]  # the MRR of each part
    rivals: Tensor  # [rivals, parts], less the logits of their query's answer
    query: Tensor
    log_weight: Tensor

    @staticmethod
    def draw(
        rankers: Sequence[Ranker], held_out: HeldOut, rng: np.random.Generator
    ) -> "BlendSample":
        """The rivals are each part's favourites, and a uniform sample of the other entities."""
        entities, parts, first, slots = len(rankers[0].facts.entities), [], 0, []
        reciprocals = np.zeros(len(rankers))
        for batch, of_last, answers in held_out.logits(rankers[-1]):
            asked = held_out.take(batch)
            given = rankers[0].facts.answers(asked.queries)
            raw = (ranker.logits(asked.queries, asked.hidden) for ranker in rankers[:-1])
            by_part = [part.without(given, answers).without(asked.known, answers) for part in raw]
            by_part.append(of_last)
            lists = [top_answers(logits, _BEST) for logits in by_part]
            best = distinct(np.concatenate([row * entities + entity for row, entity, _ in lists]))
            drawn = rng.integers(entities, size=(len(batch), _RANDOM))
            drawn = (np.arange(len(batch))[:, None] * entities + drawn).ravel()
            keys = np.sort(np.append(best, drawn[~np.isin(drawn, best)]))
            query, entity = np.divmod(keys, entities)
            log_weight = np.where(np.isin(keys, best), 0, np.log(entities / _RANDOM))
            reciprocals += [np.sum(1 / logits.ranks(answers)) for logits in by_part]
            right = np.column_stack([logits.of(answers) for logits in by_part])
            rivals = np.column_stack([logits.at(query, entity) for logits in by_part])
            rivals -= right[query]
            kept = np.isfinite(rivals).all(axis=1) & (entity != answers[query])
            parts.append((rivals[kept], query[kept] + first, log_weight[kept]))
            first += len(batch)
            slots.append(asked.queries.slot)
        margins, *rest = map(torch.tensor, map(np.concatenate, zip(*parts, strict=True)))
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
        zeros = margin.new_zeros(len(self.slot))  # the margin of the right answer itself
        highest = zeros.scatter_reduce(0, self.query, margin.detach(), "amax")
        total = (-highest).exp().index_add(0, self.query, (margin - highest[self.query]).exp())
        return highest + total.log()

    def fit(self, columns: list[int]) -> tuple[list[float], np.ndarray]:
        """Multinomial logistic regression on these parts. Returns their weights, and the losses."""
        scale = self.rivals[:, columns].square().mean(0).sqrt().nan_to_num(0)
        unit = torch.where(scale > 0, 5 / scale, 1)  # so that one prior suits logits of any scale
        start = [1 / len(columns)] * len(columns)
        found = fit_map(lambda w: self.losses(w * unit, columns).sum(), start, len(columns))
        weights = torch.tensor(found, dtype=torch.float64) * unit
        return weights.tolist(), self.losses(weights, columns).numpy()

    def select(self) -> dict[int, float]:
        """Weights for the first part, and for the others that help by two standard errors."""
        columns = list(range(self.rivals.shape[1]))
        weights, losses = self.fit(columns)
        while len(columns) > 1:
            fewer = {c: self.fit([other for other in columns if other != c]) for c in columns[1:]}
            weakest = min(fewer, key=lambda c: fewer[c][1].mean())
            gain = fewer[weakest][1] - losses
            if gain.mean() > max(_LEAST_GAIN, 2 * gain.std() / len(gain) ** 0.5):
                break
            columns.remove(weakest)
            weights, losses = fewer[weakest]
        return dict(zip(columns, weights, strict=True))

    def by_slot(self, weights: dict[int, float], slots: int) -> dict[int, np.ndarray]:
        """Weights for each slot. They differ only if that helps in two-fold cross-validation."""
        columns, common = list(weights), torch.tensor(list(weights.values()), dtype=torch.float64)
        plain = self.losses(common, columns)
        near = self.margins(common, columns) > plain[self.query] - _NEGLIGIBLE
        close = self._replace(
            rivals=self.rivals[near], query=self.query[near], log_weight=self.log_weight[near]
        )
        asked = self.slot.unique()

        def varied(shifts: Tensor) -> Tensor:
            table = shifts.new_zeros(slots, len(columns))
            table = table.index_copy(0, asked, shifts.view(len(asked), -1))
            return common * (_SLOT_DEVIATION * table).exp()

        def fit(mask: Tensor) -> Tensor:  # in few steps, as it runs three times and starts close
            start = [0.0] * (len(asked) * len(columns))
            found = fit_map(lambda w: close.losses(varied(w), columns)[mask].sum(), start, 0, 15)
            return varied(torch.tensor(found, dtype=torch.float64))

        odd = torch.arange(len(self.slot)) % 2 > 0
        crossed = sum(self.losses(fit(~half), columns)[half].sum() for half in (odd, ~odd))
        helps = (plain.sum() - crossed) / len(plain) > _LEAST_GAIN
        table = fit(odd | ~odd) if helps else common.expand(slots, -1)
        return dict(zip(columns, table.T.numpy(), strict=True))
