"""The store's indexes against sets of tuples, and the samplers built on them."""

import numpy as np
from hypothesis import given, strategies as st
from support import facts_of, random_rows, rows_of

from factfill.sampling import Negatives
from factfill.store import ABSENT, hold_out

seeds = st.integers(0, 10_000)


@given(seed=seeds)
def test_indexes_agree_with_a_scan(seed):
    rows = random_rows(seed, (1, 2, 3), entities=6, count=30)
    facts = facts_of(rows)
    stored, names = list(facts), facts.entities.to_list()
    assert sorted(stored) == sorted(set(rows))

    probes = random_rows(seed + 1, (1, 2, 3), entities=7, count=12)
    claims = facts.encode(rows_of(probes))
    assert facts.find(claims).tolist() == [
        stored.index(p) if p in stored else ABSENT for p in probes
    ]
    answers = facts.answers(claims.queries(facts.schema)[1])
    holes = [(probe, i) for probe in probes for i in range(1, len(probe))]
    for query, (probe, i) in enumerate(holes):
        expected = [n for n in names if (*probe[:i], n, *probe[i + 1 :]) in stored]
        assert [names[e] for e in answers.take([query]).pairs()[1]] == expected

    graph = facts.graph
    for entity, name in enumerate(names):
        first, last = graph.group_links[graph.entity_groups[[entity, entity + 1]]]
        links = zip(graph.link_fact[first:last], graph.link_entity[first:last], strict=True)
        assert sorted((fact, names[other]) for fact, other in links) == sorted(
            (fact, row[j])
            for fact, row in enumerate(stored)
            for i in range(1, len(row))
            for j in range(1, len(row))
            if i != j and row[i] == name
        )


@given(seed=seeds)
def test_holding_out_leaves_every_entity_and_relation(seed):
    facts = facts_of(random_rows(seed, (2, 2, 3), entities=40, count=50))
    held = hold_out(facts, np.arange(len(facts)), 30, np.random.default_rng(seed))
    rest = facts.subset(~held)
    assert 0 < held.sum() <= 30
    assert rest.degree.min() > 0 and set(rest.relation) == set(facts.relation)


def test_sampled_normaliser_is_unbiased():
    facts = facts_of(random_rows(0, entities=300, count=900))
    rng, value = np.random.default_rng(0), facts.degree**1.5
    draws = (Negatives(facts, 32).draw(rng) for _ in range(3000))
    estimate = np.mean([value[drawn] @ np.exp(log_weight) for drawn, log_weight in draws])
    assert abs(estimate / value.sum() - 1) < 0.02
