"""The gradient of `_forward.py`, from the tape that it left."""

from typing import Any, NamedTuple

import numpy as np

from ...compiling import inline
from ...store import Graph
from .._scalars import FADE, ONE, ZERO
from . import contract as c
from ._forward import message_of, prior_hidden, row_of
from ._profiles import embed_backward
from ._simd import add, load, store, total, where_positive, zero
from ._steps import add_outer, multiply, presence, presence_slope, squash_backward
from ._tape import Tape
from ._view import Query, add_to_relation, damping, relation_row
from .contract import Tables


class Weights(NamedTuple):
    """One layer's part of a table, and of that table's gradient."""

    value: np.ndarray
    d: np.ndarray


@inline
def backward(
    graph: Graph, tables: Tables, unmix: np.ndarray, query: Query, tape: Tape, d: Tables
) -> None:
    """Add the query's gradient to `d`, given `d_traffic` and each row's `d_logit` on the tape.

    `unmix` is `mix` transposed.
    """
    b, depth = query.number, len(tables.relation)
    end = np.int64(tape.counts[0].senders)
    for index in range(depth, -1, -1):
        layer = tape.layers[index]
        context = Weights(tables.context[b, index], d.context[b, index])
        if index == depth:
            _read_out(context, query, layer.senders, tape)
        else:
            after = tape.layers[index + 1]
            relation = Weights(tables.relation[index], d.relation[index])
            _send(graph, relation, query, index, tape)
            _share(graph, relation, layer.shared, after.bundles, tape)
            _unfade(tape.bundles, layer.bundles, layer.shared, layer.bundle_cut)
            _unfade(tape.bundles, layer.shared, after.bundles, layer.shared_cut)
            _gate_bundles(relation, context, layer, after, tape)
            _gate_senders(context, layer, after, tape)
        _update(Weights(unmix[index], d.mix[index]), context, layer.senders, end, tape)
        end = np.int64(layer.senders)

    for position, anchor in enumerate(query.anchors):
        if anchor >= 0:
            store(d.start[b], position, load(tape.d_received, row_of(tape, anchor)))
    embed_backward(graph, d.profile, query, tape)


@inline
def _read_out(context: Weights, query: Query, first: int, tape: Tape) -> None:
    for i in range(tape.counts[0].rows):
        profile, d_logit = load(tape.profile, i), tape.rows[i].d_logit
        hidden = prior_hidden(context.value, profile)
        d_inner = where_positive(hidden, load(context.value, c.PRIOR_READOUT) * d_logit)
        add(context.d, c.PRIOR_READOUT, hidden * d_logit)
        add(context.d, c.PRIOR_BIAS, d_inner)
        add(context.d, c.PRIOR_SCALE, d_inner * profile)
        store(tape.d_profile, i, d_inner * load(context.value, c.PRIOR_SCALE))
    for i in range(tape.counts[0].reached):
        row, hidden = tape.rows[i], load(tape.hidden, first + i)
        term = total(hidden * load(context.value, c.READOUT))
        damped = damping(query, term)
        d_term = row.d_logit * presence(row.mass) * damped * damped
        row.d_mass = row.d_logit * presence_slope(row.mass) * term * damped
        add(context.d, c.READOUT, hidden * d_term)
        store(tape.d_hidden, first + i, load(context.value, c.READOUT) * d_term)
        store(tape.d_received, i, zero(context.value))


@inline
def _update(unmix: Weights, context: Weights, first: int, last: int, tape: Tape) -> None:
    """`unmix.value` is `mix` transposed, and `unmix.d` the gradient of `mix` itself."""
    for s in range(first, last):
        i = tape.senders[s].row
        d_inner = where_positive(load(tape.hidden, s), load(tape.d_hidden, s))
        add(context.d, c.BIAS, d_inner)
        add(context.d, c.PROFILE_SCALE, d_inner * load(tape.profile, i))
        add(context.d, c.STATE_SCALE, d_inner * load(tape.mixed, s))
        add(tape.d_profile, i, d_inner * load(context.value, c.PROFILE_SCALE))
        store(tape.mixed, s, d_inner * load(context.value, c.STATE_SCALE))  # now its own gradient
    add_outer(tape.state, tape.mixed, unmix.d, np.int64(first), last)
    multiply(tape.mixed, unmix.value, tape.d_hidden, np.int64(first), last)  # now that of the state
    for s in range(first, last):
        d_received = squash_backward(load(tape.state, s), load(tape.d_hidden, s))
        add(tape.d_received, tape.senders[s].row, d_received)


@inline
def _send(graph: Graph, relation: Weights, query: Query, index: int, tape: Tape) -> None:
    d_traffic = tape.counts[0].d_traffic
    layer, after = tape.layers[index], tape.layers[index + 1]
    for s in range(layer.senders, after.senders):
        store(tape.d_hidden, s, zero(relation.value))
        tape.senders[s].d_weight = d_traffic
    for j in range(after.joints - 1, layer.joints - 1, -1):
        at = tape.joints[j].slot * c.RELATION_ROWS + c.ARRIVAL
        arrival = load(relation.value, at)
        d_received = _collect(query, tape.d_received, tape.joints[j].row, tape.joint_raised, j)
        combined = load(tape.joint_sum, j) + load(tape.joint_pairs, j)
        add(relation.d, at, d_received * combined * arrival * 2)
        store(tape.joint_pairs, j, d_received * arrival * arrival)  # now the gradient of combined

    for at in range(layer.shared - 1, layer.bundles - 1, -1):
        bundle = tape.bundles[at]
        message = message_of(relation.value, bundle, tape)
        d_sent, d_mass = zero(relation.value), d_traffic * np.float32(bundle.last - bundle.first)
        wide = graph.slot_arity[bundle.slot] > 2
        for link in range(bundle.last - 1, bundle.first - 1, -1):
            target = tape.targets[link]
            if wide:
                others = load(tape.joint_sum, target) - message * bundle.weight
                d_link = load(tape.joint_pairs, target) * (others + 1)
                target = tape.joints[target].row
            else:
                d_link = _collect(query, tape.d_received, target, tape.raised, link)
            d_gate = tape.rows[target].d_mass
            if query.logical:
                d_gate = d_gate if tape.raised_mass[link] > ZERO else ZERO
                tape.rows[target].d_mass -= d_gate
            if query.tracing:
                tape.traced[link].effect = bundle.weight * (total(d_link * message) + d_gate)
            d_sent += d_link
            d_mass += d_gate
        bundle.d_weight = d_mass + total(d_sent * message)
        _message(relation, bundle, message, d_sent, tape)


@inline
def _message(relation: Weights, bundle: Any, message: Any, d_sent: Any, tape: Tape) -> None:
    d_inner = where_positive(message, d_sent * bundle.weight)
    hidden = load(tape.hidden, bundle.sender)
    add_to_relation(relation.d, bundle, c.SHIFT, d_inner)
    add_to_relation(relation.d, bundle, c.SCALE, d_inner * hidden)
    add(tape.d_hidden, bundle.sender, d_inner * relation_row(relation.value, bundle, c.SCALE))


@inline
def _share(graph: Graph, relation: Weights, first: int, last: int, tape: Tape) -> None:
    for at in range(first, last):
        bundle = tape.bundles[at]
        bundle.d_weight = d_bonus = ZERO
        if bundle.weight <= ZERO:
            continue
        for i in range(tape.counts[0].rows):
            d_bonus += c.SHARED_GAIN * tape.rows[i].d_logit if tape.rows[i].shares else ZERO
        message = message_of(relation.value, bundle, tape)
        far = graph.link_slot[graph.group_links[bundle.group]] * c.RELATION_ROWS + c.ARRIVAL
        arrival = load(relation.value, far)
        d_sent = arrival * arrival * d_bonus
        bundle.d_weight = total(d_sent * message)
        add(relation.d, far, message * arrival * (2 * d_bonus * bundle.weight))
        _message(relation, bundle, message, d_sent, tape)


@inline
def _collect(query: Query, d_received: np.ndarray, row: int, raised: np.ndarray, at: int) -> Any:
    """One message's gradient. Under a maximum, it all goes to the last message that raised it."""
    if not query.logical:
        return load(d_received, row)
    taken = where_positive(load(raised, at), load(d_received, row))
    store(d_received, row, load(d_received, row) - taken)
    return taken


@inline
def _unfade(items: np.ndarray, first: int, last: int, cut: np.float32) -> None:
    """Turn each `d_weight` into its gate's gradient. The cut's goes to the item that set it."""
    d_cut, at_cut = ZERO, -1
    for i in range(first, last):
        item = items[i]
        if item.gate == cut:
            at_cut = i
        elif item.weight < item.gate:
            item.d_weight *= FADE
            d_cut -= item.d_weight
    if at_cut >= 0:
        items[at_cut].d_weight = d_cut


@inline
def _gate_bundles(relation: Weights, context: Weights, layer: Any, after: Any, tape: Tape) -> None:
    for at in range(layer.bundles, after.bundles):
        bundle = tape.bundles[at]
        tape.senders[bundle.sender].d_weight += bundle.d_weight * bundle.sigmoid
        d_logit = bundle.d_weight * bundle.gate * (ONE - bundle.sigmoid)
        key_query = load(tape.hidden, bundle.sender) + load(context.value, c.KEY_QUERY)
        key_query += load(context.value, c.KEY_SIZE) * bundle.log_size
        add_to_relation(relation.d, bundle, c.KEY, key_query * d_logit)
        d_key_query = relation_row(relation.value, bundle, c.KEY) * d_logit
        add(tape.d_hidden, bundle.sender, d_key_query)
        add(context.d, c.KEY_QUERY, d_key_query)
        add(context.d, c.KEY_SIZE, d_key_query * bundle.log_size)


@inline
def _gate_senders(context: Weights, layer: Any, after: Any, tape: Tape) -> None:
    _unfade(tape.senders, layer.senders, after.senders, layer.sender_cut)
    for s in range(layer.senders, after.senders):
        sender, state = tape.senders[s], load(tape.state, s)
        i = sender.row
        tape.rows[i].d_mass += sender.d_weight * sender.sigmoid * presence_slope(sender.mass)
        d_logit = sender.d_weight * sender.gate * (ONE - sender.sigmoid)
        add(context.d, c.GATE_STATE, state * d_logit)
        add(context.d, c.GATE_PROFILE, load(tape.profile, i) * d_logit)
        add(tape.d_received, i, squash_backward(state, load(context.value, c.GATE_STATE) * d_logit))
        add(tape.d_profile, i, load(context.value, c.GATE_PROFILE) * d_logit)
