"""`inspect` and `split`, and the numbering beneath them."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import command, facts_of, random_rows, relatives, write_triples

import factfill
from factfill.store import Labels, stable_sort
from factfill.store._numbering import distinct_rows, vocabulary_of


def entities(facts):
    return {name for _, *names in facts for name in names}


@given(keys=st.lists(st.integers(0, 5) | st.integers(0, 2**64 - 1)))
def test_stable_sort(keys):
    ordered, order = stable_sort(np.array(keys, np.uint64))
    assert ordered.tolist() == sorted(keys)
    assert order.tolist() == sorted(range(len(keys)), key=keys.__getitem__)


@given(rows=st.lists(st.tuples(*[st.integers(0, 2) | st.integers(0, 2**31 - 1)] * 3), min_size=1))
def test_distinct_rows(rows):
    assert list(map(tuple, distinct_rows(list(np.array(rows, np.int32).T)))) == sorted(set(rows))


@given(names=st.lists(st.text("abé", max_size=3)))
def test_names_are_told_apart_even_if_their_hashes_are_not(names):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pl.Series, "hash", lambda self: self.str.len_chars().cast(pl.UInt64) * 2**40)
        vocabulary, ids = vocabulary_of(pl.Series(names, dtype=pl.String))
    assert vocabulary.to_list() == sorted(set(names)) and vocabulary.gather(ids).to_list() == names


def test_inspect_finds_what_was_planted(tmp_path):
    rows = [
        row
        for i in range(40)
        for row in [
            ("parent", f"p{i}", f"q{i}"),
            ("child", f"q{i}", f"p{i}"),
            ("in", f"p{i}", "hub"),
        ]
    ]
    rows += [("near", f"p{i}", f"p{i ^ 1}") for i in range(10)] + [("Near", "q1", "q1")]
    rows += [("in", "São Tomé", "sao_tome"), ("in", "007", "7"), ("in", "2024-01-31", "-7")]
    write_triples(tmp_path / "train.tsv", rows + rows[:2])
    write_triples(tmp_path / "test.tsv", [rows[0], ("in", "hub", "p3"), ("in", "new", "\x1b[31m")])
    files = tmp_path / "train.tsv", tmp_path / "test.tsv"
    (found,) = command("inspect", *files, "--format", "jsonl").records
    assert found == factfill.inspect(*files)
    assert [found[key] for key in ("facts", "arities", "duplicates", "self_loops")] == [
        136,
        {"2": 136},
        3,
        1,
    ]
    assert found["by_relation"][1] == {
        "relation": "child",
        "arity": 2,
        "facts": 40,
        "entities": [40, 40],
    }
    assert found["hubs"] == [{"entity": "hub", "facts": 41}]
    assert found["similar_entities"]["examples"] == [["007", "7"], ["São Tomé", "sao_tome"]]
    assert found["similar_relations"]["examples"] == [["Near", "near"]]
    assert (found["numbers"]["count"], found["dates"]["examples"]) == (3, ["2024-01-31"])
    assert [(x["relation"], x["mirror"]) for x in found["symmetric"] + found["inverse"]] == [
        ("near", "near"),
        ("child", "parent"),
        ("parent", "child"),
    ]
    (overlap,) = found["overlap"]
    assert [overlap[key] for key in ("facts", "shared", "reversed", "new_entities")] == [3, 1, 2, 2]
    shown = command("inspect", *files).out
    assert "Shared facts inflate scores" in shown and "'parent' of 'child'" in shown


@given(seed=st.integers(0, 1000), size=st.integers(20, 300), inductive=st.booleans())
def test_a_split_loses_nothing_and_tests_only_what_it_shows(seed, size, inductive):
    facts = facts_of([*random_rows(seed, (1, 2, 3), 2 * size, size), ("k1", "far", "away")])
    parts = factfill.split(facts, seed=seed, inductive=inductive)
    assert sorted(row for part in parts.values() for row in part) == sorted(facts)
    assert entities(parts["valid"]) <= entities(parts["train"])
    assert entities(parts["test"]) <= entities(parts["inference" if inductive else "train"])
    assert {*parts["valid"].schema.names, *parts["test"].schema.names} <= {
        *parts["train"].schema.names
    }
    assert not inductive or not entities(parts["train"]) & entities(parts["inference"])


def test_a_star_cannot_be_divided():
    with pytest.raises(factfill.InputError, match="do not divide"):
        factfill.split([("hub", "r", f"n{i}") for i in range(30)], inductive=True)


def test_each_relation_gives_its_share_and_the_seed_decides():
    facts = relatives(500, seed=0)
    parts = factfill.split(facts, valid=0.05, test=0.2)
    for name, share in (("valid", 0.05), ("test", 0.2)):
        sizes = Counter(row[0] for row in parts[name])
        assert all(
            abs(sizes[r] - share * n) < 2 for r, n in Counter(row[0] for row in facts).items()
        )
    again, other = (
        factfill.split(facts, valid=0.05, test=0.2, seed=seed)["test"] for seed in (0, 1)
    )
    assert list(again) == list(parts["test"]) != list(other)


def test_split_copes_with_200_facts_over_205_entities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    write_triples(
        "train.tsv",
        [(f"r{i % 3}", f"n{i}", f"n{i % 5 + 5 * rng.integers(i // 5)}") for i in range(5, 205)],
    )
    for options in ([], ["--inductive"]):
        assert command("split", "train.tsv", "-o", "a/b", *options).status == 0
        assert len(factfill.read("a/b/test.tsv")) > 4 < len(factfill.read("a/b/valid.tsv"))
    before = Path("train.tsv").read_bytes()
    assert "is an input" in command("split", "train.tsv", "-o", ".").err
    assert Path("train.tsv").read_bytes() == before and not Path("test.tsv").exists()


@pytest.mark.parametrize(
    ("keywords", "python", "flags", "shell"),
    [
        ({"valid": 2}, "`valid` is 2 and `test`", ["--valid-share", 0.95], "--test-share is 0.1"),
        ({"target": "s"}, "`target`: there", ["--target", "s"], "--target: there"),
        ({"inductive": True}, "inductive=True: these", ["--inductive"], "--inductive: these"),
    ],
)
def test_split_names_options_as_the_caller_wrote_them(tmp_path, keywords, python, flags, shell):
    write_triples(star := tmp_path / "star.tsv", [("r", "hub", f"n{i}") for i in range(30)])
    with pytest.raises(factfill.InputError, match=python):
        factfill.split(star, **keywords)
    assert shell in command("split", star, "-o", tmp_path / "parts", *flags).err


def test_joined_labels_of_several_arities_are_distinct():
    facts = facts_of([("tall", "a"), ("tall", "b"), ("knows", "a", "b"), ("sold", "b", "a", "c")])
    joined = Labels(facts.without([0]), None).joined(Labels(facts.without([1]), None))
    assert sorted(joined.true) == sorted(facts)
