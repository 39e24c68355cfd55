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

_MOST_STEPS = 200
_BRANCHES = 6
_MOST_USED = 6
_MOST_SHORT = 100
_MOST_LINKS = 2000
"""Of each entity, that the search for short chains follows."""
_MOST_WALKED = 200_000
"""Links, in one search. Beside hubs, nearly all ways may be dead ends."""


def used_chains(
    trace: Trace, anchors: Collection[int], answer: int
) -> Iterator[tuple[Chain, float]]:
    """The chains that raise one query's answer the most, each with its part of the logit.

    From the answer back to an anchor, a fact gets the share that its messages have in the effect
    of all that their receiver got in time.
    """
    queue: list[tuple[float, Chain, tuple[int, ...], int]] = [(-np.inf, (), (answer,), 1 << 30)]
    found = 0
    for _ in range(_MOST_STEPS):
        if not queue or found == _MOST_USED:
            return
        lost, chain, entities, before = heapq.heappop(queue)
        if chain and entities[-1] in anchors:
            found += 1
            yield chain[::-1], -lost
            continue
        at = np.flatnonzero((trace.target == entities[-1]) & (trace.layer < before))
        effects, latest = defaultdict[tuple[int, int], float](float), {}
        for layer, source, _, fact, effect in zip(
            *(x[at].tolist() for x in trace[1:]), strict=True
        ):
            if fact not in chain and (source not in entities or source in anchors):
                # Further from the answer, a message may also matter by what it rules out.
                effects[source, fact] += max(effect, -effect / 4) if chain else effect
                latest[source, fact] = layer
        total = sum(max(0, each) for each in effects.values())
        for (source, fact), effect in heapq.nlargest(
            _BRANCHES, effects.items(), key=lambda x: x[1]
        ):
            if effect > 0:
                value = lost * effect / total if chain else -effect
                heapq.heappush(
                    queue, (value, (*chain, fact), (*entities, source), latest[source, fact])
                )


def short_proofs(
    facts: Facts, arguments: Sequence[int], length: int, hidden: int = -1
) -> list[tuple[Chain, ...]]:
    """Ways to join each argument to an earlier one by a chain of at most `length` facts.

    For a single entity, they are the chains that start from it.
    """
    entities = list(dict.fromkeys(arguments))
    if len(entities) == 1:
        return [(chain,) for chain in _short_chains(facts, entities, None, length, hidden)]
    choices = []
    for i in range(1, len(entities)):
        distance = _distances(facts, entities[i], length - 1)
        choices.append(
            sorted(_short_chains(facts, entities[:i], distance, length, hidden), key=len)
        )
    return list(islice(product(*choices), _MOST_SHORT))


def _short_chains(
    facts: Facts, starts: list[int], distance: dict[int, int] | None, length: int, hidden: int
) -> list[Chain]:
    effort, found = StepBudget(_MOST_WALKED), list[Chain]()
    walks = (w for e in starts for w in _walks(facts, (e,), (), distance, length, hidden, effort))
    with suppress(TooCostly):
        found += islice(walks, _MOST_SHORT)  # keeps those that came before the effort ran out
    return found


def _links(facts: Facts, entity: int) -> Iterator[tuple[int, int]]:
    graph = facts.graph
    start, stop = graph.group_links[graph.entity_groups[entity : entity + 2]].tolist()
    span = slice(start, min(stop, start + _MOST_LINKS))
    return zip(graph.link_fact[span].tolist(), graph.link_entity[span].tolist(), strict=True)


def _distances(facts: Facts, goal: int, most: int) -> dict[int, int]:
    distance, frontier = {goal: 0}, [goal]
    for step in range(1, most + 1):
        links = islice((x for entity in frontier for x in _links(facts, entity)), _MOST_WALKED)
        new = (other for _, other in links if other not in distance)
        frontier = list(dict.fromkeys(islice(new, 20 * _MOST_LINKS)))
        distance.update(dict.fromkeys(frontier, step))
    return distance


def _walks(
    facts: Facts,
    entities: tuple[int, ...],
    chain: Chain,
    distance: dict[int, int] | None,
    left: int,
    hidden: int,
    effort: StepBudget,
) -> Iterator[Chain]:
    """Paths that repeat no entity, and end at the goal of `distance` or, without it, anywhere."""
    arrived = bool(chain) and (distance is None or distance[entities[-1]] == 0)
    if arrived:
        yield chain
    if left and (distance is None or not arrived):
        for fact, other in _links(facts, entities[-1]):
            effort.spend(1)
            near = distance is None or distance.get(other, left) < left
            if near and other not in entities and fact != hidden and fact not in chain:
                yield from _walks(
                    facts, (*entities, other), (*chain, fact), distance, left - 1, hidden, effort
                )
