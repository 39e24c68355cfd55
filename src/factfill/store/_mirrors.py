"""Facts that say the same thing twice: `spouse(a, b)` and `spouse(b, a)`, or `parent` and `child`.

A held-out fact whose mirror is still given is found at once, which says nothing of the model.
"""

import numpy as np
import polars as pl

from ._claims import Claims
from ._facts import Facts
from ._numbering import run_starts, stable_sort

_USUALLY = 0.8  # share of mirrored facts for an inverse; below 1, since graphs have gaps
_ALWAYS = 0.98  # share at which the unmirrored rest are slips, and not the usual kind of gap
_MIN_PAIRS = 5  # fewer may all be mirrored by chance
_SAMPLE, _EXTRA_PER_RELATION = 200_000, 500  # pairs looked up: bounds the join on a large graph

Mirrors = list[tuple[int, int]]  # (r, m) if r(a, b) goes with m(b, a)


def mirror_shares(facts: Facts) -> dict[tuple[int, int], float]:
    """For (r, m), the share of r(a, b) with m(b, a), if high. Large relations are sampled."""
    pairs, size = pair_keys(facts), pl.len().over("relation")
    asked = pairs.filter(size >= _MIN_PAIRS)
    stride = size // (_SAMPLE // max(1, asked["relation"].n_unique()) + _EXTRA_PER_RELATION) + 1
    asked = asked.filter(pl.int_range(pl.len()) % stride == 0).with_columns(size=size)
    joined = asked.join(pairs.select(back="key", mirror="relation"), on="back")
    shares = joined.group_by("relation", "mirror").agg(share=pl.len() / pl.col("size").first())
    found = shares.filter(pl.col("share") >= _USUALLY).sort("relation", "mirror")
    return {(relation, mirror): share for relation, mirror, share in found.iter_rows()}


def pair_keys(facts: Facts) -> pl.DataFrame:
    """The facts of two different entities, with a `key` of the pair and one, `back`, reversed."""
    ids, head, tail = _pairs(facts)
    columns = {"relation": facts.relation[ids], "key": head << 32 | tail, "back": tail << 32 | head}
    return pl.DataFrame(columns).filter(pl.col("key") != pl.col("back"))


def _pairs(facts: Facts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ids = np.flatnonzero(facts.schema.arity[facts.relation] == 2)
    head, tail = (facts.arguments[facts.pointers[ids] + i].astype(np.int64) for i in (0, 1))
    return ids, head, tail


def all_mirrors(facts: Facts) -> Mirrors:
    """Each relation of pairs with itself, and the inverse relations that `inspect` lists."""
    pairs = np.flatnonzero(facts.schema.arity == 2).tolist()
    return [*mirror_shares(facts), *zip(pairs, pairs, strict=True)]


def constant_mirrors(facts: Facts) -> Mirrors:
    """The relations whose facts are always listed both ways, and so are missing both ways too."""
    always = [pair for pair, share in mirror_shares(facts).items() if share >= _ALWAYS]
    return sorted(set(always) & {(mirror, relation) for relation, mirror in always})


def find_mirrors(facts: Facts, claims: Claims, mirrors: Mirrors) -> tuple[np.ndarray, np.ndarray]:
    """Every claim that has a mirror among the facts, and that fact's id, as two arrays."""
    count = len(facts.schema.names)
    first, second = np.array(mirrors, np.int64).reshape(-1, 2).T
    claim, fact = facts.between(claims).pairs()
    other = facts.claims(fact)
    reverse = other.arguments[:, 0] != claims.arguments[claim, 0]
    relations = claims.relation[claim].astype(np.int64) * count + other.relation
    kept = reverse & np.isin(relations, [first * count + second, second * count + first])
    return claim[kept], fact[kept]


def mirror_leaders(facts: Facts, mirrors: Mirrors, preferred: np.ndarray) -> np.ndarray:
    """For each fact, the id that represents it and its mirrors: one of `preferred` if possible."""
    leader = np.arange(len(facts)) + len(facts)
    leader[preferred] -= len(facts)
    if mirrors:
        ids = _linked_twice(facts)
        few = Facts.from_claims(facts.schema, facts.entities, facts.claims(ids))
        fact, mirror = (ids[found] for found in find_mirrors(few, few.claims(), mirrors))
        while (leader[mirror] < leader[fact]).any():
            np.minimum.at(leader, fact, leader[mirror])
    return leader % len(facts)


def _linked_twice(facts: Facts) -> np.ndarray:
    """The ids of the pairs whose entities another pair joins too. Most graphs have few."""
    ids, head, tail = _pairs(facts)
    keys, order = stable_sort(np.minimum(head, tail) * len(facts.entities) + np.maximum(head, tail))
    alone = run_starts(keys) & run_starts(keys[::-1])[::-1]
    return ids[order[~alone]]
