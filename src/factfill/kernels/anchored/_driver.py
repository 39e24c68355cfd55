"""The compiled entry point: forward, loss and backward for a run of queries."""

import math

import numpy as np

from ...compiling import inline, kernel
from ...store import Graph
from ...store._bisection import locate_one
from .._scalars import CHANCES, ONE, ZERO
from ._backward import backward
from ._forward import forward, row_of
from ._profiles import flush_memos
from ._tape import Tape
from ._view import Query
from .contract import Batch, Budget, Contrast, Scored, Tables

SCORE, PULL_BACK, LOSS, TRACE = 0, 1, 2, 3


@inline
def _cross_entropy(batch: Batch, contrast: Contrast, b: int, tape: Tape) -> np.float32:
    """The softmax loss of query `b`. Leaves its gradient in the rows' `d_logit`."""
    counts, excluded = tape.counts[0], contrast.excluded
    for i in range(counts.rows):
        tape.rows[i].log_weight = ZERO
    for at in range(batch.candidates.start[b], batch.candidates.stop[b]):
        i = row_of(tape, batch.candidates.values[at])
        if i >= counts.reached:
            tape.rows[i].log_weight = contrast.log_weight[at]
    for i in range(counts.rows):
        if (
            locate_one(excluded.values, excluded.start[b], excluded.stop[b], tape.rows[i].entity)
            >= 0
        ):
            tape.rows[i].log_weight = -np.inf
    answer = tape.rows[row_of(tape, batch.answer[b])]
    answer.log_weight = ZERO

    highest, normaliser = answer.logit, ZERO
    for i in range(counts.rows):
        highest = max(highest, tape.rows[i].logit + tape.rows[i].log_weight)
    for i in range(counts.rows):
        row = tape.rows[i]
        gap = row.logit + row.log_weight - highest
        row.d_logit = math.exp(gap) if gap > -25 else ZERO  # avoids slow subnormal numbers
        normaliser += row.d_logit
    for i in range(counts.rows):
        tape.rows[i].d_logit /= normaliser
    answer.d_logit -= ONE
    return math.log(normaliser) + highest - answer.logit


@inline
def _query(
    graph: Graph, batch: Batch, b: int, hidden: np.ndarray, budget: Budget, mode: int, tape: Tape
) -> Query:
    lost = 0
    for fact in hidden:
        for incidence in range(graph.fact_incidences[fact], graph.fact_incidences[fact + 1]):
            tape.lost[lost] = graph.incidence_group[incidence]
            lost += 1
    return Query(
        b,
        batch.anchors[b],
        batch.slot[b],
        batch.seed[b],
        int(batch.fact_dropout[b] * CHANCES),
        int(batch.profile_dropout[b] * CHANCES),
        hidden,
        tape.lost[:lost],
        budget.logical,
        np.float32(budget.floor),
        np.float32(budget.openness),
        mode == TRACE,
    )


@inline
def _same_dropout(batch: Batch, a: int, b: int) -> bool:
    return batch.seed[a] == batch.seed[b] and batch.profile_dropout[a] == batch.profile_dropout[b]


@inline
def _write(scored: Scored, b: int, place: int, tape: Tape) -> bool:
    """Copy query `b`'s results to this place in `scored`, if there is room."""
    counts, at = tape.counts[0], scored.pointers[place]
    if at + counts.rows > len(scored.entity):
        return False
    scored.pointers[place + 1] = at + counts.rows
    scored.traffic[b], scored.complete[b] = counts.traffic, counts.cuts == 0
    scored.shared[b], scored.bonus[b] = counts.shared, counts.bonus
    for i in range(counts.rows):
        scored.entity[at + i], scored.logit[at + i] = tape.rows[i].entity, tape.rows[i].logit
    return True


@kernel
def run(
    mode: int,
    first: int,
    last: int,
    graph: Graph,
    tables: Tables,
    unmix: np.ndarray,
    batch: Batch,
    contrast: Contrast,
    budget: Budget,
    tape: Tape,
    scored: Scored,
    d: Tables,
) -> int:
    """Work from query `first` until `last`, or until `scored` is full. Returns where it stopped.

    SCORE writes logits to `scored`. PULL_BACK reads their gradients from there, and adds
    the tables' to `d`. LOSS writes one loss per query, and adds the gradient of their sum. TRACE
    leaves the last query's messages on the tape, with their effects on its answer.
    """
    for b in range(first, last):
        hidden = batch.hidden.values[batch.hidden.start[b] : batch.hidden.stop[b]]
        query = _query(graph, batch, b, hidden, budget, mode, tape)
        forward(graph, tables, batch, query, budget, tape)
        full = mode == SCORE and not _write(scored, b, b - first, tape)
        if mode == LOSS:
            scored.logit[b] = _cross_entropy(batch, contrast, b, tape)
        elif mode == PULL_BACK:
            for i in range(tape.counts[0].rows):
                tape.rows[i].d_logit = scored.logit[scored.pointers[b] + i]
        elif mode == TRACE:
            for i in range(tape.counts[0].rows):
                tape.rows[i].d_logit = tape.rows[i].entity == batch.answer[b]
        if mode != SCORE:
            tape.counts[0].d_traffic = scored.traffic[b] if mode == PULL_BACK else ZERO
            backward(graph, tables, unmix, query, tape, d)
        if full or b + 1 == last or not _same_dropout(batch, b, b + 1):
            hiding_nothing = _query(graph, batch, b, hidden[:0], budget, mode, tape)
            flush_memos(graph, d.profile, mode != SCORE, hiding_nothing, tape)
        if full:
            return b
    return last
