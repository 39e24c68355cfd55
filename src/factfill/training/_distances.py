"""How many facts lie between the arguments of a tuple, which tells how deep a network must be."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..stopping import OutOfTime, check_time
from ..store import ABSENT, Graph, distinct, expand_ranges
from ._examples import Examples
from ._request import FitRequest

MOST_DEPTH = 6  # the deepest network that is chosen by default; each step multiplies the search
SAMPLE_SIZE = 200  # tuples, enough to see what one in thirty needs
MOST_LINKS = 20_000  # links that one step of a search may follow: about a millisecond


def label_distance(request: FitRequest, examples: Examples) -> int:
    """The most facts that lie between an argument of a true tuple and those before it."""
    true = examples.labels.true

    def measure() -> int:
        rows, most = true.claims(np.arange(0, len(true), len(true) // SAMPLE_SIZE + 1)).arguments, 0
        budget = replace(request.budget, deadline=request.budget.after(0.1))  # training needs most
        with suppress(OutOfTime), budget.enforced():  # the tuples that were seen by then will do
            for i, position in np.argwhere(rows[:, 1:] != ABSENT) + np.array([0, 1]):
                ends = rows[i, :position], rows[i, position : position + 1]
                most = max(most, distance(request.facts.graph, *ends, np.empty(0, int)) or 0)
                check_time()
        return most

    return request.decide("distance", measure)


def distance(graph: Graph, near: np.ndarray, far: np.ndarray, hidden: np.ndarray) -> int | None:
    """By a search from both ends that skips the `hidden` facts. None if it is too far or costly."""
    for steps in range(MOST_DEPTH + 1):
        if np.isin(near, far).any():
            return steps
        near, far = sorted((near, far), key=len)
        start, stop = (graph.group_links[graph.entity_groups[near + end]] for end in (0, 1))
        if (stop - start).sum() > MOST_LINKS:
            break
        _, link = expand_ranges(start, stop)
        seen = link[~np.isin(graph.link_fact[link], hidden)]
        near = distinct(np.append(near, graph.link_entity[seen]))
    return None
