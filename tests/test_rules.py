"""Learning from labels, and deriving with what was learned."""

from pathlib import Path

import numpy as np
import pytest
from support import command, facts_of, write_triples

import factfill
from factfill import InputError
from factfill.datasets import family
from factfill.evaluation import Confusion, average_precision, best_f1
from factfill.models.anchored import predict_rules

SMALL, NEW = family(400, seed=1), family(1000, seed=2)
JSONL = "--format", "jsonl"


@pytest.fixture(scope="module")
def uncle():
    return factfill.fit(SMALL.facts(), labels=SMALL.labels("uncle"), steps=300, quiet=True)


def derived(model, facts, **options):
    return set(factfill.read(model.infer(facts, **options)))


def test_a_rule_with_negation_is_exact_on_a_new_tree(uncle):
    assert derived(uncle, NEW.facts()) == set(NEW.labels("uncle"))


@pytest.mark.parametrize(
    ("model", "targets", "settings"),
    [
        ("anchored", ["has_father", "family_of_three"], {}),
        ("spaloc", ["has_father", "grandparent", "three_generations"], {"depth": 3}),
        ("spaloc", ["has_father"], {"paper": True, "depth": 2, "tau": 1}),
        ("nlm", ["grandparent"], {"depth": 3, "width": 8, "subgraph": 12}),
    ],
    ids=str,
)
def test_each_network_learns_and_survives_its_file(model, targets, settings, tmp_path):
    trees, new = family(50, trees=16, seed=1), family(50, seed=3)  # with many who lack parents
    labels = trees.labels(*targets)
    fitted = factfill.fit(
        trees.facts(), labels=labels, model=model, steps=250, quiet=True, **settings
    )
    fitted.save(tmp_path / "m")
    assert derived(factfill.load(tmp_path / "m"), new.facts()) == set(new.labels(*targets))


def shop(seed):
    """`trusted(x, z)`: x bought from z something that is `good`. `vain(x, x)`: x likes x."""
    rng = np.random.default_rng(seed)
    bought = [
        ("bought", f"c{i % 100}", f"i{rng.integers(150)}", f"s{rng.integers(60)}")
        for i in range(200)
    ]
    good = [("good", f"i{i}") for i in range(150) if rng.random() < 0.5]
    likes = [
        ("likes", f"c{i}", f"c{i if rng.random() < 0.5 else rng.integers(100)}") for i in range(100)
    ]
    labels = {("trusted", x, z) for _, x, item, z in bought if ("good", item) in good}
    return facts_of(bought + good + likes), labels | {("vain", x, x) for _, x, y in likes if x == y}


@pytest.mark.parametrize("model", ["auto", "anchored"])
def test_unary_and_ternary_inputs_and_repeated_entities(model):
    facts, labels = shop(0)
    fitted = factfill.fit(facts, labels=facts_of(list(labels)), model=model, quiet=True)
    facts, labels = shop(1)
    assert derived(fitted, facts) == labels


def test_many_small_worlds_train_as_well():
    worlds = family(20, trees=40, seed=4)
    model = factfill.fit(worlds.facts(), labels=worlds.labels("grandparent"), steps=200, quiet=True)
    assert derived(model, NEW.facts()) == set(NEW.labels("grandparent"))


def test_no_budget_cuts_an_answer(uncle, monkeypatch):
    kids = [("son", "granny", f"u{i}") for i in range(3000)] + [
        ("mother", f"u{i}", "granny") for i in range(3000)
    ]
    facts = facts_of([*kids, ("father", "x", "u0"), ("son", "u0", "x")])
    monkeypatch.setattr(
        predict_rules, "_FIRST_BUDGET", predict_rules._FIRST_BUDGET._replace(rows=1, links=2)
    )
    assert derived(uncle, facts) == {("uncle", "x", f"u{i}") for i in range(1, 3000)}


@pytest.mark.parametrize("model", ["anchored", "spaloc"])
def test_with_marked_negatives_unlisted_tuples_do_not_count(model):
    """Most grandparents are not listed. Were they taken as false, none would be derived."""
    true = list(SMALL.labels("grandparent"))[::4]
    false = [*SMALL.labels("uncle", "mg_uncle"), *SMALL.facts()]
    rows = [(x, "grandparent", y, int(r == "grandparent")) for r, x, y in true + false]
    grandparents = {row[1:] for row in SMALL.labels("grandparent")}
    rows = [row for row in rows if row[3] or (row[0], row[2]) not in grandparents]
    labels = [("head", "relation", "tail", "label"), *rows]
    fitted = factfill.fit(SMALL.facts(), labels=labels, model=model, depth=3, steps=200, quiet=True)
    assert fitted.evaluate(SMALL.facts(), SMALL.labels("grandparent"))["recall"] > 0.95
    result = fitted.evaluate(SMALL.facts(), labels)
    assert result["accuracy"] > 0.98 and result["queries"] == len(set(rows))


def test_labels_among_the_facts_are_not_inputs(uncle, caplog):
    facts = [NEW.facts(), [("p1", "uncle", "p999")]]
    assert derived(uncle, facts) == set(NEW.labels("uncle"))
    assert "Not used as inputs: 1 fact" in caplog.text
    assert uncle.score(facts, suspicious=True)["probability"][0] < 0.01


def test_score_and_predict_agree_with_the_labels(uncle):
    facts, true = NEW.facts(), set(NEW.labels("uncle"))
    _, x, y = min(true)
    names = facts.entities.to_list()
    scored = uncle.score(facts, [(x, "uncle", name) for name in names])
    assert (scored["probability"] > 0.5).to_list() == [("uncle", x, name) in true for name in names]
    for query, side in ((f"uncle({x}, ?)", 2), (f"uncle(?, {y})", 1)):
        answers = uncle.predict(facts, query, top=1000)
        expected = {row[side] for row in true if row[3 - side] == (x, y)[2 - side]}
        assert set(answers.filter(answers["probability"] > 0.5)["entity"]) == expected


def test_commands(uncle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uncle.save("m")
    write_triples("facts.tsv", NEW.facts())
    true = list(NEW.labels("uncle"))
    assert command("infer", "m", "facts.tsv", "-o", "out.tsv").status == 0
    assert list(factfill.read("out.tsv")) == true
    assert len(command("infer", "m", "facts.tsv", *JSONL).records) == len(true)
    assert command("infer", "m", "facts.tsv", "--min-probability", 1, "-o", "none.csv").status == 0
    assert Path("none.csv").read_text() == "head,relation,tail,probability\n"

    write_triples("test.tsv", [*true[10:], ("uncle", "p1", "stranger")])
    (result,) = command("evaluate", "m", "facts.tsv", "--test", "test.tsv", *JSONL).records
    assert (result["protocol"], result["false_positives"], result["false_negatives"]) == (
        "labels",
        10,
        1,
    )
    assert result["precision"] == pytest.approx(1 - 10 / len(true))

    fit = "fit", "facts.tsv", "--labels", "out.tsv", "--steps", 1, "-o", "s"
    assert command(*fit, "--model", "spaloc", "--depth", 2, "--sparsity", "l1").status == 0
    assert "Layer 2, arity 2" in command("infer", "s", "facts.tsv", "--density").err
    assert command(*fit[:-1], "s2", "--from", "s").status == 0
    assert "does not apply" in command(*fit, "--model", "nlm", "--epsilon", 0.1).err


def test_bad_labels_are_explained():
    facts, header = SMALL.facts(), ("head", "relation", "tail", "label")
    for labels, message in [
        ([header, ("p1", "r", "p2", 1), ("p1", "r", "p2", 0)], "row 3: .*both true and false"),
        ([header, ("p1", "r", "p2", 0)], "no tuple is labelled true"),
        ([("nobody", "r", "nemo")], "No true label of 'r'"),
        (facts, "nothing to derive them from"),
    ]:
        with pytest.raises(InputError, match=message):
            factfill.fit(facts, labels=labels)


def test_figures_worked_out_by_hand():
    confusion = Confusion(true=4, false=10, true_positives=3, false_positives=2)
    figures = confusion.figures()
    for name, value, baseline in [
        ("accuracy", (3 / 4 + 8 / 10) / 2, 1 / 2),
        ("precision", 3 / 5, 4 / 14),
        ("recall", 3 / 4, 5 / 14),
        ("f1", 6 / 9, 8 / 18),
    ]:
        assert (figures[name].value, figures[name].baseline) == pytest.approx((value, baseline))
        assert 0 < figures[name].low < value < figures[name].high < 1
    assert confusion.errors() == {"false_positives": 2, "false_negatives": 1}
    assert Confusion(4, 10, 0, 0).figures()["precision"][:3] == (0, 0, 1)
    # One true tuple comes first, one ties for second, and one has no score.
    area = average_precision(np.array([3.0, 2, 2, 1]), np.array([1, 1, 0, 0], bool), 3, 0.1)
    assert area.value == pytest.approx((1 + 2 / 3 + 0.1) / 3)
    # No threshold can part the tie, so the best takes three tuples, two of the three true ones.
    assert best_f1(np.array([3.0, 2, 2, 1]), np.array([1, 1, 0, 0], bool), 3) == pytest.approx(
        2 / 3
    )
