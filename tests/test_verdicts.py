"""What `fit` and `evaluate` say of a model, when it has learned and when it has not."""

import numpy as np
import pytest
from support import command, facts_of, random_rows

import factfill
from factfill import InputError
from factfill.datasets import family
from factfill.evaluation import LabelCounts, LabelledPredictions, Predictions
from factfill.memory import TooLarge
from factfill.models.spaloc.predict import MachineDeriver
from factfill.store import Labels
from factfill.training import Examples

TREE = family(400, seed=1)
FACTS, PEOPLE = TREE.facts(), TREE.facts().entities.to_list()
GRANDPARENTS = list(TREE.labels("grandparent"))
QUICK = {"model": "anchored", "depth": 3, "steps": 100, "quiet": True}


def prolog(path, true, false=()):
    sides = ("pos", true), ("neg", false)
    atoms = (f"{side}({r}({', '.join(rest)})).\n" for side, rows in sides for r, *rest in rows)
    path.write_text("".join(atoms))
    return path


def coin_flips(path, arity, listed, seed):
    rng = np.random.default_rng(seed)
    pairs = {("lucky", *rng.choice(PEOPLE, 2)) for _ in range(500)}
    if listed:  # pairs that the network can reach
        pairs = {("lucky", x, y) for _, x, y in GRANDPARENTS}
    tuples = [("lucky", x) for x in PEOPLE] if arity == 1 else sorted(pairs)
    true = {each for each in tuples if rng.random() < 0.5}
    return prolog(path, sorted(true), [each for each in tuples if listed and each not in true])


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("arity", [1, 2])
def test_coin_flips_are_not_learned(arity, listed, seed, tmp_path, caplog):
    labels = coin_flips(tmp_path / "labels.pl", arity, listed, seed)
    model = factfill.fit(FACTS, labels=labels, seed=seed, **QUICK)
    assert model.summary["verdict"] == "not learned" and "Nothing was learned" in caplog.text
    assert model.infer(FACTS, min_probability=0.7).is_empty()
    fresh = coin_flips(tmp_path / "fresh.pl", arity, listed, seed + 10)
    assert model.evaluate(FACTS, fresh)["verdict"] == "not learned"


@pytest.mark.parametrize(("count", "verdict"), [(600, "not learned"), (20, "too little to tell")])
def test_spaloc_without_labels_gets_a_verdict_too(count, verdict):
    facts = facts_of(random_rows(0, entities=count // 3, count=count))
    model = factfill.fit(facts, model="spaloc", steps=10, width=4, batch=8, subgraph=4, quiet=True)
    assert model.summary["verdict"] == verdict and model.predictor.statistics.entities == len(
        facts.entities
    )
    assert model.score(facts, suspicious=True)["probability"].max() < 0.5


def test_knowing_the_kind_of_entity_is_not_learning():
    rng = np.random.default_rng(0)
    facts = facts_of([("part", f"toy{i // 4}", f"piece{i}") for i in range(1200)])
    labels = facts_of([("lucky", f"toy{i}") for i in range(300) if rng.random() < 0.65])
    summary = factfill.fit(facts, labels=labels, **QUICK).summary
    assert summary["verdict"] == "not learned" and summary["validation"]["baseline"] > 0.7


@pytest.mark.parametrize("model", ["anchored", "spaloc"])
def test_the_figure_is_what_infer_delivers_on_labels_that_were_not_trained_on(model, tmp_path):
    rng, held = np.random.default_rng(0), set(PEOPLE[::3])
    sons = {y for _, _, y in FACTS.only(["son"])}
    true = {("noisy", x) for x in PEOPLE if (x in sons) != (rng.random() < 0.15)}
    files = []
    for inside in (False, True):
        rows = {("noisy", x) for x in PEOPLE if (x in held) == inside}
        files.append(prolog(tmp_path / f"{inside}.pl", sorted(rows & true), sorted(rows - true)))
    fitted = factfill.fit(FACTS, labels=files[0], valid=files[1], **QUICK | {"model": model})
    inferred = fitted.infer(FACTS)
    derived = {("noisy", x) for (x,) in inferred["arguments"] if x in held}
    wanted = {each for each in true if each[1] in held}
    figure, result = fitted.summary["validation"], fitted.evaluate(FACTS, files[1])
    assert figure["value"] == pytest.approx(
        2 * len(derived & wanted) / (len(derived) + len(wanted))
    )
    assert figure["baseline"] < figure["low"] < figure["value"] < figure["high"] < 1
    assert (result["f1"], result["verdict"]) == (pytest.approx(figure["value"]), "learned")
    assert inferred["probability"].mean() == pytest.approx(0.85, abs=0.1)
    for name in ("accuracy", "precision", "recall", "f1", "auc_pr"):
        assert result[f"{name}_baseline"] < result[f"{name}_low"] < result[f"{name}_high"]


def test_a_handful_is_too_little_to_tell_but_is_derived_once_values_are_relations(tmp_path):
    smells = ["sour", "sweet", "none"] * 12
    colours = [("colour", f"i{i}", f"c{i % 2}") for i in range(36)]
    harmful = [("harmful", f"i{i}") for i in range(0, 36, 3)]
    files = {
        "values": [("smell", f"i{i}", smell) for i, smell in enumerate(smells)],
        "relations": [(f"smell_{smell}", f"i{i}") for i, smell in enumerate(smells)],
    }
    labels = prolog(tmp_path / "labels.pl", harmful)
    for name, rows in files.items():
        text = "".join(f"{r}({', '.join(rest)}).\n" for r, *rest in rows + colours)
        (facts := tmp_path / f"{name}.pl").write_text(text)
        run = command("fit", facts, "--labels", labels, "-o", tmp_path / name, "--steps", 60)
        assert "too little" in run.err and "1.000" not in run.err
    model = factfill.load(tmp_path / "relations")
    inferred = model.infer(facts)
    assert model.summary["validation"] is None and inferred["probability"].max() <= 0.751
    assert {("harmful", x) for (x,) in inferred["arguments"]} == set(harmful)


def test_stray_false_labels_are_refused_and_the_remedy_works(tmp_path):
    false = [("grandparent", x, x) for x in PEOPLE[:5]]
    stray, clean = (prolog(tmp_path / f"{len(x)}.pl", GRANDPARENTS, x) for x in (false, []))
    for options in ({"labels": stray}, {"labels": clean, "valid": stray}):
        with pytest.raises(InputError, match=r"only 5 false.*remove the false labels"):
            factfill.fit(FACTS, **options, **QUICK)
    model = factfill.fit(FACTS, labels=clean, **QUICK | {"steps": 200})
    assert model.evaluate(FACTS, clean)["f1"] == 1
    with pytest.raises(InputError, match=r"`test`.*only 5 false"):
        model.evaluate(FACTS, stray)


@pytest.mark.parametrize("model", ["anchored", "spaloc"])
def test_false_labels_of_one_relation_leave_another_complete(model, tmp_path):
    sons = {y for _, _, y in FACTS.only(["son"])}
    sides = ([("known", x) for x in PEOPLE[::2] if (x in sons) == side] for side in (True, False))
    labels = [prolog(tmp_path / "a.pl", GRANDPARENTS), prolog(tmp_path / "b.pl", *sides)]
    fitted = factfill.fit(FACTS, labels=labels, **QUICK | {"model": model, "steps": 250})
    assert set(factfill.read(fitted.infer(FACTS, target="grandparent"))) == set(GRANDPARENTS)
    known = {x for (x,) in fitted.infer(FACTS, target="known")["arguments"]}
    assert sons <= known and len(known - sons) < 10  # the unlisted sons were not taken as false
    result = fitted.evaluate(FACTS, labels)
    assert result["queries"] == len(PEOPLE) ** 2 + len(PEOPLE[::2])


def test_false_labels_of_the_validation_file_do_not_spread_to_training(tmp_path):
    held = [each for each in GRANDPARENTS if each[1] in PEOPLE[::5]]
    valid = prolog(tmp_path / "valid.pl", held, [(r, x, x) for r, x, _ in held])
    model = factfill.fit(
        FACTS, labels=facts_of(GRANDPARENTS), valid=valid, **QUICK | {"steps": 200}
    )
    assert set(factfill.read(model.infer(FACTS))) == set(GRANDPARENTS)


def test_a_rare_target_trains_on_all_its_labels_and_the_others_are_still_tested():
    rare = [("rare", x) for x in PEOPLE[:8]]
    facts = facts_of([*FACTS, *GRANDPARENTS, *rare])
    labels = Labels(facts.only(["grandparent", "rare"]), None)
    targets = [facts.schema.ids[name] for name in ("grandparent", "rare")]
    examples = Examples.divide(facts, labels, targets, None, np.random.default_rng(0))
    tested = examples.testing.first
    assert examples.training[:8].all() and tested.sum() > 50
    assert not (tested & (examples.training | examples.choosing.first)).any()


@pytest.mark.parametrize(
    ("each", "right", "verdict"),
    [(3, 1, "too little to tell"), (50, 0.5, "not learned"), (50, 0.9, "learned")],
)
def test_the_verdict_follows_from_the_gain_and_the_count(each, right, verdict):
    true = np.arange(2 * each) < each
    taken = true == (np.arange(2 * each) % each < right * each)
    outcomes = Predictions(0 * true, np.arange(2 * each), taken * 1.0, true)
    assert (
        LabelledPredictions(outcomes, LabelCounts(1 * true, 1 * ~true, 1 * ~true)).verdict(taken)
        == verdict
    )


def test_a_dense_network_that_cannot_take_the_graph_gets_its_threshold_from_subgraphs(
    monkeypatch, caplog
):
    def refuse(*_):
        raise TooLarge("The graph is too large.")
        yield

    monkeypatch.setattr(MachineDeriver, "derive_runs", refuse)
    tree, other = family(300), family(30, seed=1)
    # Subgraphs cut fathers off, so a logit of zero would give everybody one.
    settings = {"model": "spaloc", "expand": "all", "calibration": "none", "steps": 200}
    model = factfill.fit(tree.facts(), labels=tree.labels("has_father"), **settings, quiet=True)
    assert "threshold comes from subgraphs" in caplog.text
    assert model.summary["validation"] is None
    assert model.evaluate(other.facts(), other.labels("has_father"), quiet=True)["f1"] == 1
