"""What `predict`, `score` and `infer` may say: nothing that the relation does not allow."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import command, facts_of, random_rows, relatives, untrained

import factfill
from factfill import InputError
from factfill.datasets import family
from factfill.inference import ConstrainedRanker, Constraints, CountRanker, GraphStatistics
from factfill.store import Lists

COLOURS = "red", "green", "blue"


@pytest.fixture(scope="module")
def brief():
    """A family, and a model of it that has not had the time to learn what a father is."""
    facts = relatives(200, seed=3)
    return facts, factfill.fit(facts, steps=15, inductive=True, quiet=True)


def pharmacy():
    rng = np.random.default_rng(0)
    rows = [("treats", f"drug{d}", f"disease{d % 20}") for d in range(40)]
    rows += [("made_by", f"drug{d}", f"firm{d % 4}") for d in range(40)]
    return rows + [("causes", f"disease{rng.integers(20)}", f"sign{s % 9}") for s in range(50)]


def ceilings(rows, *claims, trained=None):
    facts = facts_of(rows)
    claims = facts.encode(pl.concat(facts_of([claim]).to_frame() for claim in claims))
    return Constraints(facts, trained).ceilings(claims)


@given(seed=st.integers(0, 1000))
def test_the_census_matches_a_plain_count(seed):
    facts = facts_of(random_rows(seed, arities=(2, 1, 3), entities=6 + seed % 30, count=200))
    statistics, schema = GraphStatistics.of(facts), facts.schema
    for slot, (relation, at) in enumerate(
        zip(schema.slot_relation, schema.slot_position, strict=True)
    ):
        rows = [row for name, *row in facts if name == schema.names[relation]]
        sizes = Counter((*row[:at], *row[at + 1 :]) for row in rows if len(row) > 1).values()
        assert statistics.answered[slot].tolist() == [sum(n > k for n in sizes) for k in range(17)]
        assert statistics.repeats[slot] == sum(row.count(row[at]) > 1 for row in rows)
        assert statistics.facts[relation] == len(rows)


def test_a_constraint_survives_a_few_errors_but_not_many_exceptions():
    def second_home(exceptions):
        rows = [("home", f"p{i}", f"t{i % 7}") for i in range(500)]
        rows += [("home", f"p{i}", f"t{(i + 1) % 7}") for i in range(1, exceptions + 1)]
        return ceilings(rows, ("home", "p0", "t3"), ("home", "p1", "t4")).lowest

    assert second_home(0).max() < 0.01 and second_home(2).max() < 0.15
    assert second_home(50)[0] == 1


def test_a_given_fact_is_judged_without_itself():
    errors = [
        ("treats", "disease1", "drug7"),
        ("made_by", "drug1", "firm2"),
        ("causes", "sign1", "sign1"),
    ]
    found = ceilings([*pharmacy(), *errors], *errors, ("made_by", "drug2", "firm2"))
    assert found.kind[0].max() < 0.5 and found.answers[1, 1] < 0.5 > found.self_loop[2].max()
    assert found.lowest[3] == 1


def test_a_small_graph_borrows_the_constraints_of_the_training_graph():
    rows = [("father", "a", "b"), ("father", "c", "d")]
    trained = GraphStatistics.of(facts_of([("father", f"c{i}", f"f{i // 2}") for i in range(300)]))
    assert ceilings(rows, ("father", "a", "d")).lowest == 1
    assert ceilings(rows, ("father", "a", "d"), trained=trained).lowest < 0.02
    assert (
        ceilings([*rows, ("father", "c", "b")], ("father", "a", "d"), trained=trained).lowest == 1
    )


@pytest.mark.parametrize("unlearned", [[], [1, 5]])
def test_constrained_logits_are_the_plain_ones_with_their_penalties(unlearned):
    facts = facts_of(pharmacy())
    plain, constraints = (
        untrained(facts.schema, rows=3, links=6).part().bind(facts),
        Constraints(facts),
    )
    queries = facts.claims().queries(facts.schema)[1]
    queries = queries.take(np.argsort(queries.slot))
    nothing = Lists.shared(len(queries.slot))
    before, counts = (x.logits(queries, nothing) for x in (plain, CountRanker(facts)))
    expected, fallen_back = before.matrix(), np.isin(queries.slot, unlearned)
    expected[fallen_back] = (0.02 * expected + counts.matrix())[fallen_back]
    for row, slot, pair in zip(expected, *queries, strict=True):
        row += constraints.penalties(int(slot), slice(None))
        row[pair[1 - slot % 2]] = -np.inf
    found = ConstrainedRanker(plain, constraints, unlearned).logits(queries, nothing)
    assert before.shared and (found.matrix() < before.matrix() - 2).mean() > 0.3
    np.testing.assert_allclose(found.matrix(), expected, atol=1e-5)
    np.testing.assert_allclose(found.log_normaliser(), np.log(np.exp(expected).sum(1)), atol=1e-4)


def test_nobody_gets_a_second_father_and_the_first_is_shown(brief):
    facts, model = brief
    fathers = {child: father for _, child, father in facts.only(["father"])}
    answers = model.predict(facts, [f"father({child}, ?)" for child in fathers], top=1)
    shown, new = answers.filter(known=True), answers.filter(known=False)
    assert shown["entity"].to_list() == list(fathers.values()) and (shown["rank"] == 1).all()
    assert len(new) > 0.9 * len(fathers)
    assert new["probability"].max() < 0.05 < new["probability_if_missing"].max()
    claims = [(list(fathers)[i], "father", y) for i, y in new["index", "entity"].rows()]
    assert model.score(facts, claims)["probability"].max() < 0.05


def test_explain_names_the_constraint_that_a_claim_breaks(brief):
    facts, model = brief
    (_, child, father), *_, (_, _, other) = facts.only(["father"])
    mother = next(iter(facts.only(["mother"])))[2]
    claims = [(child, "father", other), (child, "father", father), (child, "uncle", child)]
    second, given, loop = model.explain(facts, claims)
    assert (second.basis, second.against) == ("answers", [("father", child, father)])
    assert loop.basis == "self_loop" and given.basis in ("chain", "types")
    assert "seldom or never" in str(model.explain(facts, [(child, "uncle", mother)]))


def test_a_query_with_no_answer_is_taken_to_have_one(model, strangers):
    given, missing = strangers
    answers = model.predict(given, [(x, r, "?") for r, x, _ in missing.only(["father"])])
    assert answers["probability"].equals(answers["probability_if_missing"], check_names=False)
    assert answers.filter(rank=1)["probability"].mean() > 0.8
    assert answers.group_by("index").agg(pl.sum("probability"))["probability"].max() <= 1 + 1e-6


def test_a_further_answer_is_likely_where_the_facts_call_for_one(strangers):
    """Over five short fits, since their mean for wrong answers ranges from 0.01 to 0.16."""
    given, missing = strangers
    children = sorted({child for _, child, _ in given.only(["grandparent"])})
    queries, lost = [(x, "grandparent", "?") for x in children], set(missing)
    models = (
        factfill.fit(relatives(150, seed=1), steps=50, inductive=True, seed=seed, quiet=True)
        for seed in range(5)
    )
    new = pl.concat(model.predict(given, queries, top=1, keep_known=False) for model in models)
    right = np.array(
        [("grandparent", children[i], y) in lost for i, y in new["index", "entity"].rows()]
    )
    probability = new["probability"].to_numpy()
    assert probability[right].mean() > 0.7 and probability[~right].mean() < 0.1


def test_no_command_gives_a_self_loop_that_the_facts_never_have(brief):
    facts, model = brief
    inferred = model.infer(facts, min_probability=0.001)["arguments"].to_list()
    assert len(inferred) > 100 and all(x != y for x, y in inferred)
    assert "p50" not in model.predict(facts, "uncle(p50, ?)", top=1000)["entity"]
    assert model.score(facts, "uncle(p50, p50)")["probability"].item() < 1e-6

    star = facts_of([("member_of", f"m{i}", "club") for i in range(300)])
    model = factfill.fit(star, steps=5, quiet=True)
    assert model.predict(star, "member_of(?, club)")["known"].all() and not len(model.infer(star))


def test_a_rule_derives_no_self_loop_either():
    rows = [("in", f"p{i}", f"team{i // 2}") for i in range(240)]
    rows += [("mate", f"p{i}", f"p{i + 1}") for i in range(0, 240, 2)]
    facts = facts_of(rows)
    rules = factfill.fit(facts, steps=60, inductive=True, quiet=True).rules(facts, target="mate")
    found = dict(rules["rule", "confidence"].rows())
    assert found["mate(X, Y) :- in(X, A), in(Y, A), X != Y."] == 0.5


def test_self_loops_are_answers_where_the_facts_have_them():
    rows = [("kind", f"n{i}", f"k{i % 3}") for i in range(120)]
    facts = facts_of(rows + [("same", f"n{i}", f"n{i}") for i in range(100)])
    model = factfill.fit(facts, steps=40, inductive=True, quiet=True)
    best = model.predict(facts, "same(n110, ?)").row(0, named=True)
    assert best["entity"] == "n110" and best["probability"] > 0.5


def test_swapped_arguments_get_a_warning_and_no_confident_answer(caplog):
    facts = facts_of(pharmacy())
    model = factfill.fit(facts, steps=30, quiet=True)
    caplog.clear()
    proper = model.predict(facts, "treats(?, disease3)", top=99)
    assert all(name.startswith("drug") for name in proper["entity"]) and "kind" not in caplog.text
    answers = model.predict(facts, "treats(disease3, ?)", top=99)
    assert "'disease3' stands where nothing of its kind ever does" in caplog.text
    assert answers["probability", "probability_if_missing"].to_numpy().max() < 0.15
    caplog.clear()
    assert model.score(facts, "treats(disease3, drug3)")["probability"].item() < 0.05
    assert "of its kind" in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_three_values_at_random_get_a_third_each(seed):
    rng = np.random.default_rng(seed)
    rows = [("colour", f"p{i}", COLOURS[c]) for i, c in enumerate(rng.permutation(270) % 3)]
    facts = facts_of([*family(300, seed=seed).facts(), *rows])
    model = factfill.fit(facts, steps=60, seed=seed, quiet=True)
    people = [f"p{i}" for i in range(270, 300) if f"p{i}" in facts.entities]
    answers = model.predict(facts, [(person, "colour", "?") for person in people])
    assert Counter(answers["entity"]) == dict.fromkeys(COLOURS, len(people))
    assert answers["probability"].is_between(0.28, 0.38).all()
    assert not len(model.infer(facts, target="colour"))


@pytest.mark.parametrize("kind", ["auto", "rescal", "spaloc"])
@pytest.mark.parametrize("count", [24, 56])
def test_a_few_random_facts_give_nothing_confident(kind, count, caplog):
    pairs = np.random.default_rng(count).integers(20, size=(count, 2))
    facts = facts_of([(f"r{i % 2}", f"n{x}", f"n{y}") for i, (x, y) in enumerate(pairs) if x != y])
    options = {"auto": {"steps": 100}, "rescal": {"trials": 2}, "spaloc": {"steps": 20, "width": 4}}
    model = factfill.fit(facts, model=kind, quiet=True, **options[kind])
    assert model.summary["verdict"] == "too little to tell"
    caplog.clear()
    queries = [(name, "r0", "?") for name in facts.entities]
    assert model.predict(facts, queries, keep_known=False)["probability"].max() < 0.4
    assert "too little held-out data" in caplog.text
    assert not len(model.infer(facts)) and not len(model.rules(facts))


@pytest.mark.parametrize("arity", [1, 2])
def test_a_random_relation_does_not_borrow_the_confidence_of_others(arity):
    rng, people = np.random.default_rng(0), [f"p{i}" for i in range(150)]
    rows = [
        ("lucky", x, *rng.choice(people[:12], arity - 1)) for x in rng.choice(people, 80 * arity**3)
    ]
    facts = facts_of([*relatives(150, seed=0), *rows])
    inferred = factfill.fit(facts, steps=80, quiet=True).infer(facts, target="lucky")
    assert len(inferred) < 0.05 * len(facts.only(["lucky"]))


def test_a_query_may_ask_for_the_relation(model, strangers, folder):
    given, missing = strangers
    (new, x, y), (old, a, b) = next(iter(missing.only(["uncle"]))), next(iter(given))
    answers = model.predict(given, [f"?({x}, {y})", f"father({x}, ?)", f"?({a}, {b})"], top=3)
    first, _, last = answers.partition_by("index")
    assert (first["query"][0], first["entity"][0], len(first)) == (f"?({x}, {y})", new, 3)
    scored = model.score(given, [(x, relation, y) for relation in first["entity"]])
    np.testing.assert_allclose(first["probability"], scored["probability"], rtol=1e-4)
    assert last.select("entity", "known").row(0) == (old, True)

    (folder / "asked.tsv").write_text(f"head\trelation\ttail\n{x}\t?\t{y}\n")
    run = command("predict", "family.model", "facts.tsv", "--queries", "asked.tsv", "--explain")
    assert run.out.splitlines()[1].split()[3] == new and "Chain: " in run.out
    for query, message in {f"?({x}, ?)": "nor a query two", f"?({x})": "no relation of 1"}.items():
        with pytest.raises(InputError, match=message):
            model.predict(given, query)
    with pytest.raises(InputError, match="cannot have a"):
        model.score(given, f"?({x}, {y})")


def test_a_model_of_labels_shows_given_answers_once():
    tree = family(60, seed=2)
    facts, labels = tree.facts(), tree.labels("grandparent")
    model = factfill.fit(facts, labels=labels, steps=100, quiet=True)
    _, child, grandparent = fact = next(iter(labels))
    answers = model.predict([facts, facts_of([fact])], f"grandparent({child}, ?)")
    assert answers.filter(known=True)["entity"].to_list() == [grandparent]
    assert answers["entity"].is_unique().all() and len(answers) > 1


def test_candidates_that_the_graph_lacks_are_left_out(model, strangers, caplog):
    given, missing = strangers
    _, child, father = next(iter(missing.only(["father"])))
    answers = model.predict(given, f"father({child}, ?)", candidates=["nobody", father, "nemo"])
    assert answers["entity"].to_list() == [father] and "Left out 2 candidates" in caplog.text
    with pytest.raises(InputError, match="no name that is in the facts"):
        model.predict(given, f"father({child}, ?)", candidates=["nobody"])
