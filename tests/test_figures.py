"""What `fit`, `evaluate` and `split` report: no figure flatters."""

import csv
import io
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy.stats import binomtest
from sklearn import metrics
from support import changed, clubs, command, facts_of, relatives, write_triples

import factfill
from factfill import InputError
from factfill.evaluation import mean_interval, share_interval
from factfill.store import hold_out

EVALUATE = "evaluate", "family.model", "facts.tsv"


def random_graph(seed, both_ways=False):
    rows = np.random.default_rng(seed).integers([2, 150, 150], size=(700, 3))
    rows = [(f"r{r}", f"n{x}", f"n{y}") for r, x, y in rows if x != y]
    return facts_of(rows + [(r, y, x) for r, x, y in rows] * both_ways)


@given(cases=st.integers(1, 500), share=st.floats(0, 1))
def test_the_interval_of_a_share_is_wilsons(cases, share):
    right = round(share * cases)
    expected = binomtest(right, cases).proportion_ci(method="wilson")
    assert share_interval(right / cases, cases) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("facts", "share"), [(8, 0.9), (40, 0.5), (200, 0.05)])
def test_the_interval_of_a_mean_covers_it_although_directions_agree(facts, share):
    draws = np.random.default_rng(0).random((500, facts)) < share
    fact = np.arange(facts).repeat(2)
    low, high = np.array([mean_interval(1.0 * row[fact], fact) for row in draws]).T
    assert 0.92 < np.mean((low <= share) & (share <= high)) < 0.995


@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_a_random_graph_is_reported_as_not_learned(seed, both_ways, tmp_path):
    write_triples(tmp_path / "facts.tsv", random_graph(seed, both_ways))
    run = command("fit", tmp_path / "facts.tsv", "-o", tmp_path / "m", "--steps", 60, "--quiet")
    assert "Nothing was learned" in run.err
    assert factfill.load(tmp_path / "m").summary["best"] < 0.1


def test_a_model_that_learned_is_far_above_its_baseline(model, strangers):
    validation, result = model.summary["validation"], model.evaluate(*strangers)
    assert model.summary["verdict"] == result["verdict"] == "learned"
    assert (
        validation["baseline"] + 0.5 < validation["low"] < validation["value"] <= validation["high"]
    )
    for name in ("mrr", "hits@1", "hits@3", "hits@10"):
        assert (
            result[f"{name}_baseline"]
            < result[f"{name}_low"]
            < result[name]
            <= result[f"{name}_high"]
        )
    assert (
        model.evaluate(strangers[0], facts_of(list(strangers[1])[:3]))["verdict"]
        == "too little to tell"
    )


def test_the_baseline_is_the_commonest_answer():
    rows = [("likes", f"p{i}", f"t{t}") for t in range(4) for i in range(10 * t, 50)]
    facts = facts_of([*rows, *(("knows", f"q{i}", f"p{i}") for i in range(4))])
    test = facts_of([("likes", "p5", "t1"), ("likes", "p6", "t3"), ("likes", "p15", "t3")])
    _, tails = factfill.fit(facts, steps=1, quiet=True).evaluate(facts, test)["directions"]
    assert tails["mrr_baseline"] == pytest.approx((1 + 1 / 3 + 1 / 2) / 3)


def test_each_direction_is_what_predict_delivers(model, strangers, folder):
    given, missing = strangers
    test = missing.only(["father"])
    result = model.evaluate(given, test)
    head, tail = result["directions"]
    best = model.predict(given, [(x, r, "?") for r, x, _ in test], top=1)["entity"]
    assert tail["direction"] == "tail" and tail["queries"] == head["queries"] == len(test)
    assert tail["hits@1"] == (best == pl.Series([y for *_, y in test])).mean()
    assert result["mrr"] == pytest.approx((head["mrr"] + tail["mrr"]) / 2)

    shown = command(*EVALUATE, "--test", "test.tsv").out
    assert all(words in shown for words in ("tail queries", "95% interval", "clearly better"))
    (row,) = csv.DictReader(
        io.StringIO(command(*EVALUATE, "--test", "test.tsv", "--format", "csv").out)
    )
    assert float(row["tail_mrr"]) > float(row["tail_mrr_baseline"]) and row["queries"] == "160"


def test_candidates_narrow_the_ranking(caplog):
    rows = [
        (f"p{i}", "in", f"t{i % 5 if i < 10 else int((i - 10) ** 0.41)}") for i in range(60)
    ] + [(f"p{i}", "is", "x") for i in range(60)]
    facts, test, towns = factfill.read(rows[10:]), rows[:10], ["t0", "t1", "t2", "t3"]
    model = factfill.fit(facts, steps=5, inductive=True, quiet=True)
    result = model.evaluate(facts, test, candidates=towns)
    listed = model.predict(facts, [(x, r, "?") for x, r, _ in test], candidates=towns)
    ranks = {(i, entity): rank for i, entity, rank in listed["index", "entity", "rank"].rows()}
    expected = [1 / ranks.get((i, y), np.inf) for i, (*_, y) in enumerate(test)]
    assert (result["queries"], result["unrankable"]) == (10, 2) and "no candidate" in caplog.text
    assert result["mrr"] == pytest.approx(np.mean(expected))


def test_rows_labelled_false_are_classified(model, strangers, folder):
    given, missing = strangers
    true = [(x, r, y) for r, x, y in missing]
    false = {(x, r, y) for (x, r, _), (*_, y) in zip(true, true[7:], strict=False)} - set(true)
    rows = [(*row, 1) for row in true] + [(*row, 0) for row in sorted(false)]
    Path("dev.tsv").write_text(
        "head\trelation\ttail\tlabel\n" + "".join("{}\t{}\t{}\t{}\n".format(*x) for x in rows)
    )
    (result,) = command(*EVALUATE, "--test", "dev.tsv", "--format", "jsonl").records
    label, scored = [row[3] for row in rows], model.score(given, [row[:3] for row in rows])
    taken = scored["probability"] >= 0.5
    assert (result["protocol"], result["queries"], result["verdict"]) == (
        "labels",
        len(rows),
        "learned",
    )
    assert result["accuracy"] == pytest.approx(metrics.balanced_accuracy_score(label, taken))
    assert result["f1"] == pytest.approx(metrics.f1_score(label, taken))
    assert result["auc_pr"] == pytest.approx(
        metrics.average_precision_score(label, scored["score"]), abs=1e-4
    )
    assert result["tuned_accuracy"] > 0.85
    assert model.evaluate(given, "dev.tsv", protocol="auc-pr")["auc_pr"] == result["auc_pr"]
    assert model.evaluate(given, "dev.tsv", protocol="ranking")["queries"] == 2 * len(true)
    assert "f1" in command(*EVALUATE, "--test", "dev.tsv", "--report", "report.html").out
    assert "95% interval" in Path("report.html").read_text()


@pytest.mark.parametrize("count", [1, 30])
def test_parts_are_not_tested_on_the_facts_that_they_were_fitted_to(count, caplog):
    facts, missing = clubs(0, members=80)
    model = factfill.fit(facts, steps=100, depth=1, quiet=True)
    seen = np.isin(np.arange(len(facts)), 7 + 20 * np.arange(count))
    rest, test = facts.subset(~seen), facts.subset(seen)
    assert (
        model.predictor.blend
        and model.evaluate(rest, missing)
        and "fitted to some" not in caplog.text
    )
    alone = changed(model, blend=None).evaluate(rest, test)
    assert model.evaluate(rest, test) == alone and "fitted to some of the test" in caplog.text
    with pytest.raises(InputError, match="fitted to some of the test"):
        factfill.fit(facts, model="rescal", trials=1, quiet=True).evaluate(rest, test)


def test_calibration_holds_whichever_missing_facts_are_given_or_listed():
    """Likes are a matter of chance, so most right answers are other missing facts."""
    rng = np.random.default_rng(0)
    pairs = [(i, j) for i, j in np.ndindex(300, 300) if i != j and i % 15 == j % 15]
    whole = facts_of([("likes", f"m{i}", f"m{j}") for i, j in pairs if rng.random() < 0.7])
    draws = rng.random(len(whole))
    train, valid, test = (
        whole.subset(x) for x in (draws > 0.3, draws < 0.2, abs(draws - 0.25) < 0.05)
    )
    model = factfill.fit(train, valid=valid, steps=60, depth=2, inductive=True, quiet=True)
    few = test.subset(np.arange(len(test)) % 4 == 0)
    runs = {
        "all listed": model.evaluate(train, test, known=valid),
        "valid given": model.evaluate([train, valid], test),
        "few listed": model.evaluate(train, few),
    }
    stated = {}
    for name, result in runs.items():
        bins = pl.DataFrame(result["reliability"])
        stated[name], right = (
            np.average(bins[x], weights=bins["count"]) for x in ("probability", "right")
        )
        assert abs(stated[name] - right) < 0.07, name
    assert stated["all listed"] > stated["valid given"] + 0.1 > stated["few listed"] + 0.2


def test_split_keeps_mirrors_together():
    rng = np.random.default_rng(0)
    edges = [(f"n{x}", f"n{y}") for x, y in rng.integers(40, size=(450, 2)) if x != y]
    rows = [("binds", *pair) for x, y in edges[:150] for pair in ((x, y), (y, x))]
    rows += [row for x, y in edges[150:300] for row in (("parent", x, y), ("child", y, x))]
    rows += [("calls", *edge) for edge in edges[300:]] + [
        ("calls", y, x) for x, y in edges[300:330]
    ]
    facts, mirror = facts_of(rows), {"parent": "child", "child": "parent"}
    for options in ({}, {"target": "parent"}, {"inductive": True}):
        parts = factfill.split(facts, **options)
        side = {fact: name for name, part in parts.items() for fact in part}
        assert len(side) == len(facts) and len(parts["test"]) > 5 < len(parts["valid"])
        assert all(
            side.get((mirror.get(r, r), y, x), own) == own for (r, x, y), own in side.items()
        )


def test_the_few_missing_mirrors_of_a_regular_relation_are_found():
    rows = [(x, y) for _, x, y in random_graph(0).only(["r0"])]
    children = [("child", y, x) for x, y in rows]
    facts = facts_of([*(("parent", *row) for row in rows), *children[3:]])
    inferred = factfill.fit(facts, steps=150, quiet=True).infer(facts)
    assert set(factfill.read(inferred)) == set(children[:3])


def test_split_holds_out_only_its_target(tmp_path):
    write_triples(tmp_path / "facts.tsv", facts := relatives(200, seed=0))
    split = "split", tmp_path / "facts.tsv", "-o", tmp_path / "parts", "--target"
    assert command(*split, "uncle").status == 0
    for name in ("valid", "test"):
        held = Counter(row[0] for row in factfill.read(tmp_path / "parts" / f"{name}.tsv"))
        assert held == {"uncle": pytest.approx(len(facts.only(["uncle"])) / 10, abs=1)}
    assert "Did you mean 'uncle'" in command(*split, "uncel").err


def test_evaluate_notices_test_facts_that_are_given_in_reverse(caplog):
    whole = random_graph(0, both_ways=True)
    lost = hold_out(whole, np.arange(len(whole)), 60, np.random.default_rng(0))
    facts, test = whole.subset(~lost), whole.subset(lost)
    result = factfill.fit(facts, steps=1, inductive=True, quiet=True).evaluate(facts, test)
    rows = set(facts)
    assert result["mirrored"] == 2 * sum((r, y, x) in rows for r, x, y in test) > 100
    assert "given in reverse" in caplog.text
