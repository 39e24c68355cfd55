"""Facts that say the same thing twice: `spouse(a, b)` and `spouse(b, a)`, or `parent` and `child`.

A held-out fact whose mirror is still given is found at once, which says nothing of the model.
"""

import numpy as np

from ._facts import Claims, Facts
from ._numbering import run_starts, stable_sort
from .survey import mirrored

_ALWAYS = 0.98
"""The share of facts with a mirror at which the rest are slips, and not the usual kind of gap."""

Mirrors = list[tuple[int, int]]
"""Pairs of relations. The first's facts hold of the second in reverse."""


def all_mirrors(facts: Facts) -> Mirrors:
    """Each relation of pairs with itself, and the inverse relations that `inspect` lists."""
    pairs = np.flatnonzero(facts.schema.arity == 2).tolist()
    return [*_shares(facts), *zip(pairs, pairs, strict=True)]


def constant_mirrors(facts: Facts) -> Mirrors:
    """The relations whose facts are always listed both ways, and so are missing both ways too."""
    shares = _shares(facts)
    return [(a, b) for (a, b), x in shares.items() if min(x, shares.get((b, a), 0)) >= _ALWAYS]


def _shares(facts: Facts) -> dict[tuple[int, int], float]:
    ids = facts.schema.ids
    return {(ids[x["relation"]], ids[x["mirror"]]): x["share"] for x in mirrored(facts)}


def find_mirrors(facts: Facts, claims: Claims, mirrors: Mirrors) -> tuple[np.ndarray, np.ndarray]:
    """Every claim that has a mirror among the facts, and that fact's id, as two arrays."""
    count, (first, second) = len(facts.schema.names), np.array(mirrors, np.int64).reshape(-1, 2).T
    claim, fact = facts.between(claims).pairs()
    other = facts.claims(fact)
    reverse = other.arguments[:, 0] != claims.arguments[claim, 0]
    relations = claims.relation[claim].astype(np.int64) * count + other.relation
    kept = reverse & np.isin(relations, [first * count + second, second * count + first])
    return claim[kept], fact[kept]


def mirror_leaders(facts: Facts, mirrors: Mirrors, preferred: np.ndarray) -> np.ndarray:
    """For each fact, the one that stands for it and all its mirrors.

    That is one of those with the ids `preferred`, if there is any among them.
    """
    leader = np.arange(len(facts)) + len(facts)
    leader[preferred] -= len(facts)
    if mirrors:
        ids = _linked_twice(facts)
        few = Facts.from_claims(facts.schema, facts.entities, facts.claims(ids))
        fact, mirror = (ids[each] for each in find_mirrors(few, few.claims(), mirrors))
        while (leader[mirror] < leader[fact]).any():
            np.minimum.at(leader, fact, leader[mirror])
    return leader % len(facts)


def _linked_twice(facts: Facts) -> np.ndarray:
    """The ids of the pairs whose entities another pair joins too. Most graphs have few."""
    ids = np.flatnonzero(facts.schema.arity[facts.relation] == 2)
    head, tail = (facts.arguments[facts.pointers[ids] + i].astype(np.int64) for i in (0, 1))
    keys, order = stable_sort(np.minimum(head, tail) * len(facts.entities) + np.maximum(head, tail))
    alone = run_starts(keys) & run_starts(keys[::-1])[::-1]
    return ids[order[~alone]]
