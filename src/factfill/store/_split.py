"""Holding facts out, and dividing a graph into two with no entity in common."""

import math

import numpy as np

from ._facts import Facts
from ._mirrors import Mirrors, mirror_leaders
from ._ranges import expand_ranges, offsets

_ROUNDS = 12  # each tries twice as many facts; with too few, a sparse graph gives less than it can
_CANDIDATES = 20  # for each fact wanted; this many are drawn, to avoid shuffling a whole graph


def hold_out(
    facts: Facts, eligible: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """A mask of up to `count` of the facts with the ids `eligible`, drawn at random.

    Each relation gives its share. Every entity and every relation keeps a fact outside the mask.
    """
    relations, held = len(facts.schema.names), np.zeros(len(facts), bool)
    sizes = np.bincount(facts.relation[eligible], minlength=relations)
    bounds = (offsets(sizes) * count + rng.integers(max(1, len(eligible)))) // max(1, len(eligible))
    wanted = np.minimum(np.diff(bounds), np.bincount(facts.relation, minlength=relations) - 1)
    if len(eligible) > _CANDIDATES * count:
        eligible = rng.choice(eligible, _CANDIDATES * count, replace=False)
    queue, degree = by_relation(facts, eligible, rng), facts.degree.copy()
    queued = facts.relation[queue]
    for attempt in range(_ROUNDS):
        tried = rng.permutation(_first_of_each_relation(queue, queued, wanted << attempt))
        if not len(tried):
            break
        tried = by_relation(facts, tried[_dispensable(facts, tried, degree)], rng)
        taken = _first_of_each_relation(tried, facts.relation[tried], wanted)
        held[taken] = True
        incidences = expand_ranges(facts.pointers[taken], facts.pointers[taken + 1])[1]
        degree -= np.bincount(facts.arguments[incidences], minlength=len(degree))
        wanted -= np.bincount(facts.relation[taken], minlength=relations)
        left = (wanted > 0)[queued] & ~held[queue]
        queue, queued = queue[left], queued[left]
    return held


def hold_out_with_mirrors(
    facts: Facts, eligible: np.ndarray, count: int, mirrors: Mirrors, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """As `hold_out`, but each fact takes its mirrors along, eligible or not.

    Returns the mask, and for each fact the id that represents it and its mirrors.
    """
    leader = mirror_leaders(facts, mirrors, eligible)
    leading = leader == np.arange(len(facts))
    if leading.all():
        return hold_out(facts, eligible, count, rng), leader
    place, chosen = np.cumsum(leading) - 1, eligible[leading[eligible]]
    count = math.ceil(count * len(chosen) / len(eligible))
    held = hold_out(facts.subset(leading), place[chosen], count, rng)[place[leader]]
    emptied = np.bincount(facts.relation, ~held) == 0
    return held & ~np.isin(leader, leader[emptied[facts.relation]]), leader


def by_relation(facts: Facts, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """These ids sorted by relation, and in random order within each."""
    ids = rng.permutation(ids)
    narrow = np.min_scalar_type(len(facts.schema.names))  # which NumPy sorts by radix
    return ids[np.argsort(facts.relation.astype(narrow)[ids], kind="stable")]


def _first_of_each_relation(
    ids: np.ndarray, relation: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """`relation` is that of each id, and ascends."""
    start = relation.searchsorted(np.arange(len(counts) + 1, dtype=relation.dtype))
    return ids[expand_ranges(start[:-1], np.clip(start[:-1] + counts, start[:-1], start[1:]))[1]]


def _dispensable(facts: Facts, ids: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """A mask of those of the facts that can be removed together and leave every entity a fact."""
    owner, incidence = expand_ranges(facts.pointers[ids], facts.pointers[ids + 1])
    entity, kept = facts.arguments[incidence], np.zeros(len(ids), bool)
    kept[owner[degree[entity] == 1]] = True
    bare = np.bincount(entity[~kept[owner]], minlength=len(degree)) == degree
    last = np.zeros(len(degree), np.int64)
    np.maximum.at(last, entity[bare[entity]], owner[bare[entity]])
    kept[last[entity[bare[entity]]]] = True
    return ~kept


def divide(facts: Facts, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the facts of two graphs with no entity in common. The second has about this share.

    It takes whole components, and then a ball around a random entity, so that few facts join the
    two and belong to neither.
    """
    from scipy import sparse  # slow to import
    from scipy.sparse import csgraph

    count, starts = len(facts.entities), facts.pointers[:-1]
    first = np.repeat(facts.arguments[starts], np.diff(facts.pointers))
    links = sparse.csr_array((np.ones(len(first), bool), (first, facts.arguments)), [count + 1] * 2)
    components, component = csgraph.connected_components(links, directed=False)
    shuffled = rng.permutation(count)
    roots = shuffled[np.unique(component[shuffled], return_index=True)[1]]
    # An extra node leads to one root in each component, so that one search covers them all.
    extra = np.full(len(roots), count)
    links += sparse.csr_array((np.ones(len(roots), bool), (extra, roots)), links.shape)
    order = csgraph.breadth_first_order(links, count, directed=False, return_predecessors=False)[1:]
    order = order[np.argsort(rng.permutation(components)[component[order]], kind="stable")]
    place = np.empty(count, np.int64)
    place[order] = np.arange(count)

    earliest = np.minimum.reduceat(place[facts.arguments], starts)
    latest = np.maximum.reduceat(place[facts.arguments], starts)
    inside = offsets(np.bincount(latest, minlength=count))
    outside = len(facts) - offsets(np.bincount(earliest, minlength=count))
    cut = np.argmax(np.minimum(inside / share, outside / (1 - share)))
    return earliest >= cut, latest < cut
