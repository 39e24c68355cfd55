"""Ranks and metrics, against a case worked out by hand and against dense matrices."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.special import logsumexp
from support import all_logits, facts_of, random_rows, untrained

from factfill.evaluation import AUC_PROTOCOLS, HeldOut, ScoredClaims, negatives, ranking_metrics
from factfill.inference import (
    Background,
    DenseLogits,
    Ranker,
    SharedRow,
    SparseLogits,
    _sparse_logits,
)
from factfill.kernels import kernel_threads
from factfill.models.anchored.network import AnchoredNetwork
from factfill.store import Lists, offsets


class FixedRanker(Ranker):
    """Gives each entity the same logit in every query."""

    def __init__(self, facts, logit):
        self.facts, self.background = facts, Background(np.array(logit, np.float32))

    def logits(self, queries, hidden):
        count = len(queries.slot)
        nothing = np.zeros(count + 1, int), np.zeros(0, np.int32), np.zeros(0, np.float32)
        return SparseLogits(*nothing, [self.background], np.zeros(count, int))


GRAPH = [("r", "a", "b"), ("r", "c", "d"), ("r", "e", "b")]


def test_metrics_of_a_case_worked_out_on_paper():
    """With the logits a=5, b=4, c=3, d=3, e=1:

    r(?, c) = a   first                                              1
    r(a, ?) = c   b is given and e is known; a is ahead, d ties      3
    r(?, z) = e   z has no facts; a, b, c and d are ahead            5
    r(e, ?) = z   z is not in the graph                              a miss
    """
    graph, test = facts_of(GRAPH), facts_of([("r", "a", "c"), ("r", "e", "z")])
    held_out = HeldOut.prepare(graph, test, known=facts_of([("r", "a", "e")]))
    ranks = held_out.ranks(FixedRanker(graph, [5, 4, 3, 3, 1]))
    assert ranks.tolist() == [1, 3, 5, np.inf]
    assert ranking_metrics(ranks) == pytest.approx(
        {"mrr": (1 + 1 / 3 + 1 / 5) / 4, "hits@1": 1 / 4, "hits@3": 2 / 4, "hits@10": 3 / 4}
    )


def test_a_constant_scorer_ranks_last():
    graph = facts_of(GRAPH)
    ranks = HeldOut.prepare(graph, facts_of([("r", "a", "c")])).ranks(FixedRanker(graph, [0] * 5))
    assert ranks.tolist() == [5, 4]  # in the second query, b is filtered out


def test_unseen_anchors_filter_only_their_own_answers():
    graph = facts_of(GRAPH)
    test = facts_of([("r", "y", "a"), ("r", "y", "b"), ("r", "z", "b")])
    ranks = HeldOut.prepare(graph, test).ranks(FixedRanker(graph, [5, 4, 3, 2, 1]))
    assert ranks[1::2].tolist() == [1, 1, 2]


@pytest.mark.parametrize("kind", ["sparse", "narrowed", "dense"])
@given(seed=st.integers(0, 10_000), spread=st.sampled_from([0.5, 30, 500]))
def test_logits_behave_like_their_matrix(kind, seed, spread):
    rng, queries, entities = np.random.default_rng(seed), 6, 9
    base = (rng.integers(-2, 2, size=(2, entities)) * spread).astype(np.float32)
    which = np.sort(np.append([0, 1], rng.integers(2, size=queries - 2)))
    listed, excluded = rng.random((2, queries, entities)) < rng.random((2, queries, 1))
    unlisted, shared = base[which], {}
    for query in range(0, queries, 2):
        members = np.sort(rng.choice(entities, 5, replace=False)).astype(np.int32)
        bonus = np.float32(rng.integers(3) * spread)
        shared[query] = SharedRow(members, Background(unlisted[query, members]), bonus, query)
        unlisted[query, members] += bonus
    matrix = np.where(listed, rng.integers(4, size=listed.shape) * spread, unlisted).astype("f4")
    sparse = offsets(listed.sum(1)), listed.nonzero()[1].astype(np.int32), matrix[listed]
    answer, allowed = rng.integers(entities, size=queries), rng.random(entities) < 0.7
    logits = SparseLogits(*sparse, list(map(Background, base)), which, shared)
    logits = DenseLogits.over(logits.matrix()) if kind == "dense" else logits
    with mock.patch.object(_sparse_logits, "MANY_EXCLUDED", 0 if kind == "narrowed" else 99):
        for part in (excluded & allowed, excluded):
            logits = logits.without(Lists.grouped(queries, *part.nonzero()), answer)

    excluded[np.arange(queries), answer] = False
    matrix[excluded] = -np.inf
    right = matrix[np.arange(queries), answer]
    assert logits.of(answer).tolist() == right.tolist()
    assert logits.ranks(answer).tolist() == (matrix >= right[:, None]).sum(1).tolist()
    assert logits.at(*np.indices(matrix.shape).reshape(2, -1)).tolist() == matrix.ravel().tolist()
    for power in (1, 2):
        expected = logsumexp(power * matrix.astype(float), 1)
        np.testing.assert_allclose(logits.log_normaliser(power), expected, atol=1e-6)
    assert sorted(zip(*logits.reaching(right), strict=True)) == list(
        zip(*(matrix >= right[:, None]).nonzero(), strict=True)
    )
    for mask in (allowed, None):
        for row, (best, _) in zip(matrix, logits.best(2, mask), strict=True):
            eligible = [
                e for e in range(entities) if (mask is None or mask[e]) and row[e] > -np.inf
            ]
            assert best.tolist() == sorted(eligible, key=lambda e: -row[e])[:2]


def test_a_shared_row_gives_the_logits_of_listing_everyone():
    facts = facts_of(random_rows(2, entities=40, count=300))
    network, (_, queries) = (
        untrained(facts.schema, rows=3, links=6),
        facts.claims().queries(facts.schema),
    )
    queries = queries.take(np.argsort(queries.slot))
    logits = network.part().bind(facts).logits(queries, Lists.shared(len(queries.slot)))
    assert sum(row.bonus > 0.01 for row in logits.shared.values()) > 20
    np.testing.assert_allclose(logits.matrix(), all_logits(network, facts, queries), atol=1e-5)


def test_evaluate_matches_a_dense_count(anchored_model, strangers):
    model, (given, missing) = anchored_model, strangers
    true, names = {*given, *missing}, given.entities.to_list()
    _, queries = missing.claims().queries(missing.schema)
    matrix, ranks = (
        iter(all_logits(AnchoredNetwork.restore(model.parts["anchored"]), given, queries)),
        [],
    )
    for relation, *pair in missing:
        for position, right in enumerate(pair):
            logit = dict(zip(names, next(matrix), strict=True))
            rivals = [
                n
                for n in names
                if (relation, *pair[:position], n, *pair[position + 1 :]) not in true
            ]
            ranks.append(1 + sum(logit[name] >= logit[right] for name in rivals))
    result = model.evaluate(given, missing)
    assert result["queries"] == len(ranks)
    assert result["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_what_cannot_be_ranked_stays_in_the_denominator(model, strangers, caplog):
    given, missing = strangers
    plain = model.evaluate(given, missing)
    odd = facts_of([("uncle", "nobody", "nemo"), ("likes", "p1'", "p2'")])
    result = model.evaluate(given, [missing, odd])
    assert (result["queries"], result["unrankable"]) == (plain["queries"] + 4, 4)
    assert result["mrr"] * result["queries"] == pytest.approx(plain["mrr"] * plain["queries"])
    assert "1 test fact of relations that the model never saw" in caplog.text


def test_a_test_fact_in_the_graph_is_hidden(model, strangers, caplog):
    given, missing = strangers
    one = facts_of([next(iter(missing))])
    assert model.evaluate([given, one], one)["mrr"] == model.evaluate(given, one)["mrr"]
    assert "also among the facts" in caplog.text


@pytest.mark.parametrize(("protocol", "constant"), [("auc-pr", 0.5), ("auc-pr-spaloc", 0.75)])
def test_auc_pr_of_a_perfect_and_of_a_constant_scorer(protocol, constant):
    """The trapezoid from (recall 0, precision 1) to (1, 1/2) is what rewards ties."""
    graph = facts_of([("r", f"n{i}", f"n{(i + 1) % 50}") for i in range(50)])
    true, protocol = graph.claims(), AUC_PROTOCOLS[protocol]
    false = negatives(graph, true, protocol, np.random.default_rng(0))

    def area(score):
        return ScoredClaims.of(graph, score, true, false).assess(protocol.trapezoid).figure.value

    assert area(lambda claims: np.zeros(len(claims.relation))) == constant
    assert area(lambda claims: graph.find(claims) >= 0) == 1


def test_auc_pr_counts_unseen_entities_against_the_model(model, strangers):
    given, missing = strangers
    plain = model.evaluate(given, missing, protocol="auc-pr")
    odd = facts_of([("uncle", f"nobody{i}", "p1'") for i in range(80)])
    mixed = model.evaluate(given, [missing, odd], protocol="auc-pr")
    assert (plain["queries"], mixed["queries"]) == (160, 320)
    assert plain["auc_pr"] > 0.98 and 0.7 < mixed["auc_pr"] < 0.8


@pytest.mark.parametrize("count", [1, 7, 500])
def test_long_dense_rows_are_summed_and_shortlisted_exactly(count):
    rng = np.random.default_rng(count)
    matrix = rng.normal(size=(3, 12_345)).round(1).astype(np.float32)  # with many ties
    matrix[0, -1], matrix[1, 3:], matrix[2, ::2] = 9, -np.inf, -np.inf
    logits = DenseLogits(matrix, np.zeros(3))
    for row, (entity, _) in zip(matrix, logits.best(count), strict=True):
        expected = np.argsort(-row, kind="stable")[: min(count, np.isfinite(row).sum())]
        assert entity.tolist() == expected.tolist()
    with kernel_threads(2):
        for power in (1, 2):
            expected = logsumexp(power * matrix.astype(float), axis=1)
            np.testing.assert_allclose(logits.log_normaliser(power), expected, atol=1e-5)
