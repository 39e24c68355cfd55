"""Samplers, induced subgraphs and information sufficiency, against brute force."""

from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import facts_of, random_rows, rows_of

from factfill.datasets import family
from factfill.sampling import (
    Subgraphs,
    calibrated_labels,
    corrupt,
    count_walks,
    information_sufficiency,
    sample_entities,
    sample_paths,
)
from factfill.store import ABSENT, Lists

seeds = st.integers(0, 10_000)


def small_graph(seed):
    facts = facts_of(random_rows(seed, (1, 2, 2, 3), entities=9, count=12))
    tuples = [[e for e in row if e != ABSENT] for row in facts.claims().arguments.tolist()]
    return facts, [(x, y) for row in tuples for x, y in permutations(row, 2) if x != y]


def all_walks(links, start, tau):
    walks = frontier = [(start,)]
    for _ in range(tau):
        frontier = [(*walk, y) for walk in frontier for x, y in links if x == walk[-1]]
        walks = walks + frontier
    return walks[1:]


@given(seed=seeds, tau=st.integers(1, 4), size=st.integers(1, 3))
def test_walk_counts_match_enumeration(seed, tau, size):
    facts, links = small_graph(seed)
    members = np.random.default_rng(seed).permutation(len(facts.entities))[:size].tolist()
    walks = [walk for start in members for walk in all_walks(links, start, tau)]
    if len(members) == 1:
        expected = len(walks)
    else:  # each walk is found from both of its ends
        passes = (
            (walk[0], *inner, walk[-1])
            for walk in walks
            for inner in combinations(walk[1:-1], len(members) - 2)
        )
        expected = sum(set(walk) == set(members) for walk in passes) / 2
    assert count_walks(facts, np.array([[*members, members[0], ABSENT]]), tau)[0] == expected


def test_sufficiency_of_a_subgraph_that_keeps_one_of_two_paths():
    facts = facts_of(
        [("r", "a", "b"), ("r", "b", "d"), ("r", "a", "c"), ("r", "c", "d"), ("r", "e", "f")]
    )
    induced, _ = Subgraphs.of(Lists.shared(1, np.array([0, 1, 3, 4]))).induce(facts)
    kept = count_walks(induced, np.array([[0, 2], [0, 3]]), 2)
    sufficiency = information_sufficiency(kept, count_walks(facts, np.array([[0, 3], [0, 4]]), 2))
    assert sufficiency.tolist() == [0.5, 1]
    labels = [
        calibrated_labels(sufficiency, kind, 2.0).tolist() for kind in ("is", "smooth", "none")
    ]
    assert labels == [[0.25, 1], [0.9, 0.9], [1, 1]]


@given(seed=seeds, sampler=st.sampled_from(["neighbour", "walk", "node"]))
def test_a_subgraph_has_exactly_the_facts_among_its_members(seed, sampler):
    facts = facts_of(random_rows(seed, (1, 2, 3), entities=14, count=60))
    members = sample_entities(facts, sampler, 3, 5, np.random.default_rng(seed))
    expected = []
    for world in range(3):
        names = set(facts.entities.gather(members.take([world]).pairs()[1]))
        assert len(names) == 5
        expected += [row for row in facts if set(row[1:]) <= names]
    subgraphs = Subgraphs.of(members)
    induced, ids = subgraphs.induce(facts)
    assert sorted(induced) == sorted(expected) and list(induced) == [list(facts)[i] for i in ids]
    assert all(
        len({subgraphs.world[e] for e in row if e >= 0}) == 1 for row in induced.claims().arguments
    )


def test_local_samplers_keep_more_facts_than_random_nodes():
    facts, rng = family(1000).facts(), np.random.default_rng(0)
    kept = {
        sampler: len(Subgraphs.of(sample_entities(facts, sampler, 20, 20, rng)).induce(facts)[0])
        for sampler in ("neighbour", "walk", "node")
    }
    assert min(kept["neighbour"], kept["walk"]) >= 20 * 2 * 18 > 10 * kept["node"]


@given(seed=seeds, tau=st.integers(1, 4))
def test_path_sampler_finds_the_entities_on_all_short_paths(seed, tau):
    facts, links = small_graph(seed)
    claims = facts.claims(np.flatnonzero(facts.schema.arity[facts.relation] == 2))
    members = sample_paths(facts, claims, 20, tau, seed)
    for i, (x, y, _) in enumerate(claims.arguments.tolist()):
        paths = [w for w in all_walks(set(links), x, tau) if w[-1] == y and len(set(w)) == len(w)]
        assert sorted(members.take([i]).pairs()[1]) == sorted({x, y}.union(*paths))


@given(seed=seeds)
def test_a_claims_own_fact_does_not_steer_its_paths(seed):
    facts = facts_of(random_rows(seed, entities=20, count=120))
    fact = seed % len(facts)
    claim, without = facts.claims(np.array([fact])), facts.subset(np.arange(len(facts)) != fact)
    first, second = (
        sample_paths(graph, claim, 5, 3, seed).pairs()[1] for graph in (facts, without)
    )
    assert first.tolist() == second.tolist()


def test_samplers_and_counts_beside_a_hub():
    leaves = 100_000
    facts = facts_of([("r", f"n{i}", "hub") for i in range(leaves)])
    pair = facts.encode(rows_of([("r", "n1", "n2")]))
    assert count_walks(facts, pair.arguments, 4)[0] == 1 + leaves
    assert count_walks(facts, pair.arguments[:, :1], 3)[0] == 1 + 2 * leaves
    assert sample_paths(facts, pair, 20, 4).sizes.tolist() == [3]
    for sampler in ("neighbour", "walk"):
        members = sample_entities(facts, sampler, 200, 20, np.random.default_rng(0))
        assert len(Subgraphs.of(members).induce(facts)[0]) == 200 * 19


@pytest.mark.parametrize("every", [False, True])
def test_negatives_are_neither_facts_nor_self_loops(every):
    facts = facts_of([row for row in random_rows(0, entities=15) if row[1] != row[2]])
    true = facts.claims()
    false = corrupt(facts, true, np.random.default_rng(0), every=every)
    assert (facts.find(false) == ABSENT).all() and (np.diff(false.arguments) != 0).all()
    changed = (false.arguments != true.arguments).sum(axis=1)
    assert changed.mean() > 1.7 if every else (changed == 1).all()
