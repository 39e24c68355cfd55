"""The anchored network in plain PyTorch: the definition that the fused kernels must match.

It runs on any device, plan included, and leaves gradients to autograd. A *row* is an entity that
a query has reached. All rows of a batch share flat tensors, sorted by `query * entities + entity`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...store import MAX_ARITY, Graph, Lists, offsets
from .._scalars import CHANCES, FADE, chance
from ..devices import graph_on
from ..segments import expand_ranges, max_by, sum_by
from . import contract as c
from .contract import Batch, Budget, Contrast, Scored, Tables, Trace


class Operations(NamedTuple):
    """The steps that gather rows by index. `gpu.py` replaces them with Triton kernels."""

    gather_sum: Callable[..., Tensor]
    paired_dot: Callable[..., Tensor]
    modulate: Callable[..., Tensor]


PLAIN = Operations(
    lambda values, i, target, weight, count: sum_by(target, values[i] * weight[:, None], count),
    lambda left, i, right, j: (left[i] * right[j]).sum(1),
    lambda values, i, scale, shift, j: values[i] * scale[j] + shift[j],
)


def score(
    graph: Graph, tables: Tables, batch: Batch, budget: Budget, operations: Operations = PLAIN
) -> Scored:
    """The logits of the entities that each query reaches or lists."""
    run = _Run(graph, tables, batch, budget, operations)
    rows, logit = run.logits()
    query, entity = np.divmod(rows.key.cpu().numpy(), run.entities)
    pointers = offsets(np.bincount(query, minlength=len(batch.slot)))
    rest = (field.detach().cpu().numpy() for field in (run.complete, run.shared, run.bonus))
    return Scored(pointers, entity.astype(np.int32), logit, run.traffic, *rest)


def loss(
    graph: Graph,
    tables: Tables,
    batch: Batch,
    budget: Budget,
    contrast: Contrast,
    operations: Operations = PLAIN,
) -> Tensor:
    """The mean softmax cross-entropy of the answers."""
    run = _Run(graph, tables, batch, budget, operations)
    rows, logit = run.logits()
    query = rows.key // run.entities
    log_weight = torch.zeros_like(logit)
    owner, index = expand_ranges(*map(run.tensor, batch.candidates[:2]))
    at = torch.searchsorted(rows.key, run.key(owner, run.tensor(batch.candidates.values)[index]))
    log_weight[at] = torch.where(rows.mass[at] > 0, 0, run.tensor(contrast.log_weight)[index])
    log_weight[torch.isin(rows.key, run.keys(contrast.excluded))] = -torch.inf
    answer = run.answer_rows(rows)
    log_weight[answer] = 0

    weighted = logit + log_weight
    highest = logit[answer].detach().scatter_reduce(0, query, weighted.detach(), "amax")
    normaliser = sum_by(query, (weighted - highest[query]).exp(), len(answer))
    return (normaliser.log() + highest - logit[answer]).mean()


def trace(graph: Graph, tables: Tables, batch: Batch, budget: Budget) -> Trace:
    with torch.enable_grad():
        run = _Run(graph, Tables(*(table.detach() for table in tables)), batch, budget, PLAIN)
        run.traced = []
        rows, logit = run.logits()
        *columns, strengths = zip(*run.traced, strict=True)
        effects = torch.autograd.grad(
            logit[run.answer_rows(rows)].sum(), strengths, materialize_grads=True
        )
    order = torch.cat(columns[0]).argsort(stable=True)
    return Trace(*(torch.cat(parts)[order].cpu().numpy() for parts in (*columns, effects)))


class _Sent(NamedTuple):
    """Messages on their way. Several may be copies of one row of `values`."""

    key: Tensor  # of the receiving row
    values: Tensor
    source: Tensor  # the row of `values`
    strength: Tensor  # one, unless its gradient is wanted
    gate: Tensor

    @staticmethod
    def unshared(key: Tensor, values: Tensor, gate: Tensor) -> "_Sent":
        return _Sent(key, values, _indexes(key), torch.ones_like(gate), gate)


class _Rows(NamedTuple):
    key: Tensor
    received: Tensor  # the sum of the messages so far or, if logical, their maximum
    mass: Tensor  # the same of their gates

    @property
    def state(self) -> Tensor:
        return (self.received + 0.25).sqrt() - 0.5

    @property
    def presence(self) -> Tensor:
        return self.mass / (self.mass + float(c.HALF_PRESENT))


class _Run:
    """One batch on its way through the layers."""

    def __init__(
        self, graph: Graph, tables: Tables, batch: Batch, budget: Budget, operations: Operations
    ) -> None:
        count, start = len(batch.slot), tables.start
        self.tables = tables.per_query(count)
        self.batch, self.budget = batch, budget
        self.gather_sum, self.paired_dot, self.modulate = operations
        self.traffic, self.bonus = start.new_zeros(2, count)
        self.complete = start.new_ones(count, dtype=torch.bool)
        self.shared = start.new_full([count], -1, dtype=torch.long)
        self.traced: list[tuple[Tensor, ...]] | None = None
        self.device = tables.mix.device
        self.graph = graph_on(graph, self.device)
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

    def answer_rows(self, rows: _Rows) -> Tensor:
        return torch.searchsorted(rows.key, self.key(self.queries, self.tensor(self.batch.answer)))

    def deliver(self, rows: _Rows, sent: _Sent, logical: bool = False) -> _Rows:
        keys, at = torch.cat([rows.key, sent.key]).unique(return_inverse=True)
        mass, count = torch.cat([rows.mass, sent.gate * sent.strength]), len(keys)
        if logical:
            received = torch.cat([rows.received, sent.values[sent.source] * sent.strength[:, None]])
            return _Rows(keys, max_by(at, received, count), max_by(at, mass, count))
        old, new = at.split([len(rows.key), len(sent.key)])
        received = self.gather_sum(sent.values, sent.source, new, sent.strength, count)
        return _Rows(keys, received.index_add(0, old, rows.received), sum_by(at, mass, count))

    def logits(self) -> tuple[_Rows, Tensor]:
        anchors = self.tensor(self.batch.anchors)
        query, position = (anchors >= 0).nonzero(as_tuple=True)
        key, start = self.key(query, anchors[query, position]), self.tables.start[query, position]
        mass = start.new_ones(len(key))
        rows = self.deliver(_Rows(key[:0], start[:0], mass[:0]), _Sent.unshared(key, start, mass))
        for layer in range(len(self.tables.relation)):
            rows = self.deliver(rows, self.messages(rows, layer), self.budget.logical)

        answer = self.tensor(self.batch.answer)
        answers = self.key(self.queries, answer)[answer >= 0]
        key = torch.cat([answers, self.keys(self.batch.candidates)])
        zeros, zero_row = mass.new_zeros(len(key)), start.new_zeros(1, start.shape[1])
        rows = self.deliver(rows, _Sent(key, zero_row, 0 * key, zeros, zeros))
        query, every = rows.key // self.entities, _indexes(rows.key)
        profile = self.profile(rows.key)
        context = self.tables.context[:, -1].unbind(1)
        prior = self.modulate(profile, every, context[c.PRIOR_SCALE], context[c.PRIOR_BIAS], query)
        logit = self.paired_dot(prior.relu(), every, context[c.PRIOR_READOUT], query)
        at = (rows.mass > 0).nonzero()[:, 0]
        hidden = self.update(-1, query[at], rows.state[at], profile, at)
        term = self.paired_dot(hidden, _indexes(at), context[c.READOUT], query[at])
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
        role = torch.where(slot == asked, c.ASKED, role)
        pair = query * self.groups + group
        lost = torch.searchsorted(self.lost, pair, right=True) - torch.searchsorted(self.lost, pair)
        return row, query, group, slot, role, self.graph.group_size[group] - lost

    def log_size(self, size: Tensor) -> Tensor:
        return (size.clamp(max=1) if self.budget.logical else size).to(self.traffic.dtype).log1p()

    def survives(self, item: Tensor, query: Tensor, dropout: np.ndarray, salt: int = 0) -> Tensor:
        limit = (self.tensor(dropout) * CHANCES).long()
        return chance(item.long(), self.seed[query] ^ salt) >= limit[query]

    def profile(self, key: Tensor) -> Tensor:
        """An embedding of how often each row's entity stands in each slot."""
        table, roles = self.tables.profile, self.tables.profile[self.slots :]
        row, query, group, slot, role, size = self.groups_of(key)
        kept = self.survives(group, query, self.batch.profile_dropout, c.PROFILE_SALT)
        value = self.log_size(size) * kept
        norm = (1 + sum_by(row, value**2, len(key))).rsqrt()
        by_role = sum_by(row * c.ROLES + role, value, len(key) * c.ROLES).view(-1, c.ROLES)
        by_role[:, c.OTHER] = -norm.log()
        return self.gather_sum(table, slot, row, value * norm[row], len(key)) + by_role @ roles

    def update(
        self, layer: int, query: Tensor, state: Tensor, profile: Tensor, row: Tensor
    ) -> Tensor:
        context = self.tables.context[:, layer].unbind(1)
        mixed, bias = state @ self.tables.mix[layer], context[c.BIAS]
        mixed = self.modulate(mixed, _indexes(row), context[c.STATE_SCALE], bias, query)
        profile = self.modulate(profile, row, context[c.PROFILE_SCALE], 0 * bias, query)
        return (mixed + profile).relu()

    def messages(self, rows: _Rows, layer: int) -> _Sent:
        graph, context = self.graph, self.tables.context[:, layer].unbind(1)
        table = self.tables.relation[layer]
        # An entry for each slot in each role.
        relation = (table[: self.slots, None] + table[self.slots :]).flatten(0, 1).unbind(1)

        query, state, profile = rows.key // self.entities, rows.state, self.profile(rows.key)
        logit = self.paired_dot(state, every := _indexes(query), context[c.GATE_STATE], query)
        logit = logit + self.paired_dot(profile, every, context[c.GATE_PROFILE], query)
        gate = rows.presence * (logit + self.budget.openness).sigmoid()
        sender, sending = self.within_budget(query, gate, torch.ones_like(query), self.budget.rows)
        self.traffic = self.traffic.index_add(0, query[sender], sending)
        hidden = self.update(layer, query[sender], state[sender], profile, sender)
        asking = hidden + context[c.KEY_QUERY][query[sender]]

        offers, links = self.groups_of(rows.key[sender]), c.links_of(self.budget, layer)
        size = offers[-1]
        cost = size * (graph.slot_arity[offers[3]] - 1)
        small = (cost <= links // 2) | self.budget.logical

        def bundles(usable: Tensor, cost: Tensor, penalty: float) -> tuple[Tensor, ...]:
            """The sender, query, group, faded gate and message of the offers that are paid for."""
            origin, query, group, slot, role, size = (column[usable] for column in offers)
            entry, key = slot * c.ROLES + role, relation[c.KEY]
            by_size = self.paired_dot(context[c.KEY_SIZE], query, key, entry) - penalty
            logit = self.paired_dot(asking, origin, key, entry) + by_size * self.log_size(size)
            gate = sending[origin] * (logit + self.budget.openness).sigmoid()
            kept, weight = self.within_budget(query, gate, cost[usable], links)
            origin, query, group, entry = (column[kept] for column in (origin, query, group, entry))
            message = self.modulate(hidden, origin, relation[c.SCALE], relation[c.SHIFT], entry)
            return origin, query, group, weight, message.relu() * weight[:, None]

        if layer == len(self.tables.relation) - 1:  # one group of pairs that is too large
            _, query, group, _, message = bundles(~small & (cost == size), 0 * cost + links, 0.0)
            arrival = table[graph.link_slot[graph.group_links[group]].long(), c.ARRIVAL]
            bonus = float(c.SHARED_GAIN) * (message * arrival**2).sum(1)
            self.shared[query], self.bonus = group, sum_by(query, bonus, len(self.queries))
        penalty = float(c.SIZE_PENALTY)
        origin, query, group, weight, message = bundles(small & (cost > 0), cost, penalty)

        bundle, link = _members(graph.group_links, group)
        seen = self.followed(graph.link_fact[link], query[bundle])
        bundle, link = bundle[seen], link[seen]
        query, fact, target = query[bundle], graph.link_fact[link], graph.link_entity[link]
        strength = weight.new_ones(len(link))
        sent = _Sent(self.key(query, target), message, bundle, strength, weight[bundle])
        self.traffic = self.traffic.index_add(0, query, sent.gate)
        if self.traced is not None:
            source = rows.key[sender[origin[bundle]]] % self.entities
            strength.requires_grad_()
            self.traced.append((query, 0 * query + layer, source, target, fact, strength))
        return self.joined(sent, query, link, table) if self.batch.anchors.shape[1] > 2 else sent

    def joined(self, sent: _Sent, query: Tensor, link: Tensor, table: Tensor) -> _Sent:
        """A wide fact delivers the sum of its arguments' messages and of their paired products."""
        graph, message = self.graph, sent.values[sent.source] * sent.strength[:, None]
        slot = graph.link_slot[link].long()
        joint = (query * self.facts + graph.link_fact[link]) * MAX_ARITY + slot % MAX_ARITY
        joint = joint.unique(return_inverse=True)[1]
        # Each message here carries half of each product that it is part of.
        others = sum_by(joint, message, len(joint))[joint] - message
        combined = message * (1 + others / 2) * table[slot, c.ARRIVAL] ** 2
        if self.budget.logical:  # the maximum is over whole facts, so add their parts first
            combined = sum_by(joint, combined, len(joint))[joint]
        message = torch.where(graph.slot_arity[slot, None] > 2, combined, message)
        return _Sent.unshared(sent.key, message, sent.gate * sent.strength)

    def within_budget(
        self, query: Tensor, gate: Tensor, cost: Tensor, budget: int
    ) -> tuple[Tensor, Tensor]:
        """The items whose gates are above their query's cut, and those gates, faded.

        The cut is the gate of the first item, from the top down, that the budget cannot pay for.
        """
        order = gate.argsort(descending=True)
        order = order[query[order].argsort(stable=True)]
        spent = sum_by(query, cost, len(self.queries))
        running = cost[order].cumsum(0) - (spent.cumsum(0) - spent)[query[order]]
        first_over = order[(running > budget) & (running - cost[order] <= budget)]
        floor = float(np.float32(self.budget.floor))
        cut = sum_by(query[first_over], gate[first_over], len(spent)).clamp(min=floor)
        self.complete &= cut <= floor
        kept = (gate > cut[query]).nonzero()[:, 0]
        return kept, torch.minimum(gate, float(FADE) * (gate - cut[query]))[kept]


def _indexes(like: Tensor) -> Tensor:
    return torch.arange(len(like), device=like.device)


def _members(pointers: Tensor, which: Tensor) -> tuple[Tensor, Tensor]:
    return expand_ranges(pointers[which], pointers[which + 1])
