"""Information sufficiency: how many of a tuple's walks a subgraph keeps (SpaLoc, equation 1).

A walk steps from an entity to another that shares a fact with it, once for each such link. A
walk *of* a tuple has at most `tau` steps. For one entity, it starts there. For several, it starts
at one, passes the others and ends at the last, and counts once for each way it does so.
"""

from itertools import pairwise, permutations

import numpy as np

from ..stopping import check_time
from ..store import ABSENT, Facts, Neighbours, expand_ranges
from .choices import Calibration

SMOOTHING = 0.9  # the label of a true tuple under plain label smoothing, the baseline for "is"
_BLOCK = 1 << 20  # links followed at a time, which bounds memory and the gap between time checks


def count_walks(facts: Facts, arguments: np.ndarray, tau: int) -> np.ndarray:
    """The number of walks of each padded row of entities. An entity that repeats counts once."""
    members = np.sort(arguments, axis=1)
    members[:, 1:][members[:, 1:] == members[:, :-1]] = ABSENT
    members, counts = np.sort(members, axis=1), np.zeros(len(arguments))
    sizes = (members != ABSENT).sum(axis=1)
    for size in np.unique(sizes).tolist():
        rows = members[sizes == size, -size:]
        count = _walks_from if size == 1 else _walks_through
        counts[sizes == size] = count(facts.neighbours, rows, tau)
    return counts


def information_sufficiency(kept: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The ratio of `count_walks` in a subgraph to that in the whole graph, with 0 / 0 = 1.

    Its mean over a subgraph's true tuples is the paper's mean information sufficiency.
    """
    return np.divide(kept, whole, out=np.ones(len(whole)), where=whole > 0)


def calibrated_labels(
    sufficiency: np.ndarray, calibration: Calibration, power: float = 1
) -> np.ndarray:
    """The training labels of true tuples with this information sufficiency."""
    if calibration == "is":
        return sufficiency**power
    return np.full(len(sufficiency), SMOOTHING if calibration == "smooth" else 1.0)


def _walks_from(neighbours: Neighbours, rows: np.ndarray, tau: int) -> np.ndarray:
    """Follows only the entities within `tau` steps, each once per step."""
    if tau == 0:
        return np.zeros(len(rows))
    check_time()
    distinct, back = np.unique(rows.ravel(), return_inverse=True)
    owner, at = expand_ranges(neighbours.lists.start[distinct], neighbours.lists.stop[distinct])
    onward = 1 + _walks_from(neighbours, neighbours.lists.values[at], tau - 1)
    return np.bincount(owner, neighbours.links[at] * onward, len(distinct))[back]


def _walks_through(neighbours: Neighbours, rows: np.ndarray, tau: int) -> np.ndarray:
    size, total = rows.shape[1], np.zeros(len(rows))
    spare = tau - size + 2  # the steps left for one leg when all others take a single step
    if spare < 1:
        return total
    legs = {
        (a, b): _walks_between(neighbours, rows[:, a], rows[:, b], spare)
        for a in range(size)
        for b in range(a)
    }
    for order in permutations(range(size)):
        if order[0] > order[-1]:  # a walk and its reverse are one
            continue
        ways = np.eye(1, spare).repeat(len(rows), axis=0)  # by the number of spare steps used
        for leg in pairwise(order):
            counts = legs[max(leg), min(leg)]
            convolved = [(ways[:, : k + 1] * counts[:, k::-1]).sum(1) for k in range(spare)]
            ways = np.column_stack(convolved)
        total += ways.sum(axis=1)
    return total


def _walks_between(
    neighbours: Neighbours, near: np.ndarray, far: np.ndarray, steps: int
) -> np.ndarray:
    """Column k counts the walks of k + 1 steps, taken from the end with fewer neighbours."""
    if steps == 1:
        return neighbours.count(near, far)[:, None].astype(np.float64)
    swap = neighbours.degree[near] > neighbours.degree[far]
    keys = np.where(swap, far, near).astype(np.int64) << 32 | np.where(swap, near, far)
    keys, back = np.unique(keys, return_inverse=True)
    near, far = np.divmod(keys, 1 << 32)
    counts = np.empty((len(keys), steps))
    counts[:, 0] = neighbours.count(near, far)
    blocks = np.cumsum(neighbours.degree[near]) // _BLOCK
    for block in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(blocks)) + 1):
        check_time()
        lists = neighbours.lists.take(near[block])
        owner, at = expand_ranges(lists.start, lists.stop)
        onward = _walks_between(neighbours, lists.values[at], far[block][owner], steps - 1)
        for k, walks in enumerate(onward.T, 1):
            counts[block, k] = np.bincount(owner, neighbours.links[at] * walks, len(block))
    return counts[back]
