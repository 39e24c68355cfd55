"""Learning: what it achieves, and how its options behave."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import torch
from support import facts_of, random_rows, relatives

import factfill
from factfill import InputError
from factfill.evaluation import HeldOut
from factfill.models.anchored._ranking_task import measure_isolation
from factfill.models.anchored._shape import choose_budget, choose_shape
from factfill.training import FitRequest, Schedule, train
from factfill.training._adamw import AdamW


def same_weights(first, second):
    ours, theirs = (model.predictor.network.arrays for model in (first, second))
    return all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_rules_carry_over_to_unseen_entities(model, strangers):
    assert model.evaluate(*strangers)["mrr"] > 0.9


def test_probabilities_hold_on_a_graph_with_a_tenth_missing(model, strangers):
    given, missing = strangers
    queries = [(x, r, "?") for r, x, _ in missing]
    answers = model.predict(given, queries, top=1000, candidates=given.entities, keep_known=False)
    totals = answers.select("index", pl.col("score").exp()).group_by("index").sum()["score"]
    np.testing.assert_allclose(totals, 1, atol=1e-5)

    names = given.entities.to_list()
    claims = model.score(given, [(x, "grandparent", y) for x in names for y in names])
    claims, true = claims.filter(known=False), set(missing.only(["grandparent"]))
    confident = claims.filter(claims["probability"] > 0.5)["arguments"].to_list()
    assert np.mean([("grandparent", *pair) in true for pair in confident]) > 0.75
    assert len(true) / 2 < claims["probability"].sum() < len(true) * 2


def test_infer_lists_the_claims_that_score_high(model, strangers):
    given, missing = strangers
    names = given.entities.to_list()
    scored = model.score(given, [(x, "father", y) for x in names for y in names])
    likely = scored.filter(~scored["known"], scored["probability"] >= 0.2)
    inferred = model.infer(given, target="father", min_probability=0.2)
    assert sorted(inferred["arguments"].to_list()) == sorted(likely["arguments"].to_list())
    assert inferred["probability"].is_sorted(descending=True)
    found, lost = set(factfill.read(model.infer(given))), set(missing)
    assert len(found & lost) > 0.5 * max(len(found), len(lost))  # as probabilities of 0.5 promise


@pytest.fixture(scope="module")
def scorers(tmp_path_factory):
    """A saved and loaded subgraph scorer for each value of `codes`."""
    path, models = tmp_path_factory.mktemp("scorers") / "model", {}
    for codes in ("named", "counted"):
        settings = {"steps": 60, "width": 8, "subgraph": 6, "codes": codes}
        factfill.fit(relatives(150, seed=1), model="spaloc", quiet=True, **settings).save(path)
        models[codes] = factfill.load(path)
    return models


@pytest.mark.parametrize("codes", ["named", "counted"])
def test_spaloc_scores_claims_from_their_subgraphs(codes, scorers, strangers):
    (given, missing), model = strangers, scorers[codes]
    assert model.evaluate(given, missing, protocol="auc-pr")["auc_pr"] > 0.95
    relation, x, y = next(iter(missing))
    assert y in model.predict(given, f"{relation}({x}, ?)", top=15)["entity"]
    one, together = facts_of([(relation, x, y)]), model.score(given, missing)["score"][0]
    assert model.score(given, one)["score"][0] == pytest.approx(together, abs=1e-4)
    # A given fact is hidden from itself. The counts leave its whole fold out, which moves them.
    hidden = model.score([given, one], one)["score"][0]
    assert hidden == pytest.approx(together, abs=1e-4 if codes == "named" else 0.5)


def test_a_fact_does_not_vouch_for_itself_through_the_counts(scorers, strangers):
    """The only fact of its relation would make a rule of any path between its arguments."""
    others = strangers[0].only(["father", "mother", "son", "daughter"])
    _, x, y = next(iter(others))
    claim = facts_of([("uncle", x, y)])
    part = scorers["counted"].parts["spaloc"]
    logits = []
    for facts in (others, factfill.read(others, claim)):
        facts = facts.aligned(part.schema)
        logits.append(part.module()(facts, facts.encode(claim.to_frame()))[0].item())
    assert logits[1] == pytest.approx(logits[0], abs=1e-4)


def test_counted_codes_follow_a_graph_whose_relations_mean_other_things(scorers, strangers):
    swap = {"father": "uncle", "uncle": "son", "son": "grandparent", "grandparent": "father"}
    given, missing = (facts_of([(swap.get(r, r), *x) for r, *x in part]) for part in strangers)
    named, counted = (
        scorers[codes].evaluate(given, missing, protocol="auc-pr")["auc_pr"] for codes in scorers
    )
    assert counted > 0.95 and counted > named


def test_counted_codes_bring_their_rules_to_a_graph_with_nothing_to_count(scorers, strangers):
    given = strangers[0]
    bare = given.only(["father", "mother", "son", "daughter", "uncle"])
    test = given.only(["grandparent"])
    assert scorers["counted"].evaluate(bare, test, protocol="auc-pr")["auc_pr"] > 0.9


def sales(seed):
    """Whoever `sold` an item has `owned` it, and the buyer has `paid` at the shop of that sale."""
    rng, rows = np.random.default_rng(seed), []
    for i in range(300):
        seller, buyer = (f"p{seed}_{n}" for n in rng.choice(60, 2, replace=False))
        shop = f"s{seed}_{rng.integers(20)}"
        rows += [
            ("sold", seller, buyer, shop),
            ("paid", buyer, shop, seller),
            ("at", f"i{seed}_{i}", shop),
        ]
    return rows


def test_a_ternary_query_combines_its_anchors():
    model = factfill.fit(facts_of(sales(0)), target="paid", steps=150, inductive=True, quiet=True)
    rows = sales(1)
    missing = set(rows[1:90:3])
    given = facts_of([row for row in rows if row not in missing])
    assert model.evaluate(given, facts_of(list(missing)))["hits@1"] > 0.9
    _, buyer, shop, seller = rows[1]
    assert model.predict(given, f"paid({buyer}, ?, {seller})")["entity"][0] == shop


def test_seed_decides_the_model_and_row_order_does_not():
    rows = random_rows(0, count=300)
    state = torch.get_rng_state()
    first, again, other = (
        factfill.fit(facts_of(table), steps=5, seed=seed, threads=2)
        for table, seed in ((rows, 1), (rows[::-1], 1), (rows, 2))
    )
    assert (
        same_weights(first, again)
        and first.predictor.network_calibration == again.predictor.network_calibration
    )
    assert not same_weights(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_stops_by_itself_or_at_the_deadline():
    facts = relatives(40, seed=0)
    assert factfill.fit(facts, quiet=True).summary["stop"] == "converged"
    hurried = factfill.fit(facts, time=1e-3).summary
    assert (hurried["stop"], hurried["steps"]) == ("time", 1)


@pytest.mark.parametrize(
    "rows", [[("r", "a", "b")], [("r", "a", "a")], [("r", "a"), ("r", "b")]], ids=str
)
def test_the_smallest_graphs_still_fit(rows, caplog):
    facts = facts_of(rows)
    assert factfill.fit(facts, steps=2).score(facts, facts)["probability"].is_finite().all()
    assert "Too few facts" in caplog.text


def test_continuing_learns_a_new_relation_and_leaves_the_start_alone(model, strangers):
    given, missing = strangers
    before = model.evaluate(given, missing)
    grown = facts_of([*given, *(("child", y, x) for r, x, y in given if r == "father")])
    continued = factfill.fit(grown, start=model, steps=60, quiet=True)
    assert "child" in continued.targets
    assert continued.evaluate(grown, missing)["mrr"] > 0.85
    assert model.evaluate(given, missing) == before
    with pytest.raises(InputError, match="`start` keeps"):
        factfill.fit(given, start=model, width=16)


def test_a_targeted_model_answers_only_its_target(strangers, caplog):
    given, missing = strangers
    model = factfill.fit(given, target="uncle", valid=missing, steps=2)
    assert factfill.fit(given, start=model, steps=1).targets == ("uncle",)
    assert model.evaluate(given, missing)["queries"] == 2 * len(missing.only(["uncle"]))
    assert "other than the model's `target`" in caplog.text
    with pytest.raises(InputError, match="trained to predict 'uncle'"):
        model.predict(given, "father(p9', ?)")
    with pytest.raises(InputError, match="Did you mean 'uncle'"):
        factfill.fit(given, target="uncel")


@pytest.mark.parametrize(
    "option",
    [
        {"time": 0},
        {"time": float("nan")},
        {"steps": 0},
        {"time": 1, "steps": 1},
        {"seed": -1},
        {"missing_share": 1},
        {"depth": 0},
        {"threads": 0},
        {"breadth": 3},
        {"rows": 9, "model": "spaloc"},
        {"epsilon": 2.0, "model": "spaloc"},
        {"model": "transe"},
    ],
    ids=str,
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        factfill.fit([("a", "r", "b")], **option)


@pytest.mark.parametrize(("gap", "depth"), [(2, 4), (5, 5), (6, 6)])
def test_depth_follows_the_distance_of_held_out_pairs(gap, depth):
    graph = facts_of([("next", f"n{i}", f"n{i + 1}") for i in range(50)])
    test = facts_of([("next", f"n{i}", f"n{i + gap}") for i in range(40)])
    assert choose_shape(graph, HeldOut.prepare(graph, test), {}).depth == depth


@pytest.mark.parametrize(("towns", "links"), [(20, 1024), (3, 2048), (1, 1024)])
def test_the_budget_grows_with_the_entities_that_paths_can_reach(towns, links):
    """Everyone likes two of the towns. A single town has too many fans to follow."""
    people = range(3000)
    graph = facts_of([("likes", f"p{i}", f"t{(i + j) % towns}") for i in people for j in (0, 1)])
    held_out = HeldOut.prepare(graph, facts_of([("likes", f"p{i}", "t0") for i in range(20)]))
    from_people = held_out.take(held_out.queries.slot == 1)
    assert choose_shape(graph, from_people, {}).links == links
    assert choose_shape(graph, from_people, {"links": 99}).links == 99


@pytest.mark.parametrize(
    ("facts", "entities", "rows"), [(9000, 5000, 64), (70_000, 35_000, 192), (70_000, 1500, 64)]
)
def test_only_a_large_sparse_graph_gets_more_rows(facts, entities, rows):
    ends = np.random.default_rng(0).integers(entities, size=(2, facts)).astype(str)
    graph = factfill.read(pl.DataFrame({"head": ends[0], "relation": "r", "tail": ends[1]}))
    held_out = HeldOut.prepare(graph, graph.subset(np.arange(len(graph)) < 20))
    assert choose_budget(graph, held_out) == {"rows": rows, "links": 1024}


def test_isolation_follows_the_held_out_pairs():
    graph = facts_of([(r, f"a{i}", f"b{i}") for i in range(200) for r in "rs"])
    everything = np.arange(len(graph))
    apart = graph.encode(facts_of([("r", f"a{i}", f"b{i + 1}") for i in range(99)]).to_frame())
    linked = graph.encode(facts_of([("r", f"b{i}", f"a{i}") for i in range(99)]).to_frame())
    assert measure_isolation(graph, everything, apart) == 1
    assert measure_isolation(graph, everything, linked) == 0


def test_the_optimiser_is_pytorchs_adamw():
    torch.manual_seed(0)
    ours = [torch.randn(3, 2, requires_grad=True), torch.randn(4, requires_grad=True)]
    theirs = [each.detach().clone().requires_grad_() for each in ours]
    optimisers = (
        AdamW(ours, 0.1, 0.2),
        torch.optim.AdamW(theirs, 0.1, (0.9, 0.99), weight_decay=0.2),
    )
    for step in range(5):
        for weights, optimiser in zip((ours, theirs), optimisers, strict=True):
            weights[0].grad = weights[0].detach().sin()
            weights[1].grad = weights[1].detach().cos() if step % 2 else None
            optimiser.step()
    torch.testing.assert_close(ours, theirs)


def test_the_rate_falls_as_one_over_the_step():
    """Under a constant gradient, each step of Adam moves a weight by exactly the rate."""
    network, facts = torch.nn.Linear(1, 1, bias=False), facts_of([("r", "a", "b")])
    task = SimpleNamespace(metric="", loss=lambda x: x.weight.sum(), validate=lambda _: 0.0)
    schedule = Schedule(6, 6, learning_rate=0.1, full_rate_steps=2, weight_decay=0, averaged=1e-9)
    request = FitRequest("", facts, np.arange(1), {}, np.random.default_rng(0))
    before = network.weight.item()
    train(network, task, schedule, request)
    rates = 0.1 * np.array([1, 1, 2 / 3, 2 / 4, 2 / 5, 2 / 6])
    assert before - network.weight.item() == pytest.approx(rates.sum(), rel=1e-4)
