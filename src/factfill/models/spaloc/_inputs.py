"""What a subgraph scorer shows its machine: facts, the claim, and each member's slots."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...kernels import number_rows
from ...kernels.segments import sum_by
from ...logic import SparseRelation, concatenate
from ...store import Claims, Schema
from ..pretrained._counts import FEATURES, GraphCounts
from ._channels import Channels

_CODE = 16  # numbers for each argument of a fact
_PROFILE_CODE = 32  # more, as a member stands in many slots at once
_HIDDEN = 64  # as in the pre-trained network's encoder, which reads the same counts

Relations = dict[int, SparseRelation]  # by arity


class Scene(NamedTuple):
    """A batch of subgraphs, each with one claim. Entities are numbered through all of them."""

    world: np.ndarray  # the subgraph of each member
    facts: Claims
    claims: Claims
    member: np.ndarray  # these three say how often a member stands in a slot in the whole graph
    slot: np.ndarray
    weight: np.ndarray  # that count, damped so that hubs stay in range


class NamedInputs(nn.Module):
    """A channel for each relation, as in the paper. `widths` counts the channels of each arity."""

    def __init__(self, schema: Schema, channels: Channels) -> None:
        super().__init__()
        self.schema, self.channels = schema, channels
        self.widths = {arity: 2 * count for arity, count in channels.counts.items()}
        self.widths[1] = self.widths.get(1, 0) + schema.slots

    def forward(self, scene: Scene, counts: GraphCounts, like: Tensor) -> Relations:
        facts, claims = (
            self.channels.relations(listed, scene.world, like.new_ones(len(listed.relation)))
            for listed in (scene.facts, scene.claims)
        )
        profile = np.zeros((len(scene.world), self.schema.slots), np.float32)
        profile[scene.member, scene.slot] = scene.weight
        return _joined(scene, facts, claims, like.new_tensor(profile))


class CountedInputs(nn.Module):
    """Each slot is described by the graph's counts, as seen from the relation of the claim.

    So what is learned for one relation serves all that have like counts, and a new graph's own
    regularities are used without training on it.
    """

    def __init__(self, schema: Schema, channels: Channels) -> None:
        super().__init__()
        self.channels, self._first_slot = channels, schema.first_slot
        self.widths = {arity: 2 * arity * _CODE for arity in channels.counts}
        self.widths[1] = self.widths.get(1, 0) + _PROFILE_CODE
        self.encode = nn.Sequential(
            nn.Linear(FEATURES, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _CODE + _PROFILE_CODE)
        )
        self.offset = nn.Parameter(torch.zeros(schema.slots, _CODE + _PROFILE_CODE))

    def forward(self, scene: Scene, counts: GraphCounts, like: Tensor) -> Relations:
        asked, of_world = np.unique(self._first_slot[scene.claims.relation], return_inverse=True)
        features = np.stack([counts.features(slot) for slot in asked.tolist()])
        indexes = partial(torch.tensor, device=like.device)

        def codes(member: np.ndarray, slot: np.ndarray) -> Tensor:
            pairs, at = number_rows(np.column_stack([of_world[scene.world[member]], slot]))
            code = self.encode(like.new_tensor(features[pairs[:, 0], pairs[:, 1]]))
            code = code + self.offset[indexes(pairs[:, 1])]
            return code.index_select(0, indexes(at))

        def relations(listed: Claims) -> Relations:
            result = {}
            for arity, which, rows, channel in self.channels.encode(listed, scene.world):
                position = self.channels.positions(arity)[channel]
                slot = self._first_slot[listed.relation[which], None] + position
                code = codes(rows[:, 1:].ravel(), slot.ravel())[:, :_CODE]
                tuples, at = number_rows(rows)
                total = sum_by(indexes(at), code.reshape(-1, arity * _CODE), len(tuples))
                result[arity] = SparseRelation(tuples, total)
            return result

        terms = codes(scene.member, scene.slot)[:, _CODE:] * like.new_tensor(scene.weight[:, None])
        profile = sum_by(indexes(scene.member), terms, len(scene.world))
        return _joined(scene, relations(scene.facts), relations(scene.claims), profile)


def _joined(scene: Scene, facts: Relations, claims: Relations, profile: Tensor) -> Relations:
    parts = {arity: [facts[arity], claims[arity]] for arity in facts}
    members = np.c_[scene.world, : len(scene.world)]
    parts.setdefault(1, []).append(SparseRelation(members, profile))
    return {arity: concatenate(*relations) for arity, relations in parts.items()}
