"""Evidence and rules, against the family's definitions and against clingo."""

import itertools
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import clubs, command, facts_of, random_rows, run_clingo, with_facts, write_triples
from test_reading import names

import factfill
from factfill.datalog import ANY, DIFFERENT, Atom, Clause, clause_text, count_clause
from factfill.datasets import family
from factfill.explain import Explanation, Explanations, _theory, split_reasons
from factfill.explain._notation import chain_text
from factfill.io import format_query
from factfill.stopping import TooCostly

NEW = family(1000, seed=9)


@cache
def learned(target):
    small = family(600, seed=1)
    return factfill.fit(small.facts(), labels=small.labels(target), model="anchored", quiet=True)


def proves(target, claim, evidence):
    """Whether these facts alone hold the generations that the target's definition asks for."""
    up = {(x, y) if r in ("father", "mother") else (y, x) for r, x, y in evidence}
    male = {y for r, _, y in evidence if r in ("father", "son")}
    above = [{claim[0]}]
    for _ in range(3):
        above.append({y for x, y in up if x in above[-1]})
    if target == "grandparent":
        return claim[1] in above[2]
    return claim[1] in male and any((claim[1], parent) in up for parent in above[2])


@pytest.mark.parametrize("target", ["grandparent", "uncle"])
def test_clingo_derives_exactly_the_true_facts_from_the_rules(target):
    rules = learned(target).rules(family(600, seed=1).facts())
    assert rules["coverage"][-1] == 1 and (rules["agreement"] == 1).all() and len(rules) <= 8
    derived = run_clingo(with_facts(rules["rule"], NEW.facts()))
    assert derived - set(NEW.facts()) == set(NEW.labels(target))


@pytest.mark.parametrize("target", ["grandparent", "uncle"])
def test_evidence_is_a_short_proof(target):
    facts, true = NEW.facts(), list(NEW.labels(target))[::97]
    for explained in learned(target).explain(facts, facts_of(true)):
        assert set(explained.evidence) <= set(facts) and len(explained.evidence) <= 4
        assert explained.probability > 0.5 and proves(
            target, explained.claim[1:], explained.evidence
        )


def test_the_father_is_no_uncle_because_he_is_the_father():
    facts = NEW.facts()
    fathers = {x: y for _, x, y in facts.only(["father"])}
    child, father = next((x, y) for x, y in fathers.items() if y in fathers)
    (found,) = learned("uncle").explain(facts, f"uncle({child}, {father})")
    assert found.probability < 0.1 and found.against == [("father", child, father)]
    assert found.basis == "absence" and f"absence of father({child}, {father})" in str(found)
    uncle = next(
        y
        for _, x, y in NEW.labels("uncle")
        if (fathers[x], fathers.get(fathers[x]))
        and fathers.get(fathers[x]) == fathers[y]
        and (child := x)
    )
    assert learned("uncle").explain(facts, f"uncle({child}, {uncle})")[0].absent == [
        ("father", child, uncle)
    ]


def test_confidence_is_counted_on_labels_or_not_given(tmp_path):
    model, facts, half = learned("grandparent"), NEW.facts(), list(NEW.labels("grandparent"))[::2]
    alone = model.rules(facts)
    assert alone["confidence"].is_null().all() and alone["support"].is_null().all()
    counted = model.rules([facts, facts_of(half)])
    assert counted["confidence"].mean() == pytest.approx(0.5, abs=0.15)
    assert (counted["agreement"] == 1).all()
    model.save(tmp_path / "m")
    write_triples(tmp_path / "facts.tsv", facts)
    program = command("rules", tmp_path / "m", tmp_path / "facts.tsv").out
    assert "% agreement 1.000" in program and "confidence" not in program


@pytest.mark.parametrize("limit", ["_MOST_STEPS", "_MOST_CLAUSE_STEPS"])
def test_a_search_that_is_cut_short_says_so_and_shows_no_stray_path(limit, monkeypatch, caplog):
    monkeypatch.setattr(_theory, limit, 100)
    facts, claim = NEW.facts().without([]), facts_of(list(NEW.labels("uncle"))[:1])
    assert learned("uncle").rules(facts).is_empty() and "was cut short" in caplog.text
    (found,) = learned("uncle").explain(facts, claim)
    assert found.probability > 0.5 and (found.basis, found.evidence) == ("unknown", [])


def test_chains_join_the_claim_and_removing_them_does_what_is_said(model, strangers):
    facts, missing = strangers
    found = model.explain(facts, missing)
    chained = [explained for explained in found if explained.basis == "chain"]
    assert len(chained) > 0.85 * len(found)
    for explained in chained:
        assert set(explained.evidence) <= set(facts) and len(explained.evidence) <= 10
        assert explained.probability_without < explained.probability
        for chain in explained.chains:
            assert explained.claim[1] in chain[0][1:] and explained.claim[2] in chain[-1][1:]
            assert all(set(a[1:]) & set(b[1:]) for a, b in itertools.pairwise(chain))
    for explained in chained[::9]:
        rest = facts_of(
            [*(set(facts) - set(explained.evidence)), *(("zz", e) for e in facts.entities)]
        )
        again = model.score(rest, facts_of([explained.claim]))["probability"][0]
        assert again == pytest.approx(explained.probability_without, abs=0.05)


def test_it_says_when_no_chain_carries_the_score():
    given, missing = clubs(0)
    factors = factfill.fit(given, model="rescal", trials=1, quiet=True).explain(given, missing)
    assert {(explained.basis, len(explained.evidence)) for explained in factors} == {("factors", 0)}
    assert "latent factors" in str(factors)
    rows = [
        row
        for i in range(200)
        for row in [
            ("pet", f"a{i}"),
            ("has", f"b{i}", f"c{i}"),
            ("has", f"a{i}", f"d{i}"),
            ("tame", f"a{i}"),
        ]
    ]
    facts = facts_of(rows[:-1])
    (tame,) = factfill.fit(facts, target="tame", steps=30, inductive=True).explain(
        facts, "tame(a199)"
    )
    assert tame.basis == "types" and "types of the entities" in str(tame)


def test_a_wide_claim_is_explained():
    rng = np.random.default_rng(0)
    deals = [tuple(f"p{i}" for i in rng.choice(60, 3, replace=False)) for _ in range(200)]
    facts = facts_of(
        [row for a, b, c in deals for row in [("sold", a, b, c), ("paid", b, c, a)]][:-1]
    )
    model = factfill.fit(facts, target="paid", steps=80, depth=2, inductive=True, quiet=True)
    a, b, c = deals[-1]
    assert model.explain(facts, format_query("paid", [b, c, a]))[0].chains[0] == [("sold", a, b, c)]
    assert model.rules(facts)["rule"][0] == "paid(X, Y, Z) :- sold(Z, X, Y)."


def test_support_and_confidence_are_what_clingo_counts(model, strangers):
    facts = strangers[0]
    rules = model.rules(facts, target="grandparent")
    assert rules["coverage"].is_sorted() and rules["coverage"][-1] > 0.9
    for _, rule, support, confidence, _ in rules.iter_rows():
        atoms = run_clingo(with_facts([rule.replace("grandparent", "derived", 1)], facts))
        derived = {("grandparent", *atom[1:]) for atom in atoms if atom[0] == "derived"}
        assert (len(derived & set(facts)), support / len(derived)) == (support, confidence)


@given(seed=st.integers(0, 1000))
def test_clauses_are_solved_as_clingo_solves_them(seed):
    facts, rng = facts_of(random_rows(seed, (2, 3, 1, 2), 6, 50)), np.random.default_rng(seed)
    x, y, z = rng.integers(3, size=3).tolist()
    body = Atom(0, (0, 2)), Atom(1, (x, 1, 2)), Atom(2, (y,))
    tests = Atom(DIFFERENT, (0, 1)), Atom(0, (z, 1), True), Atom(1, (ANY, z, ANY), seed % 2 == 0)
    clause = Clause(Atom(3, (0, 1)), body[: 2 + seed % 2], tests[seed % 3 :])
    text = clause_text(facts.schema, clause).replace("k3", "derived", 1)
    derived = {("k3", *a[1:]) for a in run_clingo(with_facts([text], facts)) if a[0] == "derived"}
    (right,), count = count_clause(facts, clause, [facts], np.arange(len(facts.entities)), np.inf)
    assert (len(right), count) == (len(derived & set(facts)), len(derived))


def test_a_clause_through_a_hub_is_counted_exactly_or_given_up():
    """Each of the two has 900 million solutions."""
    people = [f"p{i}" for i in range(30_000)]
    facts = facts_of(
        [("in", x, "town") for x in people] + [("talks", x, "irish") for x in people[5:]]
    )
    starts, neighbours = np.arange(len(facts.entities)), (Atom(0, (0, 2)), Atom(0, (3, 2)))
    local = Clause(Atom(1, (0, 1)), (*neighbours, Atom(1, (3, 1))))
    (right,), count = count_clause(facts, local, [facts], starts, 600_000)
    assert (len(right), count) == (29_995, 30_000)
    everyone = Clause(Atom(1, (0, 3)), neighbours)
    assert count_clause(facts, everyone, [facts], starts[:50], 600_000) is None
    with pytest.raises(TooCostly):
        count_clause(facts, everyone, [facts], starts, np.inf)


HOSTILE = st.sampled_from(['"); x(', "<script>", "not", "fact", "a\nb", "%* c", "Ann", "a\n", "\\"])


@given(head=names | HOSTILE, body=names | HOSTILE, entity=names | HOSTILE)
def test_any_name_stays_text_in_a_rule(head, body, entity):
    facts = facts_of([(head, "a", "b"), (body, entity, "c")])
    ids = facts.schema.ids
    rule = clause_text(facts.schema, Clause(Atom(ids[head], (0, 1)), (Atom(ids[body], (1, 0)),)))
    expected = {(head, y, x) for r, x, y in facts if r == body}
    assert run_clingo(with_facts([rule], facts)) == set(facts) | expected


def test_commands(folder, strangers):
    apply, (relation, x, y) = ("family.model", "facts.tsv"), list(strangers[1])[-1]
    claim = format_query(relation, [x, y])
    (line,) = command("explain", *apply, "-q", claim, "--format", "jsonl").records
    evidence = {(fact["relation"], *fact["arguments"]) for fact in line["evidence"]}
    assert line["arguments"] == [x, y] and evidence and evidence <= set(strangers[0])
    assert "head" not in line and "tail" not in line
    assert "Chain: " in command("explain", *apply, "-q", claim).out
    assert "cannot have a ?" in command("explain", *apply, "-q", f"{relation}({x}, ?)").err
    ask = "predict", *apply, "-q", f"{relation}({x}, ?)", "--explain", "--top", 4
    answers = command(*ask, "--format", "jsonl").records[0]["answers"]
    assert next(a for a in answers if a["entity"] == y)["evidence"] == line["evidence"]
    assert "Chain: " in command(*ask).out
    assert (
        command("rules", *apply, "--target", relation, "--with-facts", "-o", "all.lp").status == 0
    )
    missing = set(strangers[1].only([relation]))  # the rules come from a sample, so may miss a few
    assert len(missing & run_clingo(Path("all.lp").read_text())) >= 0.8 * len(missing)


CHAINS = {
    "a -father-> b <-son- c": [("father", "a", "b"), ("son", "c", "b")],
    "a <-son- b": [("son", "b", "a")],
    "a -knows-> a -likes-> b": [("knows", "a", "a"), ("likes", "a", "b")],
    "tall(a), a <-r- b": [("tall", "a"), ("r", "b", "a")],
    "a -r-> b, sold(c, b, d), d <-r- e": [
        ("r", "a", "b"),
        ("sold", "c", "b", "d"),
        ("r", "e", "d"),
    ],
    'a -"is, {}"-> "b -r-> c" <-part-of- Ann Lee': [
        ("is, {}", "a", "b -r-> c"),
        ("part-of", "Ann Lee", "b -r-> c"),
    ],
}


@pytest.mark.parametrize(("text", "chain"), CHAINS.items())
def test_arrows_point_from_head_to_tail(text, chain):
    assert chain_text(chain, "a") == text


def explanation(claim, fact):
    return Explanation(claim, 0, 0.5, "chain", [[fact]], [fact], 0, [fact], [], None)


@given(name=names | HOSTILE | st.sampled_from(["a | b", '" | ', "\\|"]))
def test_no_name_splits_a_reason(name):
    found = Explanations([explanation(("r", name, "b"), (name, "b", name))])
    assert split_reasons(found.to_frame()["why"][0]) == list(found[0].lines())


def test_the_frame_ends_with_the_head_and_tail_of_pairs():
    claims = ("r", "a", "b"), ("r", "a"), ("r", "a", "b", "c")
    frame = Explanations(explanation(claim, ("s", "a")) for claim in claims).to_frame()
    assert frame.columns[-2:] == ["head", "tail"]
    assert frame.select("head", "tail").rows() == [("a", "b"), (None, None), (None, None)]
    assert Explanations().to_frame().schema == frame.schema
