"""The model that needs no training: its counts, its indifference to names, and hidden facts."""

from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from support import clubs, command, facts_of, random_rows, relatives, write_triples

import factfill
from factfill import InputError
from factfill.datasets._varied import SHAPES, random_graph
from factfill.evaluation import HeldOut
from factfill.kernels.counting import Counted, Sample, count_slot
from factfill.models.pretrained import PRETRAINED_FILE
from factfill.models.pretrained._counts import Folds, GraphCounts
from factfill.models.pretrained._encoder import slot_codes
from factfill.models.pretrained._episodes import draw_episode
from factfill.models.pretrained.learn import TuningTask
from factfill.models.pretrained.network import CountedNetwork
from factfill.models.pretrained.pretraining import pretrain
from factfill.store import ABSENT, Lists, hold_out

MODEL = factfill.pretrained()
PART = MODEL.parts["pretrained"]
GRAPHS = {"pairs": (2, 2, 2), "mixed arities": (1, 2, 3, 2, 4)}


def split(facts, share=0.1):
    lost = hold_out(facts, np.arange(len(facts)), int(share * len(facts)), np.random.default_rng(0))
    return facts.subset(~lost), facts.subset(lost)


def counted_by_hand(facts, ids, bound, asked):
    """The hits and the covered facts of each rule, from all walks of one or two other facts."""
    rows, hits, covered = list(map(list, facts.claims().arguments)), Counter(), Counter()
    steps = [
        (fact, facts.schema.first_slot[facts.relation[fact]] + i, row[i], row[j])
        for fact, row in enumerate(rows)
        for i, j in product(range(facts.schema.arity[facts.relation[fact]]), repeat=2)
        if i != j
    ]
    for own in ids:
        anchor, answer, found = rows[own][bound], rows[own][asked], []
        for fact, first, start, middle in steps:
            if start == anchor and fact != own:
                found += [(first, -1)] * int(middle == answer)
                found += [
                    (first, second)
                    for other, second, there, end in steps
                    if there == middle != anchor and end == answer and other not in (own, fact)
                ]
        hits.update(found)
        covered.update(set(found))
    return hits, covered


@settings(max_examples=12)
@given(seed=st.integers(0, 1000), graph=st.sampled_from(list(GRAPHS)))
def test_rules_are_counted_as_by_hand(seed, graph):
    rows = random_rows(seed, GRAPHS[graph], entities=14, count=50)
    facts = facts_of([row for row in rows if len(set(row)) == len(row)] + [("k1", "n0", "n1")])
    ids, index = np.flatnonzero(facts.relation == facts.schema.ids["k1"]), facts.graph
    anchor, answer = facts.pointers[ids], facts.pointers[ids] + 1
    groups = index.incidence_group[anchor], index.incidence_group[answer]
    sample = Sample(ids.astype(np.int32), facts.arguments[anchor], facts.arguments[answer], *groups)
    found = count_slot(index, Counted(np.ones(len(facts), bool), index.group_size), sample)
    rules = list(zip(found.first.tolist(), found.second.tolist(), strict=True))
    hits, covered = counted_by_hand(facts, ids, 0, 1)
    assert dict(zip(rules, found.hits, strict=True)) == hits
    assert dict(zip(rules, found.covered, strict=True)) == covered


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_fact_that_is_not_counted_leaves_no_trace(graph):
    facts = facts_of(random_rows(3, GRAPHS[graph]))
    kept = np.random.default_rng(0).random(len(facts)) < 0.8
    masked = GraphCounts(facts, np.flatnonzero(kept))
    removed = GraphCounts(facts.subset(kept), np.arange(kept.sum()))
    for slot in range(facts.schema.slots):
        np.testing.assert_allclose(masked.features(slot), removed.features(slot), atol=1e-6)
    assert np.abs(masked.features(1) - Folds(facts).without().features(1)).max() > 0.01


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_hidden_fact_scores_as_in_a_graph_that_never_had_it(graph):
    """That is how `score --suspicious` and `explain` ask. The counts lack the fact's whole fold."""
    facts = facts_of(random_rows(5, GRAPHS[graph]))
    ranker, folds = PART.bind(facts), Folds(facts)
    for fact, other in ((7, []), (40, []), (41, [3, 90])):
        queries = facts.claims(np.array([fact])).queries(facts.schema)[1]
        hidden = Lists.shared(len(queries.slot), np.array([fact, *other]))
        lacking = facts.without([fact, *other])
        still = np.delete(folds.fold != folds.fold[fact], [fact, *other])
        oracle = PART.bind(lacking)
        oracle._folds.without = lambda *_, x=lacking, y=still: GraphCounts(x, np.flatnonzero(y))
        answers = queries.answers(facts.schema)
        expected = oracle.logits(queries, Lists.shared(len(answers))).of(answers)
        np.testing.assert_allclose(ranker.logits(queries, hidden).of(answers), expected, atol=1e-4)


def test_a_given_fact_does_not_vouch_for_itself():
    """`echo` repeats one fact of `rare`. Counted with itself, that would be a perfect rule."""
    rows = [*relatives(60, seed=1), ("rare", "p1", "p40"), ("rare", "p2", "p50")]
    claim, echo = "rare(p3, p55)", ("echo", "p3", "p55")
    lacking, having = (facts_of([*rows, echo, *more]) for more in ([], [("rare", "p3", "p55")]))
    absent = MODEL.score(lacking, claim)["probability"].item()
    explained = MODEL.explain(having, claim)[0]
    assert explained.probability == pytest.approx(
        MODEL.score(having, claim)["probability"].item(), rel=1e-3
    )
    assert explained.probability < max(3 * absent, 0.02)
    assert ("rare", "p3", "p55") not in explained.evidence


def test_training_counts_no_fact_that_it_asks_for(monkeypatch):
    episode = draw_episode([relatives(100, seed=0)], np.random.default_rng(1))
    given = episode.counts.facts
    asked = episode.queries.answered(given.schema, episode.queries.answers(given.schema))
    assert (given.find(asked) == ABSENT).all() and (episode.whole.find(asked) != ABSENT).all()

    facts, batches = relatives(100, seed=0), []
    network = CountedNetwork.restore(PART, facts.schema)
    monkeypatch.setattr(network, "loss", lambda *given: batches.append(given) or torch.zeros(()))
    TuningTask(
        Folds(facts),
        facts,
        np.arange(len(facts)),
        HeldOut.prepare(facts, facts),
        0.0,
        np.random.default_rng(0),
    ).loss(network)
    for counts, batch, *_ in batches:
        hidden = batch.hidden.pairs()[1]
        assert len(hidden) == len(batch.slot) and not counts._counted.fact[hidden].any()
    assert len(batches) > 1


def test_renaming_relations_and_entities_changes_nothing():
    """The graph is large enough for counts and the check to take samples."""
    rows = sorted(set(random_rows(2, (2, 2, 3), entities=400, count=2400)))
    rng = np.random.default_rng(0)
    names = sorted({name for row in rows for name in row})
    other = dict(zip(names, (f"x{i}" for i in rng.permutation(len(names))), strict=True))
    results = []
    for rename in (str, other.get):
        reasoner = MODEL.bind(facts_of([tuple(map(rename, row)) for row in rows]))
        claims = [f"{rename('k0')}({rename(x)}, {rename(y)})" for _, x, y, *_ in rows[::200]]
        answers = reasoner.predict(f"{rename('k1')}({rename('n3')}, ?)", keep_known=False)
        figures = answers["probability"], reasoner.score(claims)["score"]
        results.append((answers["entity"], np.concatenate(figures), reasoner.summary["best"]))
    (first, figures, checked), (second, same_figures, same_check) = results
    assert list(map(other.get, first)) == list(second)
    np.testing.assert_allclose(figures, same_figures, rtol=1e-3, atol=1e-5)
    assert checked == pytest.approx(same_check, abs=1e-3)


def test_the_check_samples_every_relation_of_a_table_whose_rows_look_alike():
    rows = [
        (f"p{i}", name, f"{name}{i % size}")
        for i in range(600)
        for name, size in (("a", 4), ("b", 5), ("c", 6))
    ]
    facts = factfill.read(rows)
    assert len(set(facts.relation[facts.shuffled[:30]])) == 3


def test_numpy_and_pytorch_give_the_same_codes():
    counts = Folds(facts_of(random_rows(1, GRAPHS["mixed arities"]))).without()
    tensors = {name: torch.tensor(array) for name, array in PART.arrays.items()}
    expected = slot_codes(tensors, counts, 4, torch, torch.tensor)
    np.testing.assert_allclose(slot_codes(PART.arrays, counts, 4), expected, atol=1e-4)


def test_it_answers_and_checks_itself(caplog):
    caplog.set_level("INFO", "factfill")
    given, missing = split(relatives(300, seed=11))
    reasoner = MODEL.bind(given)
    result = reasoner.evaluate(missing)
    assert result["mrr"] > 0.9 and result["calibration_error"] < 0.1
    assert reasoner.summary["verdict"] == "learned" and "With no training" in caplog.text
    # To the check, the missing facts are wrong answers that rank as high as the right ones.
    assert 0.7 < reasoner.summary["best"] < result["mrr"]
    assert "much better" not in caplog.text
    MODEL.bind(clubs(0, members=80)[0])
    assert "`factfill.fit` is likely to do much better" in caplog.text


def test_a_random_graph_gets_no_confident_answer(caplog):
    rng = np.random.default_rng(0)
    rows = [(f"r{i % 3}", *(f"n{x}" for x in rng.integers(300, size=2))) for i in range(1500)]
    reasoner = MODEL.bind(facts_of(rows))
    assert "not clearly better than the baseline" in caplog.text
    assert (
        reasoner.predict([f"r0(n{i}, ?)" for i in range(9)], keep_known=False)["probability"].max()
        < 0.2
    )
    assert not len(reasoner.infer())


@pytest.mark.parametrize("rows", [[("r", "a", "b")], [("r", "a"), ("r", "b"), ("s", "c")]])
def test_a_tiny_graph_cannot_be_checked(rows, caplog):
    scored = MODEL.score(facts_of(rows), suspicious=True)
    assert "too few facts" in caplog.text and (scored["probability"] < 0.5).all()


def test_every_command_works_without_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given, missing = split(relatives(120, seed=2))
    write_triples("facts.tsv", given)
    write_triples("test.tsv", missing)
    _, child, uncle = next(iter(missing.only(["uncle"])))
    ask = "predict", "facts.tsv", "-q", f"uncle({child}, ?)", "--no-keep-known", "--explain"
    best = command(*ask, "--format", "jsonl").records[0]["answers"][0]
    assert ("uncle", child, best["entity"]) in set(missing) and best["evidence"]
    assert "Chain: " in command("explain", "facts.tsv", "-q", f"uncle({child}, {uncle})").out
    assert "grandparent(X, Y) :- " in command("rules", "facts.tsv", "--target", "grandparent").out
    as_lines = "facts.tsv", "--format", "jsonl"
    assert len(command("score", *as_lines, "--suspicious").records) == len(given)
    inferred = {(x["relation"], *x["arguments"]) for x in command("infer", *as_lines).records}
    assert len(inferred & set(missing)) > 0.7 * len(inferred) > 0.3 * len(missing)
    evaluated = command("evaluate", *as_lines, "--test", "test.tsv", "--report", "r.html")
    assert evaluated.records[0]["mrr"] > 0.8 and Path("r.html").is_file()


@pytest.mark.parametrize("name", ["damaged.model", "damaged"])
def test_a_damaged_or_misplaced_model_is_still_an_error(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_triples("facts.tsv", relatives(30, seed=0))
    Path(name).write_bytes(PRETRAINED_FILE.read_bytes()[:-100])
    for files, message in {
        (name, "facts.tsv"): "truncated or damaged",
        ("facts.tsv", name): "before the facts",
        (name,): "Give the facts too",
        ("missing.model", "facts.tsv"): "no model file",
    }.items():
        run = command("infer", *files)
        assert run.status == 2 and message in run.err


def test_the_weights_are_small_and_can_be_saved(tmp_path):
    MODEL.save(tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == PRETRAINED_FILE.read_bytes()
    assert PRETRAINED_FILE.stat().st_size < 2e6


def test_a_fitted_model_uses_and_predicts_relations_that_it_never_saw():
    given, missing = split(relatives(200, seed=3))
    model = factfill.fit(
        given.only(["son", "daughter", "grandparent"]).trimmed(),
        model="pretrained",
        steps=10,
        quiet=True,
    )
    assert model.evaluate(given, missing.only(["uncle"]))["mrr"] > 0.8
    with pytest.raises(InputError, match="knows no relation 'uncle'"):
        model.predict(given.only(["son", "daughter"]).trimmed(), "uncle(p50, ?)")
    sons = missing.only(["son"])
    alone = model.evaluate(given.only(["son", "daughter"]), sons)["mrr"]
    assert model.evaluate(given, sons)["mrr"] > alone + 0.1


def test_a_fitted_model_brings_its_rules_to_a_graph_with_nothing_to_count(model):
    other = relatives(200, seed=5)
    without_uncles = other.only(["father", "mother", "son", "daughter", "grandparent"]).trimmed()
    assert model.evaluate(without_uncles, other.only(["uncle"]))["mrr"] > 0.9
    tiny = [("ann", "father", "bob"), ("bob", "son", "carl"), ("bob", "daughter", "dora")]
    assert model.predict(tiny, "father(dora, ?)", top=1)["entity"].item() == "bob"
    further = factfill.fit([*tiny, ("ann", "likes", "dora")], start=model, steps=1, quiet=True)
    assert further.evaluate(without_uncles, other.only(["uncle"]))["mrr"] > 0.9


def test_remembered_counts_do_not_bring_a_hidden_fact_back():
    facts = facts_of([*relatives(60, seed=1), ("rare", "p1", "p40"), ("echo", "p1", "p40")])
    remembered = Folds(facts).without().remember(np.arange(facts.schema.slots))
    for fold, slot in product(range(8), range(facts.schema.slots)):
        plain, helped = (
            Folds(facts, old).without(fold).features(slot) for old in (None, remembered)
        )
        np.testing.assert_array_equal(plain, helped)


def test_a_fit_can_start_from_it_by_name_or_from_nothing():
    facts, quick = relatives(40, seed=0), {"steps": 2, "inductive": True, "quiet": True}
    default, named = (factfill.fit(facts, start=start, **quick) for start in (None, MODEL))
    assert default.score(facts, suspicious=True).equals(named.score(facts, suspicious=True))
    assert list(factfill.fit(facts, depth=2, **quick).parts) == ["anchored"]


def test_a_larger_missing_share_raises_the_probability_of_claims(tmp_path):
    given, missing = split(relatives(120, seed=2))
    usual, patchy = (
        factfill.pretrained(missing_share=share).score(given, missing)["probability"].mean()
        for share in (None, 0.3)
    )
    assert usual + 0.03 < patchy
    write_triples(facts := tmp_path / "facts.tsv", given)
    assert "between 0 and 1" in command("infer", facts, "--missing-share", 2).err
    assert "was fitted with" in command("infer", PRETRAINED_FILE, facts, "--missing-share", 0.2).err


@pytest.mark.parametrize("shape", SHAPES)
def test_generated_graphs_follow_their_seed(shape):
    first, again, other = (list(random_graph(shape, np.random.default_rng(i))) for i in (1, 1, 2))
    assert first == again != other


def test_pre_training_learns():
    graphs = [relatives(200, seed=0)]
    model = factfill.Model(*pretrain(graphs, graphs, steps=60, episodes=4))
    assert model.evaluate(*split(relatives(150, seed=9)))["mrr"] > 0.6
