"""Collecting the entities on short paths between the arguments of a claim."""

from typing import NamedTuple

import numpy as np

from ...compiling import inline, kernel
from ...store import Lists
from ...store._bisection import locate_one
from .._scalars import hash_chance, occurrences

# These bound a search's work beside hubs. Lower values miss more paths.
FAN_OUT = 64  # neighbours tried per entity
PROBES = FAN_OUT**2  # steps tried per pair of arguments and length of path


class Search(NamedTuple):
    """What the searches of all claims share."""

    neighbours: Lists
    seed: int
    stack: np.ndarray  # scratch, [3, longest + 1]


@kernel
def collect_paths(search: Search, members: np.ndarray, sizes: np.ndarray, longest: int) -> None:
    """Extend each row of `members`, which starts with a claim's `sizes[i]` distinct arguments.

    Shorter paths come first, and a path is added whole or not at all. No path passes through an
    argument, so the claim's own links, if it is a fact, play no part.
    """
    neighbours = search.neighbours
    for i in range(len(members)):
        arguments = members[i, : sizes[i]]
        for length in range(2, longest + 1):
            for a in range(len(arguments)):
                for b in range(a):
                    near, far = arguments[a], arguments[b]
                    if _degree(neighbours, arguments, near) > _degree(neighbours, arguments, far):
                        near, far = far, near
                    search.stack[0, 0] = near
                    sizes[i] = _search(search, arguments, far, length, members[i], sizes[i])


@inline
def _degree(neighbours: Lists, arguments: np.ndarray, entity: int) -> int:
    """The number of the entity's neighbours, apart from the arguments."""
    start, stop = neighbours.start[entity], neighbours.stop[entity]
    count = stop - start
    for argument in arguments:
        count -= locate_one(neighbours.values, start, stop, argument) >= 0
    return count


@inline
def _neighbour(neighbours: Lists, arguments: np.ndarray, entity: int, rank: int) -> int:
    """The entity's neighbour of this rank, not counting the arguments."""
    start, stop = neighbours.start[entity], neighbours.stop[entity]
    at, before = start + rank, -1
    while at != before:
        before, at = at, start + rank
        for argument in arguments:
            if argument <= neighbours.values[before]:
                at += locate_one(neighbours.values, start, stop, argument) >= 0
    return neighbours.values[at]


@inline
def _search(
    search: Search, arguments: np.ndarray, goal: int, length: int, members: np.ndarray, size: int
) -> int:
    """Depth-first search from `stack[0, 0]`. The last link of a path is found by bisection."""
    neighbours, seed, stack = search
    path, tried, choices = stack[0], stack[1], stack[2]
    depth, probes = 0, 0
    tried[0], choices[0] = 0, _degree(neighbours, arguments, path[0])
    while depth >= 0 and probes < PROBES and size < len(members):
        if tried[depth] >= min(choices[depth], FAN_OUT):
            depth -= 1
            continue
        rank = (hash_chance(path[depth], seed) + tried[depth]) % choices[depth]
        step = _neighbour(neighbours, arguments, path[depth], rank)
        tried[depth] += 1
        probes += 1
        if occurrences(path[: depth + 1], step):
            continue
        path[depth + 1] = step
        if depth + 2 < length:
            depth += 1
            tried[depth], choices[depth] = 0, _degree(neighbours, arguments, step)
        elif (
            locate_one(neighbours.values, neighbours.start[goal], neighbours.stop[goal], step) >= 0
        ):
            grown = size
            for entity in path[1:length]:
                if not occurrences(members[:size], entity):
                    if grown < len(members):
                        members[grown] = entity
                    grown += 1
            size = grown if grown <= len(members) else size
    return size
