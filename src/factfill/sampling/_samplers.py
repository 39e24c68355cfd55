"""Choosing the entities of subgraphs (SpaLoc, section 2.4 and appendix B).

Each sampler returns `Lists` of distinct entities, one list per subgraph. None does more work
beside a hub than beside an entity with `size` neighbours.
"""

import random

import numpy as np

from ..kernels.spaloc import Search, collect_paths
from ..store import ABSENT, Claims, Facts, Lists
from .choices import Sampler

# A walk may be trapped in a small component, so it starts afresh after this many times `size`
# steps without a new entity.
_WALK_PATIENCE = 4

Members = dict[int, None]  # an ordered set


def sample_entities(
    facts: Facts, sampler: Sampler, count: int, size: int, rng: np.random.Generator
) -> Lists:
    """`count` sets of `size` entities, by neighbour expansion, a random walk or at random."""
    size, draw = min(size, len(facts.entities)), random.Random(int(rng.integers(1 << 62)))
    grow = {"neighbour": _expand, "walk": _walk, "node": _add_one}[sampler]
    chosen: list[int] = []
    for _ in range(count):
        members: Members = {}
        while len(members) < size:
            grow(facts.neighbours.lists, draw.randrange(len(facts.entities)), members, size, draw)
        chosen += members
    start = np.arange(count) * size
    return Lists(start, start + size, np.array(chosen, np.int32))


def _add_one(lists: Lists, seed: int, members: Members, size: int, draw: random.Random) -> None:
    members[seed] = None


def _expand(lists: Lists, seed: int, members: Members, size: int, draw: random.Random) -> None:
    """Follow a random link out of the set, until it is full or no link leaves it."""
    frontier = [seed]
    while frontier and len(members) < size:
        pick = draw.randrange(len(frontier))
        frontier[pick], frontier[-1] = frontier[-1], frontier[pick]
        if (entity := frontier.pop()) not in members:
            members[entity] = None
            near = lists.values[lists.start[entity] : lists.stop[entity]]
            if len(near) > size:
                near = near[draw.sample(range(len(near)), size)]
            frontier += near.tolist()


def _walk(lists: Lists, seed: int, members: Members, size: int, draw: random.Random) -> None:
    at, idle = seed, 0
    while len(members) < size and idle < _WALK_PATIENCE * size:
        idle = idle + 1 if at in members else 0
        members[at] = None
        if lists.start[at] == lists.stop[at]:
            return
        at = int(lists.values[draw.randrange(lists.start[at], lists.stop[at])])


def sample_paths(facts: Facts, claims: Claims, size: int, tau: int, seed: int = 0) -> Lists:
    """Per claim, its arguments and then the entities on paths of up to `tau` facts between them.

    The result is the same whether or not the claim is itself among the facts.
    """
    arguments = claims.arguments
    repeated = np.tril(arguments[:, :, None] == arguments[:, None, :], -1).any(axis=2)
    new = (arguments != ABSENT) & ~repeated
    members = np.zeros((len(arguments), max(size, arguments.shape[1])), np.int32)
    members[new.nonzero()[0], (new.cumsum(axis=1) - 1)[new]] = arguments[new]
    sizes = new.sum(axis=1)
    search = Search(facts.neighbours.lists, seed, np.empty((3, tau + 1), np.int64))
    collect_paths(search, members, sizes, tau)
    start = np.arange(len(members)) * members.shape[1]
    return Lists(start, start + sizes, members.ravel())
