"""What a score must not depend on: hidden facts, names, row order, the batch, distant facts."""

from unittest import mock

import numpy as np
import pytest
import torch
from support import all_logits, facts_of, random_rows, rows_of, untrained

from factfill.evaluation import HeldOut
from factfill.inference import directions
from factfill.kernels.anchored.contract import ANCHOR_LINKS
from factfill.models.anchored._ranking_task import RankingTask
from factfill.sampling import make_batch
from factfill.store import Lists

ARITIES = {"triples": (2, 2, 2), "mixed": (1, 2, 3, 4)}
TIGHT = {"rows": 5, "links": 40}


@pytest.mark.parametrize("shape", [{}, TIGHT], ids=["ample", "tight"])
@pytest.mark.parametrize("arities", ARITIES.values(), ids=ARITIES)
def test_a_hidden_fact_is_as_good_as_absent(arities, shape):
    """Covers the fact, its inverse link, the unary counts, and the cost that budgets see."""
    facts = facts_of(random_rows(3, arities))
    network = untrained(facts.schema, **shape)
    for fact in range(0, len(facts), 7):
        _, queries = facts.claims(np.array([fact])).queries(facts.schema)
        hiding = all_logits(network, facts, queries, Lists.shared(len(queries.slot), [fact]))
        lacking = all_logits(network, facts.subset(np.arange(len(facts)) != fact), queries)
        np.testing.assert_allclose(hiding, lacking, atol=1e-5)
        assert np.abs(all_logits(network, facts, queries) - lacking).max() > 1e-4


@pytest.mark.parametrize("isolation", [0.0, 1.0])
def test_training_hides_each_target_fact(isolation):
    facts = facts_of(random_rows(4, entities=10))
    rows, everything = list(facts), np.arange(len(facts))
    task = RankingTask(
        facts, everything, HeldOut.prepare(facts, facts), isolation, np.random.default_rng(0)
    )

    network = untrained(facts.schema)
    with mock.patch.object(network, "loss", wraps=network.loss) as spy:
        task.loss(network)
    batch = spy.call_args.args[1]
    for b, slot in enumerate(batch.slot):
        arguments = batch.anchors[b].copy()
        arguments[facts.schema.slot_position[slot]] = batch.answer[b]
        names = facts.entities.gather(arguments).to_list()
        target = (facts.schema.names[facts.schema.slot_relation[slot]], *names)
        expected = (
            {row for row in rows if sorted(row[1:]) == sorted(names)} if isolation else {target}
        )
        assert {rows[fact] for fact in batch.hidden.take([b]).pairs()[1]} == expected


def test_a_given_claim_scores_as_if_it_were_not_given(anchored_model, strangers):
    model, rows = anchored_model, list(strangers[0])
    claim = facts_of([rows[40]])
    without = facts_of(rows[:40] + rows[41:])
    given, absent = model.score(strangers[0], claim), model.score(without, claim)
    assert given["known"][0] and not absent["known"][0]
    assert given["score"][0] == pytest.approx(absent["score"][0], abs=0.02)  # the mean prior moves
    pairs = ((each, each.encode(claim.to_frame())) for each in (strangers[0], without))
    shares = (directions(model.parts["anchored"].bind(a), b).inputs[:, 0] for a, b in pairs)
    np.testing.assert_allclose(*shares, atol=1e-4)


def twins(copies):
    """Interchangeable branches around one hub, so that many gates are exactly equal."""
    rows = [("k0", "hub", "odd"), ("k1", "odd", "end"), ("k2", "end", "hub")]
    for i in range(copies):
        rows += [("k0", "hub", f"a{i}"), ("k1", f"a{i}", f"b{i}"), ("k2", f"b{i}", "end")]
    return rows


@pytest.mark.parametrize(
    "rows", [random_rows(5), random_rows(6, (2, 3, 4)), twins(9)], ids=["triples", "wide", "twins"]
)
@pytest.mark.parametrize("backend", ["auto", "reference"])
def test_names_and_row_order_do_not_matter(rows, backend):
    rng = np.random.default_rng(0)
    names = sorted({name for row in rows for name in row[1:]})
    alias = dict(zip(names, (f"x{i}" for i in rng.permutation(len(names))), strict=True))
    renamed = [(row[0], *map(alias.get, row[1:])) for row in rows]
    results = []
    for table, order in ((rows, range(len(rows))), (renamed, rng.permutation(len(rows)))):
        facts = facts_of([table[i] for i in order])
        network = untrained(facts.schema, **TIGHT)
        network.backend = backend
        claims = facts.encode(rows_of(table))
        results.append(directions(network.part().bind(facts), claims).inputs)
    np.testing.assert_allclose(*results, atol=1e-4)


def test_a_budget_cuts_equal_gates_together():
    facts = facts_of(twins(9))
    _, queries = facts.encode(rows_of([("k0", "hub", "odd")])).queries(facts.schema)
    ends = facts.entities.str.starts_with("b").to_numpy()
    cut, ample = (
        all_logits(untrained(facts.schema, **shape), facts, queries)[:, ends]
        for shape in (TIGHT, {})
    )
    assert np.abs(cut - ample).max() > 1e-4
    np.testing.assert_allclose(cut, cut[:, :1].repeat(9, axis=1), atol=1e-6)


def test_a_query_does_not_depend_on_its_batch():
    facts = facts_of(random_rows(7, (2, 2, 3)))
    network = untrained(facts.schema, **TIGHT)
    _, queries = facts.claims().queries(facts.schema)
    together = all_logits(network, facts, queries)
    for i in range(0, len(together), 17):
        alone = all_logits(network, facts, queries.take([i]))
        np.testing.assert_allclose(alone[0], together[i], atol=1e-5)


def test_a_query_stays_within_its_budget_beside_a_hub():
    facts = facts_of(
        [("k0", f"n{i}", "hub") for i in range(5000)] + random_rows(8, entities=500, count=3000)
    )
    _, queries = facts.claims(np.arange(0, len(facts), 50)).queries(facts.schema)
    with torch.no_grad():
        scored = untrained(facts.schema, **TIGHT)(facts.graph, make_batch(facts.schema, queries))
    assert 20 < np.diff(scored.pointers).max() <= 2 + (ANCHOR_LINKS + 2) * TIGHT["links"]
