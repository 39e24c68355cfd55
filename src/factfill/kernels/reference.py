"""The anchored network in plain PyTorch: the definition that the fused kernels must match.

It runs on any device, plan included, and leaves gradients to autograd. A *row* is an entity that
a query has reached. All rows of a batch share flat tensors, sorted by `query * entities + entity`.
"""

import weakref
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..facts import MAX_ARITY, Graph, Lists, offsets
from . import contract as c
from .contract import Batch, Budget, Contrast, Scored, Tables


def score(graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> Scored:
    """The logits of the entities that each query reaches or lists."""
    run = _Run(graph, tables, batch, budget)
    rows, logit = run.logits()
    query, entity = np.divmod(rows.key.cpu().numpy(), run.entities)
    sizes = np.bincount(query, minlength=len(batch.slot))
    complete, shared, bonus = (
        x.detach().cpu().numpy() for x in (run.complete, run.shared, run.bonus)
    )
    return Scored(
        offsets(sizes), entity.astype(np.int32), logit, run.traffic, complete, shared, bonus
    )


def loss(graph: Graph, tables: Tables, batch: Batch, budget: Budget, contrast: Contrast) -> Tensor:
    """The mean softmax cross-entropy of the answers."""
    run = _Run(graph, tables, batch, budget)
    rows, logit = run.logits()
    query = rows.key // run.entities
    log_weight = torch.zeros_like(logit)
    owner, index = _spread(*map(run.tensor, batch.candidates[:2]))
    at = torch.searchsorted(rows.key, run.key(owner, run.tensor(batch.candidates.values)[index]))
    log_weight[at] = torch.where(rows.mass[at] > 0, 0, run.tensor(contrast.log_weight)[index])
    log_weight[torch.isin(rows.key, run.keys(contrast.excluded))] = -torch.inf
    answer = torch.searchsorted(rows.key, run.key(run.queries, run.tensor(batch.answer)))
    log_weight[answer] = 0

    weighted = logit + log_weight
    highest = logit[answer].detach().scatter_reduce(0, query, weighted.detach(), "amax")
    normaliser = _sum_by(query, (weighted - highest[query]).exp(), len(answer))
    return (normaliser.log() + highest - logit[answer]).mean()


class _Rows(NamedTuple):
    key: Tensor
    received: Tensor  # the sum of the messages so far or, if logical, their maximum
    mass: Tensor  # the same of their gates

    def merged(self, key: Tensor, received: Tensor, mass: Tensor, logical: bool = False) -> "_Rows":
        keys, at = torch.cat([self.key, key]).unique(return_inverse=True)
        reduce, pairs = (
            _max_by if logical else _sum_by,
            ((self.received, received), (self.mass, mass)),
        )
        return _Rows(keys, *(reduce(at, torch.cat(pair), len(keys)) for pair in pairs))

    @property
    def state(self) -> Tensor:
        return (self.received + 0.25).sqrt() - 0.5

    @property
    def presence(self) -> Tensor:
        return self.mass / (self.mass + float(c.HALF_PRESENT))


class _Run:
    """One batch on its way through the layers."""

    def __init__(self, graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> None:
        count = len(batch.slot)
        context, start = (table.expand(count, *table.shape[1:]) for table in tables[3:])
        self.tables = tables._replace(context=context, start=start)
        self.batch, self.budget = batch, budget
        self.traffic = start.new_zeros(count)
        self.complete = start.new_ones(count, dtype=torch.bool)
        self.shared, self.bonus = start.new_full([count], -1, dtype=torch.long), self.traffic
        self.device = tables.mix.device
        self.graph = _on_device(graph, self.device)
        self.entities, self.slots = len(graph.entity_groups) - 1, len(graph.slot_arity)
        self.groups, self.facts = len(graph.group_slot), len(graph.fact_incidences)
        self.queries = torch.arange(len(batch.slot), device=self.device)
        self.slot, self.seed = self.tensor(batch.slot), self.tensor(batch.seed)
        query, fact = map(self.tensor, batch.hidden.pairs())
        self.hidden = query * self.facts + fact
        owner, incidence = _members(self.graph.fact_incidences, fact)
        self.lost = (query[owner] * self.groups + self.graph.incidence_group[incidence]).sort()[0]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def key(self, query: Tensor, entity: Tensor) -> Tensor:
        return query * self.entities + entity

    def keys(self, lists: Lists) -> Tensor:
        return self.key(*map(self.tensor, lists.pairs()))

    def logits(self) -> tuple[_Rows, Tensor]:
        anchors = self.tensor(self.batch.anchors)
        query, position = (anchors >= 0).nonzero(as_tuple=True)
        key, start = self.key(query, anchors[query, position]), self.tables.start[query, position]
        mass = start.new_ones(len(key))
        rows = _Rows(key[:0], start[:0], mass[:0]).merged(key, start, mass)
        for layer in range(len(self.tables.relation)):
            rows = rows.merged(*self.messages(rows, layer), self.budget.logical)

        answer = self.tensor(self.batch.answer)
        listed = [self.key(self.queries, answer)[answer >= 0], self.keys(self.batch.candidates)]
        key = torch.cat(listed)
        rows = rows.merged(key, start.new_zeros(len(key), start.shape[1]), mass.new_zeros(len(key)))
        query, profile = rows.key // self.entities, self.profile(rows.key)
        context = self.tables.context[:, -1].unbind(1)
        prior = (profile * context[c.PRIOR_SCALE][query] + context[c.PRIOR_BIAS][query]).relu()
        logit = (prior * context[c.PRIOR_READOUT][query]).sum(1)
        at = (rows.mass > 0).nonzero()[:, 0]
        hidden = self.update(-1, query[at], rows.state[at], profile[at])
        term = (hidden * context[c.READOUT][query[at]]).sum(1)
        term = term / (1 + term.abs()) if self.budget.logical else term
        logit = logit.index_add(0, at, rows.presence[at] * term)
        return rows, logit + self.bonus[query] * self.shares(query, rows.key % self.entities)

    def shares(self, query: Tensor, entity: Tensor) -> Tensor:
        """Whether each row is a far end of its query's shared group, by bisection."""
        graph, group = self.graph, self.shared[query]
        if not (group >= 0).any():
            return group >= 0
        link, stop = graph.group_links[group.clamp(min=0)], graph.group_links[group + 1]
        for step in reversed(range(int((stop - link).max()).bit_length())):
            ahead = torch.minimum(link + (1 << step), stop - 1)
            link = torch.where(graph.link_entity[ahead] <= entity, ahead, link)
        found = (group >= 0) & (graph.link_entity[link] == entity)
        return found & self.followed(graph.link_fact[link], query)

    def followed(self, fact: Tensor, query: Tensor) -> Tensor:
        seen = ~torch.isin(query * self.facts + fact, self.hidden)
        return seen & self.survives(fact, query, self.batch.fact_dropout)

    def groups_of(self, key: Tensor) -> tuple[Tensor, ...]:
        """The groups of these rows: each one's row, query, id, slot, role and visible size."""
        row, group = _members(self.graph.entity_groups, key % self.entities)
        query, slot = key[row] // self.entities, self.graph.group_slot[group].long()
        relation, asked = self.graph.slot_relation, self.slot[query].long()
        role = torch.where(relation[slot] == relation[asked], c.BOUND, c.OTHER)
        role = self.slots + torch.where(slot == asked, c.ASKED, role)
        own = query * self.groups + group
        lost = torch.searchsorted(self.lost, own, right=True) - torch.searchsorted(self.lost, own)
        return row, query, group, slot, role, self.graph.group_size[group] - lost

    def log_size(self, size: Tensor) -> Tensor:
        return (size.clamp(max=1) if self.budget.logical else size).to(self.traffic.dtype).log1p()

    def survives(self, item: Tensor, query: Tensor, dropout: np.ndarray, salt: int = 0) -> Tensor:
        limit = (self.tensor(dropout) * c.CHANCES).long()
        return c.chance(item.long(), self.seed[query] ^ salt) >= limit[query]

    def profile(self, key: Tensor) -> Tensor:
        """An embedding of how often each row's entity stands in each slot."""
        table = self.tables.profile
        row, query, group, slot, role, size = self.groups_of(key)
        kept = self.survives(group, query, self.batch.profile_dropout, c.PROFILE_SALT)
        value = self.log_size(size) * kept
        norm = (1 + _sum_by(row, value**2, len(key))).rsqrt()[:, None]
        related = value * (role != self.slots + c.OTHER)
        terms = table[slot] * value[:, None] * norm[row] + table[role] * related[:, None]
        return _sum_by(row, terms, len(key)) - table[self.slots + c.OTHER] * norm.log()

    def update(self, layer: int, query: Tensor, state: Tensor, profile: Tensor) -> Tensor:
        context = self.tables.context[:, layer].unbind(1)
        mixed = state @ self.tables.mix[layer] * context[c.STATE_SCALE][query]
        return (mixed + profile * context[c.PROFILE_SCALE][query] + context[c.BIAS][query]).relu()

    def messages(self, rows: _Rows, layer: int) -> tuple[Tensor, Tensor, Tensor]:
        """What one layer sends: the key of each receiving row, the message and its gate."""
        graph, context = self.graph, self.tables.context[:, layer].unbind(1)
        relation = self.tables.relation[layer].unbind(1)

        query, state, profile = rows.key // self.entities, rows.state, self.profile(rows.key)
        logit = state * context[c.GATE_STATE][query] + profile * context[c.GATE_PROFILE][query]
        gate = rows.presence * (logit.sum(1) + self.budget.openness).sigmoid()
        sender, sending = self.afford(query, gate, torch.ones_like(query), self.budget.rows)
        self.traffic = self.traffic.index_add(0, query[sender], sending)
        hidden = self.update(layer, query[sender], state[sender], profile[sender])

        offers, links = self.groups_of(rows.key[sender]), c.links_of(self.budget, layer)
        size = offers[-1]
        cost = size * (graph.slot_arity[offers[3]] - 1)
        small = (cost <= links // 2) | self.budget.logical

        def bundles(usable: Tensor, cost: Tensor, penalty: float) -> tuple[Tensor, ...]:
            """The query, group, faded gate and message of the usable offers that are paid for."""
            own, query, group, slot, role, size = (column[usable] for column in offers)
            log_size = self.log_size(size)
            asking = hidden[own] + context[c.KEY_QUERY][query]
            asking = asking + context[c.KEY_SIZE][query] * log_size[:, None]
            logit = (asking * (relation[c.KEY][slot] + relation[c.KEY][role])).sum(1)
            gate = sending[own] * (logit + self.budget.openness - penalty * log_size).sigmoid()
            kept, weight = self.afford(query, gate, cost[usable], links)
            own, query, group, slot, role = (x[kept] for x in (own, query, group, slot, role))
            scale, shift = (relation[k][slot] + relation[k][role] for k in (c.SCALE, c.SHIFT))
            return query, group, weight, (hidden[own] * scale + shift).relu() * weight[:, None]

        if layer == len(self.tables.relation) - 1:  # one group of pairs that is too large
            query, group, _, message = bundles(
                ~small & (cost == size), torch.full_like(cost, links), 0.0
            )
            arrival = relation[c.ARRIVAL][graph.link_slot[graph.group_links[group]].long()]
            bonus = float(c.SHARED_GAIN) * (message * arrival**2).sum(1)
            self.shared[query], self.bonus = group, _sum_by(query, bonus, len(self.queries))
        query, group, weight, message = bundles(small & (cost > 0), cost, float(c.SIZE_PENALTY))

        bundle, link = _members(graph.group_links, group)
        query, fact = query[bundle], graph.link_fact[link]
        seen = self.followed(fact, query)
        bundle, link, query, fact = bundle[seen], link[seen], query[seen], fact[seen]
        key, message = self.key(query, graph.link_entity[link]), message[bundle]
        if self.batch.anchors.shape[1] > 2:
            slot = graph.link_slot[link].long()
            joint = (query * self.facts + fact) * MAX_ARITY + slot % MAX_ARITY
            joint = joint.unique(return_inverse=True)[1]
            # A wide fact delivers the sum of its arguments' messages and of their products in
            # pairs. Each message here carries half of each product that it is part of.
            others = _sum_by(joint, message, len(joint))[joint] - message
            combined = message * (1 + others / 2) * relation[c.ARRIVAL][slot] ** 2
            if self.budget.logical:  # a maximum has to see the whole of it
                combined = _sum_by(joint, combined, len(joint))[joint]
            message = torch.where(graph.slot_arity[slot, None] > 2, combined, message)
        self.traffic = self.traffic.index_add(0, query, weight[bundle])
        return key, message, weight[bundle]

    def afford(
        self, query: Tensor, gate: Tensor, cost: Tensor, budget: int
    ) -> tuple[Tensor, Tensor]:
        """The items whose gates are above their query's cut, and those gates, faded.

        The cut is the gate of the first item, from the top down, that the budget cannot pay for.
        """
        order = gate.argsort(descending=True)
        order = order[query[order].argsort(stable=True)]
        spent = _sum_by(query, cost, len(self.queries))
        running = cost[order].cumsum(0) - (spent.cumsum(0) - spent)[query[order]]
        first_over = order[(running > budget) & (running - cost[order] <= budget)]
        floor = float(np.float32(self.budget.floor))
        cut = _sum_by(query[first_over], gate[first_over], len(spent)).clamp(min=floor)
        self.complete &= cut <= floor
        kept = (gate > cut[query]).nonzero()[:, 0]
        return kept, torch.minimum(gate, float(c.FADE) * (gate - cut[query]))[kept]


_copies: dict[tuple[int, torch.device], Any] = {}


def _on_device(graph: Graph, device: torch.device) -> Any:
    """The graph as tensors. It is copied to a device once, and kept while the graph lives."""
    key = id(graph.link_fact), device
    if key not in _copies:
        _copies[key] = Graph._make(torch.tensor(array, device=device) for array in graph)
        weakref.finalize(graph.link_fact, _copies.pop, key)
    return _copies[key]


def _sum_by(index: Tensor, values: Tensor, count: int) -> Tensor:
    return values.new_zeros(count, *values.shape[1:]).index_add(0, index, values)


def _max_by(index: Tensor, values: Tensor, count: int) -> Tensor:
    index = index.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    empty = values.new_zeros(count, *values.shape[1:])
    return empty.scatter_reduce(0, index, values, "amax", include_self=False)


def _spread(start: Tensor, stop: Tensor) -> tuple[Tensor, Tensor]:
    sizes = stop - start
    owner = torch.repeat_interleave(sizes)
    return owner, torch.arange(len(owner), device=owner.device) + (stop - sizes.cumsum(0))[owner]


def _members(pointers: Tensor, which: Tensor) -> tuple[Tensor, Tensor]:
    return _spread(pointers[which], pointers[which + 1])
