"""Learning programs: what is found, what is not, and how it is explained."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import command, facts_of, random_rows, run_clingo, with_facts

import factfill
from factfill.datasets import family
from factfill.io import format_query
from factfill.kernels.program import (
    EQUAL,
    FIRST_CONSTANT,
    Language,
    count_covered,
    find_patterns,
    pack,
)


def learn(facts, labels, **options):
    return factfill.fit(
        facts_of(facts), labels=labels, **{"model": "program", "quiet": True} | options
    )


def truth(rules, facts):
    return {atom for atom in run_clingo(with_facts([rules], facts)) if atom[0] == "t"}


def derived(model, facts):
    inferred = model.infer(facts_of(facts))["relation", "arguments"]
    return {(relation, *names) for relation, names in inferred.iter_rows()}


def labelled(names, true):
    return pl.DataFrame({"relation": "t", "arguments": [[x] for x in names], "label": list(true)})


@given(seed=st.integers(0, 1000), longest=st.sampled_from([1, 5, 200]))
def test_covered_examples_are_counted_as_by_hand(seed, longest):
    rng = np.random.default_rng(seed)
    example = np.arange(30).repeat(rng.integers(1, longest + 1, 30))
    sets, tests = (rng.random((n, len(example))) < rng.random((n, 1)) ** 3 for n in (3, 5))
    last = np.diff(example, append=30) > 0
    counts = count_covered(pack(sets), pack(tests), pack(last), pack(last & (example < 12)), 0)
    for i, j in product(range(3), range(5)):
        covered = np.unique(example[sets[i] & tests[j]])
        assert counts[:, i, j].tolist() == [(covered < 12).sum(), (covered >= 12).sum()]


@given(seed=st.integers(0, 1000))
def test_patterns_are_found_as_by_hand(seed):
    facts, rng = facts_of(random_rows(seed, (2, 3, 1), 6, 30)), np.random.default_rng(seed)
    rows, slots = rng.integers(-1, len(facts.entities), size=(70, 3)), facts.schema.slots
    constants, expected = rng.random(slots) < 0.5, {}
    for row, values in enumerate(rows.tolist()):
        for relation, arguments in zip(*(x.tolist() for x in facts.claims()), strict=True):
            first, arity = facts.schema.first_slot[relation], facts.schema.arities[relation]
            options = [
                [-1, *[FIRST_CONSTANT - e] * int(constants[first + at])]
                + [column for column in range(3) if values[column] == e]
                for at, e in enumerate(arguments[:arity])
            ]
            for terms in filter(lambda terms: max(terms) >= 0, product(*options)):
                expected.setdefault((relation, *terms, -1, -1)[:4], []).append(row)
        for i, j in ((1, 0), (2, 0), (2, 1)):
            if values[i] == values[j] >= 0:
                expected.setdefault((EQUAL, i, j, -1), []).append(row)
    language = Language(np.full(slots, 7, np.uint64), constants, np.ones(slots, bool), np.uint64(0))
    keys, bits, several, _ = find_patterns(facts.graph, language, rows, np.full(70, -1, np.int32))
    masks = np.unpackbits(bits.view(np.uint8), axis=1, bitorder="little")
    found = zip(map(tuple, keys.tolist()), masks, several, strict=True)
    assert {key: (set(mask.nonzero()[0]), many) for key, mask, many in found} == {
        key: (set(listed), len(set(listed)) < len(listed)) for key, listed in expected.items()
    }


def scenes(seed, count=200):
    """Scenes of blocks. Their numbers are also sizes, which have nothing to do with them."""
    rng, rows = np.random.default_rng(seed), []
    for scene in range(count):
        for block in (f"b{scene}_{i}" for i in range(rng.integers(2, 5))):
            rows += [("has", str(scene), block), ("size", block, str(rng.integers(6)))]
            rows += [("colour", block, str(rng.choice(["red", "green", "blue"])))]
            rows += [("upright", block)] * int(rng.random() < 0.5)
    return rows


def graph(seed, count=100):
    heads, steps = np.random.default_rng(seed).integers(count, size=(2, int(1.3 * count)))
    return [("edge", f"n{x}", f"n{x - x % 20 + y % 20}") for x, y in zip(heads, steps, strict=True)]


def numbers(seed, count=100):
    return [("zero", "0"), *(("next", str(i), str(i + 1)) for i in range(count - 1))]


BRANCHES = 't(X) :- has(X, A), colour(A, "red"), upright(A), has(X, B), colour(B, "blue").'
RULES = {
    "branches and constants": (scenes, BRANCHES),
    "a cycle": (scenes, "t(X) :- has(X, A), has(X, B), size(A, S), size(B, S), A != B."),
    "negation": (scenes, 't(X) :- has(X, A), colour(A, "green"), not upright(A).'),
    "two clauses": (scenes, BRANCHES + ' t(X) :- has(X, A), size(A, "0"), colour(A, "green").'),
    "a constant in the head": (
        scenes,
        't(X, "red") :- has(X, A), size(A, "1"). '
        't(X, "blue") :- has(X, A), upright(A), size(A, "2").',
    ),
    "reachability": (graph, "t(X, Y) :- edge(X, Y). t(X, Y) :- edge(X, A), t(A, Y)."),
    "even": (numbers, "t(X) :- zero(X). t(X) :- t(A), next(A, B), next(B, X)."),
}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_is_learned_from_true_labels_and_clingo_runs_the_program(name):
    generate, rules = RULES[name]
    small, large = generate(0), generate(1, 600)
    model = learn(small, facts_of(truth(rules, small)), model="auto")
    assert list(model.parts) == ["program"] and model.summary["verdict"] == "learned"
    printed = "\n".join(model.rules(facts_of(small))["rule"])
    assert derived(model, large) == truth(rules, large) == truth(printed, large)


def test_flipped_labels_leave_the_rule_and_lower_its_probability():
    facts, other, names = scenes(0, 400), scenes(1), list(map(str, range(400)))
    true, rng = truth(BRANCHES, facts), np.random.default_rng(0)
    model = learn(
        facts, labelled(names, ((("t", x) in true) != (rng.random() < 0.15) for x in names))
    )
    assert derived(model, other) == truth(BRANCHES, other)
    assert 0.75 < model.infer(facts_of(other))["probability"].max() < 0.93


@pytest.mark.parametrize("seed", range(3))
def test_coin_flips_give_no_program_and_say_so(seed, caplog):
    facts, flips = scenes(seed, 120), np.random.default_rng(seed).random(120) < 0.5
    model = learn(facts, labelled(map(str, range(120)), flips.tolist()))
    assert "No program was found for 't'" in caplog.text and model.summary["verdict"] != "learned"
    assert model.rules(facts_of(facts)).is_empty() and not derived(model, facts)


SMELLS = [("smell", f"b{i}", ["sour", "sweet", "plain"][i % 3]) for i in range(36)]
SMELLS += [("colour", f"b{i}", ["red", "blue"][i // 5 % 2]) for i in range(36)]


def test_a_handful_of_labels_is_enough_for_a_cautious_program():
    model = learn(SMELLS, labelled((f"b{i}" for i in range(7)), (i % 3 == 0 for i in range(7))))
    rules = model.rules(facts_of(SMELLS))
    assert rules["rule"].to_list() == ['t(X) :- smell(X, "sour").']
    assert (
        model.summary["verdict"] == "too little to tell" and 0.5 < rules["probability"][0] <= 0.76
    )


def test_a_few_of_many_true_tuples_give_the_rule_and_a_warning(caplog):
    tree = family(300, seed=1)
    model = learn(list(tree.facts()), facts_of(list(tree.labels("grandparent"))[::12]))
    assert "list some false ones too" in caplog.text
    found = factfill.read(model.infer(tree.facts(), min_probability=0.03)["relation", "arguments"])
    assert set(found) == set(tree.labels("grandparent"))


def test_constants_are_the_only_names_in_the_file_and_can_be_ruled_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    facts_of(SMELLS).to_frame().write_ndjson("facts.jsonl")
    labelled((f"b{i}" for i in range(36)), (i % 3 == 0 for i in range(36))).write_ndjson("t.jsonl")
    fit = "fit", "facts.jsonl", "--labels", "t.jsonl", "--model", "program", "-o"
    assert "holds the 1 name" in command(*fit, "named").err
    assert "holds" not in command(*fit, "plain", "--inductive").err
    named, plain = ((tmp_path / name).read_bytes() for name in ("named", "plain"))
    assert b'"sour' in named and b"sweet" not in named and b"sour" not in plain
    assert not derived(factfill.load("named"), [("smell", "b0", "fresh"), ("colour", "b0", "red")])


def test_a_hub_does_not_hide_the_rule():
    rng = np.random.default_rng(0)
    facts = [("based_in", f"d{i}", f"c{i % 9}") for i in range(40)]
    for i in range(5000):
        facts += [("works_in", f"p{i}", f"d{rng.integers(40)}"), ("sex", f"p{i}", "fm"[i % 2])]
    rule = "t(X, Y) :- works_in(X, A), based_in(A, Y)."
    model = learn(facts, facts_of(truth(rule, facts)), model="auto")
    assert model.rules(facts_of(facts))["rule"].to_list() == [rule]


def test_small_numbers_are_ids_after_all_if_nothing_else_fits():
    facts = [("boss", str(i), str(i // 10)) for i in range(1, 300)]
    rule = "t(X, Y) :- boss(X, A), boss(A, Y)."
    other = [("boss", f"e{i}", f"e{i // 3}") for i in range(1, 300)]
    assert derived(learn(facts, facts_of(truth(rule, facts))), other) == truth(rule, other)


@pytest.mark.parametrize("name", ["reachability", "even", "two clauses", "negation"])
def test_evidence_is_a_proof(name):
    generate, rules = RULES[name]
    facts, true = generate(0), sorted(truth(rules, generate(0)))
    model = learn(facts, facts_of(true))
    claims = [format_query(relation, names) for relation, *names in true[:: len(true) // 12]]
    for explained in model.explain(facts_of(facts), claims):
        assert set(explained.evidence) <= set(facts) and set(facts).isdisjoint(explained.absent)
        assert explained.claim in truth(explained.rule, explained.evidence)
        assert name != "even" or len(explained.evidence) == int(explained.claim[1]) + 1


def test_a_recursive_proof_is_a_shortest_chain_in_order():
    facts = graph(0)
    model = learn(facts, facts_of(truth(RULES["reachability"][1], facts)))
    ring = facts_of([("edge", x, y) for x, y in ("ab", "bc", "cd", "de", "ea", "bd")])
    assert "Chain: a -edge-> b -edge-> d -edge-> e\n" in str(model.explain(ring, "t(a, e)"))


def test_a_fit_from_a_program_keeps_it_if_it_is_still_right():
    facts, more = scenes(0), scenes(2, 12)
    first = learn(facts, facts_of(truth(BRANCHES, facts)))
    second = learn(more, facts_of(truth(BRANCHES, more)), model="auto", start=first)
    assert second.parts["program"].clauses == first.parts["program"].clauses
