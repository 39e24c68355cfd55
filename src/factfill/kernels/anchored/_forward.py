"""The anchored network's forward pass for one query, plan and arithmetic fused."""

from typing import Any

import numpy as np

from ...compiling import inline
from ...store import MAX_ARITY, Graph
from ...store._bisection import locate_one
from .._scalars import ONE, ZERO, fade, occurrences
from . import contract as c
from ._profiles import embed
from ._simd import add, load, maximum, store, total, zero
from ._steps import find_cut, layer_links, multiply, presence, probe, relu, sigmoid, squash
from ._tape import Tape
from ._view import Query, damping, followed, relation_row, role, visible
from .contract import Batch, Budget, Tables

_SEARCH_COST = 4  # bisecting a group for one row costs about this many hash look-ups


@inline
def forward(
    graph: Graph, tables: Tables, batch: Batch, query: Query, budget: Budget, tape: Tape
) -> None:
    """Fill `tape.rows` with the entities that the query reaches or lists, and their logits."""
    counts, b = tape.counts[0], query.number
    for i in range(counts.rows):
        tape.row_table[tape.rows[i].cell].key = -1
    counts.rows = counts.senders = counts.bundles = counts.links = counts.joints = 0
    counts.cuts, counts.traffic = 0, ZERO
    entry = b % len(tables.context)  # one entry may serve all queries

    for position, anchor in enumerate(query.anchors):
        if anchor >= 0:
            i = row_of(tape, anchor)
            add(tape.received, i, load(tables.start[entry], position))
            tape.rows[i].mass += ONE

    depth, embedded = len(tables.relation), np.int64(0)
    for index in range(depth):
        layer, context = tape.layers[index], tables.context[entry, index]
        layer.senders, layer.bundles, layer.joints = counts.senders, counts.bundles, counts.joints
        embedded = embed(graph, tables.profile, query, tape, embedded)
        _choose_senders(context, query, budget, layer, tape)
        _update(tables.mix[index], context, tape, layer.senders)
        relation, links = tables.relation[index], layer_links(budget, index)
        for shared in range(2 if index == depth - 1 and not query.logical else 1):
            cut = _choose_bundles(graph, relation, context, query, links, shared > 0, layer, tape)
            if shared:
                layer.shared_cut = cut
            else:
                layer.bundle_cut, layer.shared = cut, counts.bundles
        _send(graph, relation, query, index, tape)

    head = tape.layers[depth]
    head.senders, head.bundles, head.joints = counts.senders, counts.bundles, counts.joints
    counts.reached = counts.rows
    if batch.answer[b] >= 0:
        row_of(tape, batch.answer[b])
    for at in range(batch.candidates.start[b], batch.candidates.stop[b]):
        row_of(tape, batch.candidates.values[at])
    embed(graph, tables.profile, query, tape, embedded)
    _read_out(tables.mix[depth], tables.context[entry, depth], query, tape)
    _share(graph, tables.relation[depth - 1], query, tape.layers[depth - 1].shared, tape)


@inline
def row_of(tape: Tape, entity: int) -> int:
    """The entity's row, which is made if it has none."""
    cell = probe(tape.row_table, entity)
    entry = tape.row_table[cell]
    if entry.key < 0:
        i = tape.counts[0].rows
        tape.counts[0].rows = i + 1
        entry.key, entry.at = entity, i
        row = tape.rows[i]
        row.entity, row.cell, row.mass = entity, cell, ZERO
        store(tape.received, i, zero(tape.received))
    return entry.at


@inline
def _choose_senders(
    context: np.ndarray, query: Query, budget: Budget, layer: Any, tape: Tape
) -> None:
    """Keep the rows with the highest gates. The one at the cut stays too, for its gradient."""
    counts = tape.counts[0]
    for i in range(counts.rows):
        state = squash(load(tape.received, i)) * load(context, c.GATE_STATE)
        tape.gates[i] = total(state + load(tape.profile, i) * load(context, c.GATE_PROFILE))
    for i in range(counts.rows):
        tape.gates[i] = presence(tape.rows[i].mass) * sigmoid(tape.gates[i] + query.openness)
        tape.costs[i] = ONE
    cut = layer.sender_cut = find_cut(tape.gates, tape.costs, counts.rows, budget.rows, query.floor)
    cut_pending = cut > query.floor
    counts.cuts += cut_pending
    for i in range(counts.rows):
        gate = tape.gates[i]
        if gate > cut or (cut_pending and gate == cut):
            cut_pending &= gate > cut
            sender = tape.senders[counts.senders]
            sender.row, sender.mass = i, tape.rows[i].mass
            sender.gate, sender.weight = gate, fade(gate, cut)
            sender.sigmoid = gate / presence(sender.mass)
            counts.senders += 1
            counts.traffic += sender.weight


@inline
def _update(mix: np.ndarray, context: np.ndarray, tape: Tape, first: int) -> None:
    """The hidden states of the senders from `first` on. Other rows never need one."""
    last = np.int64(tape.counts[0].senders)
    for s in range(first, last):
        store(tape.state, s, squash(load(tape.received, tape.senders[s].row)))
    multiply(tape.state, mix, tape.mixed, np.int64(first), last)
    for s in range(first, last):
        mixed = load(tape.mixed, s) * load(context, c.STATE_SCALE) + load(context, c.BIAS)
        profile = load(tape.profile, tape.senders[s].row) * load(context, c.PROFILE_SCALE)
        store(tape.hidden, s, relu(mixed + profile))


@inline
def _choose_bundles(
    graph: Graph,
    relation: np.ndarray,
    context: np.ndarray,
    query: Query,
    links: int,
    shared: bool,
    layer: Any,
    tape: Tape,
) -> np.float32:
    """Gate each group of each sender, and keep as many as `links` pays for. Returns the cut.

    With `shared`, the groups of pairs that are too large for that compete for a single place.
    """
    counts, offers = tape.counts[0], np.int64(0)
    first = counts.bundles
    for s in range(layer.senders, counts.senders):
        if tape.senders[s].weight <= ZERO:
            continue
        entity = tape.rows[tape.senders[s].row].entity
        key_query = load(tape.hidden, s) + load(context, c.KEY_QUERY)
        for group in range(graph.entity_groups[entity], graph.entity_groups[entity + 1]):
            if shared and graph.group_size[group] <= links // 2:
                continue
            slot = graph.group_slot[group]
            size, log_size = visible(graph, query, group)
            cost = size * (graph.slot_arity[slot] - 1)
            small = query.logical or cost <= links // 2
            if (not small and cost == size) if shared else (small and cost > 0):
                bundle = tape.bundles[first + offers]
                bundle.sender, bundle.group, bundle.log_size = s, group, log_size
                bundle.slot, bundle.role = slot, role(graph, query, slot)
                key = relation_row(relation, bundle, c.KEY)
                logit = total((key_query + load(context, c.KEY_SIZE) * log_size) * key)
                tape.gates[offers] = logit if shared else logit - c.SIZE_PENALTY * log_size
                tape.costs[offers] = links if shared else cost
                offers += 1
    for i in range(offers):
        bundle = tape.bundles[first + i]
        bundle.sigmoid = sigmoid(tape.gates[i] + query.openness)
        tape.gates[i] = bundle.sigmoid * tape.senders[bundle.sender].weight
    cut = find_cut(tape.gates, tape.costs, offers, links, query.floor)
    cut_pending = cut > query.floor
    counts.cuts += cut_pending
    for i in range(offers):
        gate = tape.gates[i]
        if gate > cut or (cut_pending and gate == cut):
            cut_pending &= gate > cut
            bundle = tape.bundles[first + i]
            bundle.gate, bundle.weight = gate, fade(gate, cut)
            tape.bundles[counts.bundles] = bundle
            counts.bundles += 1
    return cut


@inline
def message_of(relation: np.ndarray, bundle: Any, tape: Tape) -> Any:
    scaled = load(tape.hidden, bundle.sender) * relation_row(relation, bundle, c.SCALE)
    return relu(scaled + relation_row(relation, bundle, c.SHIFT))


@inline
def _send(graph: Graph, relation: np.ndarray, query: Query, index: int, tape: Tape) -> None:
    """Compute each bundle's message once, and add it to the far end of each of its links."""
    counts, layer = tape.counts[0], tape.layers[index]
    for at in range(layer.bundles, layer.shared):
        bundle = tape.bundles[at]
        group, weight = bundle.group, bundle.weight
        sent = bundle.first = bundle.last = counts.links
        if weight <= ZERO:
            continue
        message = message_of(relation, bundle, tape) * weight
        wide, hiding = graph.slot_arity[bundle.slot] > 2, occurrences(query.lost, group) > 0
        for link in range(graph.group_links[group], graph.group_links[group + 1]):
            fact = graph.link_fact[link]
            if not followed(query, fact, hiding):
                continue
            target = row_of(tape, graph.link_entity[link])
            row = tape.rows[target]
            if query.tracing:
                traced = tape.traced[sent]
                traced.layer, traced.target, traced.fact = index, row.entity, fact
                traced.source = tape.rows[tape.senders[bundle.sender].row].entity
            if query.logical:
                tape.raised_mass[sent] = weight - row.mass
                row.mass = max(row.mass, weight)
            else:
                row.mass += weight
            if wide:
                target = _joint_of(tape, fact, graph.link_slot[link], target)
                add(tape.joint_pairs, target, load(tape.joint_sum, target) * message)
                add(tape.joint_sum, target, message)
            else:
                _deliver(query, tape.received, target, message, tape.raised, sent)
            tape.targets[sent] = target
            sent += 1
        bundle.last = counts.links = sent
        counts.traffic += weight * np.float32(sent - bundle.first)

    for j in range(layer.joints, counts.joints):
        joint = tape.joints[j]
        tape.joint_table[joint.cell].key = -1
        combined = load(tape.joint_sum, j) + load(tape.joint_pairs, j)
        arrival = load(relation, joint.slot * c.RELATION_ROWS + c.ARRIVAL)
        message = combined * arrival * arrival
        _deliver(query, tape.received, joint.row, message, tape.joint_raised, j)


@inline
def _deliver(
    query: Query, received: np.ndarray, row: int, message: Any, raised: np.ndarray, at: int
) -> None:
    if query.logical:
        store(raised, at, message - load(received, row))
        store(received, row, maximum(message, load(received, row)))
    else:
        add(received, row, message)


@inline
def _joint_of(tape: Tape, fact: int, slot: int, row: int) -> int:
    key = np.int64(fact) * MAX_ARITY + slot % MAX_ARITY  # one relation's slots are consecutive
    cell = probe(tape.joint_table, key)
    entry = tape.joint_table[cell]
    if entry.key < 0:
        j = tape.counts[0].joints
        tape.counts[0].joints = j + 1
        entry.key, entry.at = key, j
        joint = tape.joints[j]
        joint.row, joint.slot, joint.cell = row, slot, cell
        store(tape.joint_sum, j, zero(tape.joint_sum))
        store(tape.joint_pairs, j, zero(tape.joint_sum))
    return entry.at


@inline
def prior_hidden(context: np.ndarray, profile: Any) -> Any:
    return relu(profile * load(context, c.PRIOR_SCALE) + load(context, c.PRIOR_BIAS))


@inline
def _read_out(mix: np.ndarray, context: np.ndarray, query: Query, tape: Tape) -> None:
    """Every row's logit is its prior, plus a term for the paths that reached it."""
    counts = tape.counts[0]
    first = counts.senders
    for i in range(counts.rows):
        hidden = prior_hidden(context, load(tape.profile, i))
        tape.rows[i].logit = total(hidden * load(context, c.PRIOR_READOUT))
    for i in range(counts.reached):
        tape.senders[first + i].row = i
    counts.senders += counts.reached
    _update(mix, context, tape, first)
    for i in range(counts.reached):
        term = total(load(tape.hidden, first + i) * load(context, c.READOUT))
        tape.rows[i].logit += presence(tape.rows[i].mass) * term * damping(query, term)


@inline
def _share(graph: Graph, relation: np.ndarray, query: Query, first: int, tape: Tape) -> None:
    """The far ends of the shared group are one row, which adds the same to each one's logit."""
    counts = tape.counts[0]
    counts.shared, counts.bonus = -1, ZERO
    for at in range(first, counts.bundles):
        bundle = tape.bundles[at]
        if bundle.weight <= ZERO:
            continue
        group = counts.shared = bundle.group
        low, stop = graph.group_links[group], graph.group_links[group + 1]
        message = message_of(relation, bundle, tape)
        arrival = load(relation, graph.link_slot[low] * c.RELATION_ROWS + c.ARRIVAL)
        counts.bonus = c.SHARED_GAIN * bundle.weight * total(message * arrival * arrival)
        hiding = occurrences(query.lost, group) > 0
        few = stop - low < _SEARCH_COST * counts.rows
        for i in range(counts.rows):
            row = tape.rows[i]
            link = -1 if few else locate_one(graph.link_entity, low, stop, row.entity)
            row.shares = link >= 0 and followed(query, graph.link_fact[link], hiding)
        for link in range(low, stop if few else low):
            entry = tape.row_table[probe(tape.row_table, graph.link_entity[link])]
            if entry.key >= 0:
                tape.rows[entry.at].shares = followed(query, graph.link_fact[link], hiding)
        for i in range(counts.rows):
            tape.rows[i].logit += counts.bonus if tape.rows[i].shares else ZERO
