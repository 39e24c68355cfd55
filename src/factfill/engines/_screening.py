"""Choosing which of many queries are worth asking, when most of them lack nothing."""

from collections.abc import Callable, Iterator

import numpy as np

from ..inference import Scorer, rank_in_batches
from ..store import EncodedQueries

_FIRST = 0.08  # of the queries: the most promising ones, which are always asked
_STRIDE = 24  # one in so many of the others is asked too, in case the rough order is wrong
_COVERED, _BEYOND = 0.997, 2
"""Asking goes twice as far down the order as it takes to find nearly all of the facts so far."""


def by_promise(rough: Scorer, queries: EncodedQueries) -> np.ndarray:
    """The indexes of the queries. First are those whose best answer is likeliest."""
    promise = np.empty(len(queries.slot))
    for batch, logits in rank_in_batches(rough.constrained, queries):
        best = logits.log_normaliser(2) / 2  # a soft maximum, which costs no search
        promise[batch] = best - rough.least_logit(queries.take(batch), logits, 0.0)
    return np.argsort(-promise, kind="stable")


def while_fruitful[Found](
    order: np.ndarray, ask: Callable[[np.ndarray], tuple[np.ndarray, Found]]
) -> Iterator[Found]:
    """Ask queries down the order until facts stop turning up, and yield what was found.

    `ask` takes indexes of queries. For each fact that it finds, it returns a position in those.
    """
    place, found_at = np.arange(len(order)), np.empty(0, int)
    depth, asked = _FIRST * len(order), np.zeros(len(order), bool)
    while len(todo := np.flatnonzero(~asked & ((place < depth) | (place % _STRIDE == 0)))):
        position, found = ask(order[todo])
        yield found
        asked[todo], found_at = True, np.append(found_at, todo[position])
        if len(found_at):
            stands_for = np.where(found_at < depth, 1, _STRIDE)
            last = np.quantile(found_at, _COVERED, weights=stands_for, method="inverted_cdf")
            depth = max(depth, _BEYOND * float(last))
