"""Random graphs of the shapes that public benchmarks lack, for pre-training."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from ..store import Facts
from ._family import TARGETS, family

Tuples = Iterator[np.ndarray]
"""The facts of one relation after another, as rows of entity numbers."""


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _skewed(rng: np.random.Generator, values: Any, count: Any) -> np.ndarray:
    """Draws that follow Zipf's law, to a random degree."""
    weight = np.arange(1, values + 1) ** -rng.uniform(0, 1.4)
    return rng.choice(values, count, p=weight / weight.sum())


def _classes(rng: np.random.Generator) -> Tuples:
    """Dense. Nearly every pair has one relation, which follows from the classes of the two."""
    entities, classes, relations = rng.integers(40, 160), rng.integers(4, 24), rng.integers(6, 30)
    member, noise = rng.integers(classes, size=entities), rng.uniform(0, 0.25)
    table = _skewed(rng, relations, classes**2).reshape(classes, classes)
    if rng.random() < 0.6:  # the classes form a group, so that relations compose
        table = table[
            np.arange(classes)[:, None] % 2,
            (np.arange(classes) - np.arange(classes)[:, None]) % classes,
        ]
    relation = table[member][:, member]
    slipped = rng.random(relation.shape) < noise
    relation[slipped] = rng.permutation(relations)[relation[slipped]]
    np.fill_diagonal(relation, -1)
    return (np.argwhere(relation == i) for i in range(relations))


def _taxonomy(rng: np.random.Generator) -> Tuples:
    """Dense. A relation joins everything under one node of a tree to everything under another."""
    entities = int(rng.integers(50, 250))
    below = np.eye(entities, dtype=bool)
    for node in range(rng.integers(1, 4), entities):
        below[:, node] |= below[:, int(node * rng.random() ** 1.5)]
    sizes, other = below.sum(axis=1), ~np.eye(entities, dtype=bool)
    weight = np.minimum(sizes, 15) * (sizes < entities / 3) + 0.0
    nodes = rng.choice(entities, 24, p=weight / weight.sum())
    yield np.argwhere(below.T & other)
    for _ in range(rng.integers(8, 45)):
        heads, tails = below[rng.choice(nodes, (2, rng.integers(1, 5)))]
        yield np.argwhere((heads.T @ tails) & other)


def _latent(rng: np.random.Generator) -> Tuples:
    """Dense and small. Each relation is a threshold on a noisy mixture of a few hidden ones."""
    entities, rank = int(_log_uniform(rng, 10, 80)), rng.integers(2, 6)
    vectors = np.c_[rng.normal(size=(entities, rank)), np.ones(entities)]
    hidden = vectors @ rng.normal(size=(rng.integers(3, 9), rank + 1, rank + 1)) @ vectors.T
    hidden = hidden / hidden.std() + rng.normal(0, 0.5, hidden.shape)
    for _ in range(rng.integers(8, 60)):
        score = np.tensordot(rng.normal(size=len(hidden)) ** 3, hidden, 1)
        score = score / score.std() + rng.normal(0, rng.uniform(0.1, 0.8), score.shape)
        score = score + score.T * (rng.random() < 0.3)
        np.fill_diagonal(score, score.min())
        yield np.argwhere(score > np.quantile(score, 1 - _log_uniform(rng, 0.02, 0.45)))


def _tables(rng: np.random.Generator) -> Tuples:
    """Hubs. Rows have a parent row and columns of few values, many of which follow from others."""
    rows = int(_log_uniform(rng, 25, 2500))
    parents = max(3, int(rows / _log_uniform(rng, 2, 40)))
    parent, cluster = _skewed(rng, parents, rows), _skewed(rng, rng.integers(2, 15), rows)
    row, causes, first = np.arange(rows), [parent, cluster], rows + parents
    yield np.c_[row, rows + parent]
    for _ in range(rng.integers(2, 9)):
        values, cause = int(_log_uniform(rng, 2, 60)), causes[rng.integers(len(causes))]
        by_cause = _skewed(rng, values, cause.max() + 1)
        follows = rng.random(rows) < rng.choice([0, 0.6, 0.9, 1])
        value = np.where(follows, by_cause[cause], _skewed(rng, values, rows))
        causes.append(value)
        if cause is parent and rng.random() < 0.6:
            yield np.c_[rows + np.arange(len(by_cause)), first + by_cause]
        form = rng.random()
        if form < 0.15:  # a flag
            yield row[value == value[0], None]
        elif form < 0.35:  # another row that has the same value
            order = rng.permutation(rows)
            leader = np.zeros(values, int)
            leader[value[order]] = order
            yield np.c_[row, leader[value]][row != leader[value]]
        else:
            yield np.c_[row, first + value][rng.random(rows) < rng.uniform(0.5, 1.3)]
        first += values


def _stars(rng: np.random.Generator) -> Tuples:
    """Hubs. Each member has some of many relations to its hub, and which ones follows its type."""
    members, hubs, types = int(_log_uniform(rng, 40, 1500)), rng.integers(1, 6), rng.integers(2, 9)
    pairs = np.c_[hubs + np.arange(members), _skewed(rng, hubs, members)]
    member_type, spread = _skewed(rng, types, members), _log_uniform(rng, 0.1, 1)
    for _ in range(rng.integers(3, 10)):
        has = rng.random(members) < rng.beta(spread, spread, types)[member_type]
        yield pairs[has][:, rng.permutation(2)]
    for _ in range(rng.integers(1, 8)):  # and a few facts that lead elsewhere
        heads = rng.choice(hubs + members, int(_log_uniform(rng, 1, members / 5)))
        yield np.c_[heads, hubs + members + _skewed(rng, members // 10, len(heads))]


def _family(rng: np.random.Generator) -> Tuples:
    """Exact rules, from a handful of people up."""
    tree = family(int(_log_uniform(rng, 20, 600)), seed=int(rng.integers(1 << 30)))
    names = "father", "mother", "son", "daughter", *TARGETS
    facts = Facts.from_rows(tree.rows(*rng.choice(names, rng.integers(3, 8), replace=False)))
    for relation, arity in enumerate(facts.schema.arities):
        yield facts.claims(np.flatnonzero(facts.relation == relation)).arguments[:, :arity]


SHAPES: dict[str, Callable[[np.random.Generator], Tuples]] = {
    "classes": _classes,
    "taxonomy": _taxonomy,
    "latent": _latent,
    "tables": _tables,
    "stars": _stars,
    "family": _family,
}


def facts_of_tuples(relations: Tuples) -> Facts:
    """Relations and entities are named by their numbers."""
    frames = [
        pl.DataFrame({"arguments": rows}).select(
            pl.col("arguments").arr.to_list().cast(pl.List(pl.String)), relation=pl.lit(str(i))
        )
        for i, rows in enumerate(relations)
        if len(rows)
    ]
    return Facts.from_rows(pl.concat(frames))


def random_graph(shape: str, rng: np.random.Generator) -> Facts:
    """`shape` is one of SHAPES."""
    return facts_of_tuples(SHAPES[shape](rng))
