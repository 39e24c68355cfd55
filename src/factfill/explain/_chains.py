"""Chains of facts between a claim's arguments: those that a network used, or all short ones."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

import numpy as np

from ..kernels.anchored import Trace
from ..stopping import StepBudget, TooCostly
from ..store import Facts

Chain = tuple[int, ...]
"""The ids of facts, in order along a path."""

# Round limits on work. Lower ones miss chains, and higher ones make a claim beside a hub slow.
_MOST_STEPS = 200  # partial chains that `used_chains` takes from its queue
_BRANCHES = 6  # messages that it follows back from one entity
_MOST_USED = 6  # chains that it gives: one more than an explanation shows
_MOST_SHORT = 100  # chains, and proofs, that `short_proofs` gives
_MOST_LINKS = 2000  # links that it follows from one entity
_MOST_WALKED = 200_000  # links in one search; beside a hub, nearly all lead to dead ends
_MOST_FRONTIER = 40_000  # entities at one distance from the goal
_INHIBITION = 0.25  # a message can matter by ruling others out, but should lose to one in favour


def used_chains(
    trace: Trace, anchors: Collection[int], answer: int
) -> Iterator[tuple[Chain, float]]:
    """The chains that raise one query's answer the most, each with its part of the logit.

    The search is best-first, from the answer back to an anchor. At each entity, a chain's part is
    divided among the messages that arrived in earlier layers, in proportion to their effects.
    """
    # Each entry: minus its part of the logit, its facts, its entities, and the last layer used.
    queue: list[tuple[float, Chain, tuple[int, ...], int]] = [(-np.inf, (), (answer,), 1 << 30)]
    found = 0
    for _ in range(_MOST_STEPS):
        if not queue or found == _MOST_USED:
            return
        priority, chain, entities, before = heapq.heappop(queue)
        if chain and entities[-1] in anchors:
            found += 1
            yield chain[::-1], -priority
            continue
        at = np.flatnonzero((trace.target == entities[-1]) & (trace.layer < before))
        effects, latest = defaultdict[tuple[int, int], float](float), {}
        messages = zip(*(column[at].tolist() for column in trace[1:]), strict=True)
        for layer, source, _, fact, effect in messages:
            if fact not in chain and (source not in entities or source in anchors):
                effects[source, fact] += max(effect, -_INHIBITION * effect) if chain else effect
                latest[source, fact] = layer
        total = sum(max(0, effect) for effect in effects.values())
        for source, fact in heapq.nlargest(_BRANCHES, effects, key=effects.__getitem__):
            if (effect := effects[source, fact]) > 0:
                longer = (*chain, fact), (*entities, source), latest[source, fact]
                heapq.heappush(queue, (priority * effect / total if chain else -effect, *longer))


def short_proofs(
    facts: Facts, arguments: Sequence[int], length: int, hidden: int = -1
) -> list[tuple[Chain, ...]]:
    """Ways to join each argument to an earlier one by a chain of at most `length` facts.

    For a single entity, they are the chains that start from it. None uses the fact `hidden`.
    """
    entities = list(dict.fromkeys(arguments))
    if len(entities) == 1:
        return [(chain,) for chain in _short_chains(facts, entities, None, length, hidden)]
    choices = [
        sorted(_short_chains(facts, entities[:i], entities[i], length, hidden), key=len)
        for i in range(1, len(entities))
    ]
    return list(islice(product(*choices), _MOST_SHORT))


def _short_chains(
    facts: Facts, starts: list[int], goal: int | None, length: int, hidden: int
) -> list[Chain]:
    """Paths that repeat no entity, and end at `goal` or, without one, anywhere."""
    distance = {} if goal is None else _distances(facts, goal, length - 1)
    budget, found = StepBudget(_MOST_WALKED), list[Chain]()

    def extend(entities: tuple[int, ...], chain: Chain) -> Iterator[Chain]:
        if chain and goal in (None, entities[-1]):
            yield chain
        if (left := length - len(chain)) and entities[-1] != goal:
            for fact, other in _links(facts, entities[-1]):
                budget.spend(1)
                near = goal is None or distance.get(other, left) < left
                if near and other not in entities and fact != hidden and fact not in chain:
                    yield from extend((*entities, other), (*chain, fact))

    with suppress(TooCostly):  # the chains that came before the budget ran out are kept
        found += islice((chain for start in starts for chain in extend((start,), ())), _MOST_SHORT)
    return found


def _links(facts: Facts, entity: int) -> Iterator[tuple[int, int]]:
    graph = facts.graph
    start, stop = graph.group_links[graph.entity_groups[entity : entity + 2]].tolist()
    span = slice(start, min(stop, start + _MOST_LINKS))
    return zip(graph.link_fact[span].tolist(), graph.link_entity[span].tolist(), strict=True)


def _distances(facts: Facts, goal: int, most: int) -> dict[int, int]:
    distance, frontier = {goal: 0}, [goal]
    for step in range(1, most + 1):
        links = islice((link for near in frontier for link in _links(facts, near)), _MOST_WALKED)
        new = (other for _, other in links if other not in distance)
        frontier = list(dict.fromkeys(islice(new, _MOST_FRONTIER)))
        distance.update(dict.fromkeys(frontier, step))
    return distance
