"""Shared models and reasoners, the shape of results, and the wording of errors."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import command, facts_of, random_rows

import factfill
from factfill import InputError
from factfill.inference import LOWEST
from factfill.store import Lists

RELEASED = Path(__file__).parent / "model_files" / "format-1"
THREADS, ROUNDS = 8, 3


def released(name):
    """A saved model with its facts, queries and claims. Each call gives new objects."""
    stored = json.loads((RELEASED / f"{name}.json").read_text())
    facts = factfill.read(RELEASED / stored["facts"], layout="relation-first", header=False)
    return factfill.load(RELEASED / f"{name}.model"), facts, stored["queries"], stored["claims"]


@pytest.fixture
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("shared", ["model", "reasoners"])
@pytest.mark.parametrize("name", ["anchored", "factors", "labels-anchored", "labels-spaloc"])
def test_eight_threads_on_two_graphs_get_their_own_answers(name, shared, frequent_switches):
    *_, queries, claims = released(name)
    calls = [("predict", queries), ("score", claims), ("explain", claims[:1])]

    def cold_start():
        """A function that makes one of the calls on one of the graphs."""
        model, facts, *_ = released(name)
        graphs = facts, facts.without(range(0, len(facts), 4))
        reasoners = [model.bind(graph) for graph in graphs]

        def ask(graph, call):
            verb, asked = calls[call]
            if shared == "model":
                result = getattr(model, verb)(graphs[graph], asked, quiet=True)
            else:
                result = getattr(reasoners[graph], verb)(asked, quiet=True)
            return result.to_frame() if verb == "explain" else result

        return ask

    alone = cold_start()
    expected = [[alone(graph, call) for call in range(len(calls))] for graph in (0, 1)]
    assert not expected[0][0].equals(expected[1][0])
    barrier = threading.Barrier(THREADS)

    def work(ask, thread):
        barrier.wait(60)
        turns = [(thread % 2, (thread // 2 + turn) % len(calls)) for turn in range(len(calls))]
        return [ask(graph, call).equals(expected[graph][call]) for graph, call in turns]

    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(ROUNDS):
            assert np.all(list(pool.map(work, [cold_start()] * THREADS, range(THREADS))))


@pytest.fixture(scope="module")
def mixed_results():
    """Of `predict`, `score` and `infer` on relations of one, two and three arguments."""
    facts = facts_of(random_rows(0, arities=(1, 2, 3), entities=12))
    reasoner = factfill.fit(facts, steps=5, depth=1, quiet=True).bind(facts, quiet=True)
    return (
        reasoner.predict(["k0(?)", "k1(n1, ?)", "k1(?, n2)", "k2(n1, ?, n2)"], keep_known=False),
        reasoner.score(["k0(n1)", "k1(n1, n2)", "k2(n1, n2, n3)"]),
        reasoner.infer(min_probability=1e-6),
    )


def test_pairs_have_a_head_and_a_tail_and_other_facts_have_nulls(mixed_results):
    predicted, *listed = mixed_results
    for frame in listed:
        assert frame["relation"].n_unique() > 1
        for arguments, *ends in frame["arguments", "head", "tail"].rows():
            assert ends == (arguments if len(arguments) == 2 else [None, None])
    assert {1, 2, 3} <= set(predicted["index"])
    for index, entity, *ends in predicted["index", "entity", "head", "tail"].rows():
        assert ends == {1: ["n1", entity], 2: [entity, "n2"]}.get(index, [None, None])


def test_results_convert_to_pandas(mixed_results):
    for frame in mixed_results:
        converted = frame.to_pandas()
        assert list(converted.columns) == frame.columns
        assert converted["probability"].tolist() == frame["probability"].to_list()
        pairs = converted.dropna(subset="head")[["head", "tail"]]
        expected = frame.filter(pl.col("head").is_not_null())["head", "tail"].rows()
        assert expected and list(pairs.itertuples(index=False, name=None)) == expected


QUERY = "uncle(p50', ?)"
MISTAKES = [  # the verb, its keywords, the same as flags, and how each side names the option
    ("fit", {"steps": 0}, "--steps 0", "`steps`", "--steps"),
    ("fit", {"missing_share": 2}, "--missing-share 2", "`missing_share`", "--missing-share"),
    ("fit", {"depth": -1}, "--depth -1", "`depth`", "--depth"),
    ("fit", {"rank": 4}, "--rank 4", "model='auto'", "--model auto"),
    (
        "fit",
        {"model": "rescal", "start": "family.model"},
        "--model rescal --from family.model",
        "`start`",
        "--from",
    ),
    ("predict", {"queries": QUERY, "top": 0}, "-q uncle(p1,?) --top 0", "`top`", "--top"),
    ("score", {}, "", "suspicious=True", "--suspicious"),
    ("infer", {"min_probability": 2}, "--min-probability 2", "`min_prob", "--min-probability"),
    ("rules", {"target": "aunt"}, "--target aunt", "`target`", "--target"),
    ("evaluate", {"test": "test.tsv", "seed": -1}, "--test test.tsv --seed -1", "`seed`", "--seed"),
]


@pytest.mark.parametrize(("verb", "keywords", "flags", "keyword", "flag"), MISTAKES)
def test_errors_name_options_as_they_were_written(
    model, folder, verb, keywords, flags, keyword, flag
):
    files = ("facts.tsv", "-o", "new.model") if verb == "fit" else ("family.model", "facts.tsv")
    run = command(verb, *files, *flags.split())
    assert run.status == 2 and flag in run.err and keyword not in run.err
    with pytest.raises(InputError) as caught:
        getattr(factfill if verb == "fit" else model, verb)("facts.tsv", **keywords)
    assert keyword in str(caught.value) and "--" not in str(caught.value)


DEVICES = "cpu", "cpu:0"  # any name but "cpu" takes the path of a GPU, with tensors


@pytest.mark.parametrize("name", ["anchored", "analogies"])
def test_ranking_with_tensors_agrees_with_numpy(name):
    model, facts, *_ = released(name)
    ids = np.arange(0, len(facts), 20)
    claim, queries = facts.claims(ids).queries(facts.schema)
    order = queries.slot.argsort(kind="stable")
    queries, hidden = queries.take(order), Lists(claim[order], claim[order] + 1, ids.astype("i4"))
    rankers = [model.predictor.network.bind(facts, device) for device in DEVICES]
    assert [isinstance(x._network._by_slot.context, np.ndarray) for x in rankers] == [True, False]
    plain, tensors = (ranker.logits(queries, hidden) for ranker in rankers)
    for entity in range(len(facts.entities)):
        answers = np.full(len(order), entity, np.int32)
        np.testing.assert_allclose(tensors.of(answers), plain.of(answers), rtol=1e-3, atol=1e-4)
    plain, tensors = (ranker.trace(queries, hidden) for ranker in rankers)
    for found, expected in zip(tensors, plain, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


def test_deriving_with_tensors_agrees_with_numpy():
    model, facts, *_ = released("labels-anchored")
    facts, targets = facts.aligned(model.schema), [model.schema.ids["grandparent"]]

    def derived(device):
        deriver = model.predictor.network.bind(facts, device)
        return {
            tuple(row): logit
            for claims, logits in deriver.derive(targets, np.arange(len(facts.entities)), LOWEST)
            for row, logit in zip(claims.arguments.tolist(), logits.tolist(), strict=True)
        }

    plain, tensors = map(derived, DEVICES)
    assert plain and tensors == pytest.approx(plain, abs=1e-3)
