"""`infer` asks few queries, and still finds what asking all of them would."""

import numpy as np
import pytest
from support import relatives

import factfill
from factfill.engines import _ranking
from factfill.engines._screening import while_fruitful

QUERIES = 20_000


def asked_with(fruitful, seed):
    """The places that get asked, in a random order whose `fruitful` places each lack one fact."""
    order = np.random.default_rng(seed).permutation(QUERIES)
    place = order.argsort()

    def ask(which):
        return np.flatnonzero(np.isin(place[which], fruitful)), place[which]

    asked = np.concatenate(list(while_fruitful(order, ask)))
    assert len(set(asked)) == len(asked)
    return asked


@pytest.mark.parametrize("seed", range(3))
def test_a_good_order_spares_most_queries(seed):
    fruitful = np.random.default_rng(seed).exponential(300, 500).astype(int)
    asked = asked_with(fruitful, seed)
    assert np.isin(fruitful, asked).all() and len(asked) < QUERIES / 3
    assert len(asked_with([], seed)) < QUERIES / 7


@pytest.mark.parametrize("seed", range(3))
def test_a_useless_or_misleading_order_loses_nothing(seed):
    anywhere = np.random.default_rng(seed).choice(QUERIES, 200, replace=False)
    at_the_end = np.r_[:500, QUERIES - 100 : QUERIES]
    assert len(asked_with(anywhere, seed)) == len(asked_with(at_the_end, seed)) == QUERIES


def test_screened_facts_are_those_of_the_full_search(monkeypatch):
    whole = relatives(1500, seed=2)
    given = whole.subset(np.random.default_rng(0).random(len(whole)) > 0.01)
    reasoner = factfill.pretrained().bind(given, quiet=True)
    every = reasoner.infer(target="grandparent")
    monkeypatch.setattr(_ranking, "_FEWEST_SCREENED", 100)
    screened = reasoner.infer(target="grandparent")
    assert len(every) > 20 and set(factfill.read(screened)) == set(factfill.read(every))
