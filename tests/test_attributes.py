"""Reading attributes, and their use as evidence and as answers."""

import datetime
import json
import pickle
from pathlib import Path

import clingo
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import command

import factfill
from factfill.attributes import evidence_of, find_words
from factfill.kernels.words import most_alike
from factfill.store import Lists, native_value, value_names, value_of

FACTS = [("ann", "knows", "bob"), ("bob", "knows", "cy")]
NOUNS = {"Shoes": "sneaker boot sandal", "Kitchen": "pan kettle whisk", "Toys": "puzzle doll kite"}
QUIET = {"quiet": True, "threads": 1}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, name="nodes.csv", **options):
    Path(name).write_text(text, "utf-8")
    return factfill.read(FACTS, attributes=name, **options)


def values(facts):
    return {
        name: (x.type, [native_value(v, x.type) if x.is_ordered else v for v in x.value])
        for name, x in facts.attributes.items()
    }


def column(*cells, name="x", **options):
    rows = "".join(f"{x}\t{cell}\n" for x, cell in zip(["ann", "bob", "cy"], cells, strict=False))
    return values(read(f"id\t{name}\n{rows}", "nodes.tsv", **options))[name]


DAY = datetime.date


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "-2", "3e2"], ("number", [1.5, -2, 300])),
        (["1,5", "2"], ("number", [1.5, 2])),
        (["1,234", "2,5"], ("number", [1.234, 2.5])),
        (["1,234", "2.5"], ("number", [1234, 2.5])),
        (["1.234,50", "7"], ("number", [1234.5, 7])),
        (["$1,200.50", "$3"], ("number", [1200.5, 3])),
        (["\uff11\uff0e5", "#DIV/0!"], ("number", [1.5])),
        (["5", "NA", "NULL"], ("number", [5])),
        (["02134", "10115"], ("class", ["02134", "10115"])),
        (["2020-01-31", ""], ("date", [DAY(2020, 1, 31)])),
        (["01/02/2020", "13/02/2020"], ("date", [DAY(2020, 2, 1), DAY(2020, 2, 13)])),
        (["01/02/2020", "01/13/2020"], ("date", [DAY(2020, 1, 2), DAY(2020, 1, 13)])),
        (["3 May 1850", "12 Jan 2001"], ("date", [DAY(1850, 5, 3), DAY(2001, 1, 12)])),
        (["2020-01-01T01:30:00+02:00"], ("date", [datetime.datetime(2019, 12, 31, 23, 30)])),
        (["red", "red", "blue"], ("class", ["red", "red", "blue"])),
        (["a tall man", "a short one"], ("text", ["a tall man", "a short one"])),
    ],
)
def test_the_data_settles_a_type(cells, expected):
    assert column(*cells) == expected


@pytest.mark.parametrize(
    ("cells", "remedy", "expected"),
    [
        (["01/02/03", "04/05/06"], "%d/%m/%y", [DAY(2003, 2, 1), DAY(2006, 5, 4)]),
        (["01/02/2003", "04/05/2006"], "%m/%d/%Y", [DAY(2003, 1, 2), DAY(2006, 4, 5)]),
        (["1,234", "2,500"], "1.234,5", [1.234, 2.5]),
    ],
)
def test_an_unclear_type_is_an_error_whose_remedy_works(cells, remedy, expected):
    with pytest.raises(factfill.InputError, match=r"line 2.*several ways") as error:
        column(*cells)
    assert remedy in str(error.value) and column(*cells, types={"x": remedy})[1] == expected


def test_one_column_settles_another():
    found = values(read("id;a;b;c;d\nann;1,234;2,5;01/02/2020;30/01/2020\n"))
    assert found["a"][1] == [1.234] and found["c"][1] == [DAY(2020, 2, 1)]


def test_postcodes_are_known_by_name_or_get_a_message(caplog):
    assert column("10115", "80331", name="PostalCode")[0] == "class"
    read("id,area\n" + "".join(f"{i or 'ann'},{10115 + 777 * i}\n" for i in range(9)))
    assert "postcodes" in caplog.text


def test_a_stray_cell_among_numbers_names_its_line():
    text = "id,age\nann,unknown\n" + "".join(f"p{i},{20 + i}\n" for i in range(12))
    with pytest.raises(factfill.InputError, match="line 2: 'unknown' is no number"):
        read(text)
    assert len(values(read(text, blanks=["unknown"]))["age"][1]) == 12


def test_every_form_of_a_table_gives_the_same_attributes():
    expected = {"age": ("number", [31, 7.5]), "born": ("date", [DAY(1990, 5, 1)])}
    wide = {"age": [7.5, 31], "id": ["bob", "ann"], "born": [None, DAY(1990, 5, 1)]}
    long = "ann\tage\t31\nbob\tage\t7.5\nann\tborn\t1990-05-01\n"
    pl.DataFrame(wide).write_parquet("nodes.parquet")
    pd.DataFrame(wide).to_excel("nodes.xlsx", index=False)
    found = [
        read(",id,age,born\n0,ann,31,1990-05-01\n1,bob,7.5,\n"),
        read(long, "long.tsv"),
        read(f"entity\tattribute\tvalue\n{long}", "long.tsv"),
        read("age(ann, 31). age(bob, '7.5'). born(ann, '1990-05-01').", "nodes.pl"),
        read(
            '{"id": "ann", "age": 31, "born": "1990-05-01"}\n{"id": "bob", "age": 7.5}', "n.jsonl"
        ),
    ]
    sources = pl.DataFrame(wide), pd.DataFrame(wide).set_index("id"), "nodes.parquet", "nodes.xlsx"
    found += [factfill.read(FACTS, attributes=source) for source in sources]
    assert list(map(values, found)) == [expected] * len(found)


def test_rdf_literals_keep_their_types_and_are_no_longer_facts():
    Path("all.ttl").write_text(
        """@prefix : <x:> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
        :ann :knows :bob; :age 31; :room "12"; :born "1990-05-01"^^xsd:date; :name "Ann"@en ."""
    )
    facts = factfill.read("all.ttl", attributes="all.ttl")
    assert list(facts) == [("x:knows", "x:ann", "x:bob")]
    assert values(facts) == {
        "x:age": ("number", [31]),
        "x:born": ("date", [DAY(1990, 5, 1)]),
        "x:name": ("text", ["Ann"]),
        "x:room": ("class", ["12"]),
    }


def test_attributes_of_other_entities_are_refused():
    with pytest.raises(factfill.InputError, match="none of its entities"):
        read("id,age\nAnn,3\nBob,4\n")
    for text in ("id,age\n", ""):
        with pytest.raises(factfill.InputError, match="no attributes in it"):
            read(text)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_the_names_of_values_sort_as_they_do(numbers):
    assert list(map(value_of, value_names(np.array(numbers), "number").sort())) == sorted(numbers)


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("The Dog barks", "a small dog", "dog"),
        ("Большая собака", "СОБАКА лает", "собака"),
        ("我住在北京市", "北京很大", "北京"),
        ("東京タワー", "ここは東京です", "東京"),
        ("बड़ा कुत्ता", "कुत्ता भौंकता", "कुत्ता"),
        ("ผมชอบแมว", "แมวดำ", "แม"),
    ],
)
def test_words_are_found_in_any_script(first, second, shared):
    text, word, _, vocabulary = find_words(pl.Series([first, second]))
    assert shared in vocabulary.gather(np.intersect1d(word[text == 0], word[text == 1]))


@pytest.mark.parametrize("seed", range(5))
def test_the_most_alike_texts_are_those_of_a_matrix_product(seed):
    rng = np.random.default_rng(seed)
    has, weight = rng.random((40, 25)) < 0.12, rng.random(25) + 0.1
    text, word = has.nonzero()
    found = most_alike(Lists.grouped(40, text, word), Lists.grouped(25, word, text), weight, 3)
    scores = (has * weight) @ has.T / np.sqrt(np.maximum(has @ weight, 1e-9)) * (1 - np.eye(40))
    chosen = np.where(found >= 0, np.take_along_axis(scores, found, 1), 0)
    assert chosen == pytest.approx(-np.sort(-scores)[:, :3], rel=1e-5)


def test_vectors_link_the_nearest_entities():
    angles = np.arange(9) ** 2 / 40
    table = pl.DataFrame({"id": ["ann", *"abcdefgh"], "v": np.c_[np.cos(angles), np.sin(angles)]})
    facts = factfill.read(FACTS, attributes=table)
    nearest = evidence_of(facts, "v")[0]
    own = nearest.tail[facts.entities.gather(nearest.head) == "ann"]
    assert nearest.names.gather(own).to_list() == ["a", "b"]


def catalogue(count=240, seed=0):
    """The last six products have no facts. A noun gives the category, which sets the price."""
    rng = np.random.default_rng(seed)
    category = rng.choice(list(NOUNS), count)
    nouns = [rng.choice(NOUNS[x].split()) for x in category]
    styles = rng.choice(["blue", "large", "small", "soft", "modern"], (count, 2))
    table = pl.DataFrame(
        {
            "id": [f"p{i}" for i in range(count)],
            "name": [f"Item {min(i, count - 2)}" for i in range(count)],
            "about": [
                f"{a} and {b} {noun} {i}"
                for i, ((a, b), noun) in enumerate(zip(styles, nouns, strict=True))
            ],
            "price": [{"Shoes": 80, "Kitchen": 40, "Toys": 10}[x] + rng.normal() for x in category],
        }
    )
    return [(f"p{i}", "category", str(x)) for i, x in enumerate(category)], table, nouns


@pytest.fixture(scope="module")
def described():
    rows, table, nouns = catalogue()
    return factfill.pretrained().bind(rows[:-6], attributes=table, **QUIET), rows, nouns


def test_an_entity_with_only_a_description_gets_real_answers(described):
    reasoner, rows, nouns = described
    found = reasoner.predict([f"category({x}, ?)" for x, _, _ in rows[-6:]], top=1, explain=True)
    assert found["entity"].to_list() == [y for _, _, y in rows[-6:]]
    assert found["probability"].min() > 0.5
    assert all(f"“{noun}”" in why for noun, why in zip(nouns[-6:], found["why"], strict=True))


def test_words_are_never_answers(described):
    reasoner, rows, _ = described
    real = {name for x, _, y in rows for name in (x, y)}
    assert len(reasoner.graph.entities) > len(real)
    assert (
        set(reasoner.predict(["category(p1, ?)", "category(?, Toys)"], top=999)["entity"]) <= real
    )
    inferred = reasoner.infer(min_probability=1e-4)
    assert {*inferred["head"], *inferred["tail"]} <= real and set(inferred["relation"]) == {
        "category"
    }


def test_display_names_label_answers_and_can_be_asked_with(described):
    reasoner, rows, _ = described
    by_name, by_id = (reasoner.predict(f"category({x}, ?)") for x in ("Item 5", "p5"))
    assert by_name.drop("query").equals(by_id.drop("query")) and "Item 5" in by_name["query"][0]
    assert reasoner.predict("category(?, Toys)", top=1)["name"].str.starts_with("Item").all()
    assert "Item 234 [p234]" in reasoner.explain(f"category(p234, {rows[234][2]})")._repr_html_()
    with pytest.raises(factfill.InputError, match="'p238' or 'p239'"):
        reasoner.predict("category(Item 238, ?)")


def test_a_fit_keeps_text_that_helps_and_its_model_file_asks_for_it(caplog):
    rows, table, _ = catalogue()
    factfill.fit(rows[:-30], attributes=table, steps=20, inductive=True, **QUIET).save("m")
    model = factfill.load("m")
    assert model.summary["attributes"]["about"] == {"type": "text", "used": True}
    assert model.targets == ("category",) and b"kettle" not in Path("m").read_bytes()
    found = model.evaluate(
        rows[:-30], rows[-30:], attributes=table, candidates=list(NOUNS), **QUIET
    )
    assert found["hits@1"] > 0.9
    model.bind(rows, **QUIET)
    assert "they are not given" in caplog.text


def test_shuffled_text_is_left_out_and_changes_nothing(strangers):
    facts = strangers[0]
    words = np.random.default_rng(0).integers(60, size=(len(facts.entities), 4))
    table = pl.DataFrame(
        {"id": facts.entities, "about": [" ".join(f"word{w}" for w in x) for x in words]}
    )
    plain, noisy = (factfill.pretrained().bind(facts, attributes=x, **QUIET) for x in (None, table))
    assert noisy.evaluate(strangers[1])["mrr"] == plain.evaluate(strangers[1])["mrr"]


def test_numbers_join_the_blend_only_if_they_go_with_the_facts():
    rng = np.random.default_rng(0)
    names, size = [f"n{i}" for i in range(600)], rng.uniform(1, 100, 600)
    rows = [(x, "band", f"b{int(y) // 10}") for x, y in zip(names, size, strict=True)]
    rows += [(x, "lot", f"l{rng.integers(9)}") for x in names]
    hits = []
    for given_sizes in (size, rng.permutation(size)):
        facts = factfill.read(
            rows[60:], attributes=pl.DataFrame({"id": names, "size": given_sizes})
        )
        factfill.fit(facts, target="band", steps=10, **QUIET).save("m")
        found = factfill.load("m").predict(facts, [f"band({x}, ?)" for x in names[:60]], top=1)
        hits.append(
            (
                "numbers" in factfill.load("m").parts,
                np.mean(found["entity"].to_numpy() == [x[2] for x in rows[:60]]),
            )
        )
    assert hits[0][0] and hits[0][1] > 0.7 and not hits[1][0] and hits[1][1] < 0.3


def test_a_number_is_answered_with_an_interval_and_its_facts():
    rows, table, _ = catalogue(500)
    hidden = table.with_columns(pl.when(pl.int_range(pl.len()) >= 150).then("price"))
    reasoner = factfill.pretrained().bind(rows, attributes=hidden.drop("about", "name"), **QUIET)
    found = reasoner.predict([f"price(p{i}, ?)" for i in range(151)], explain=True)
    true, estimated = table["price"][:150], found[:150]
    assert (estimated["value"] - true).abs().mean() < 1.1  # the noise alone gives 0.8
    assert 0.7 < true.is_between(estimated["low"], estimated["high"]).mean() < 0.9
    assert found.select("value", "known").row(150) == (table["price"][150], True)
    assert {"relation": "category", "arguments": ["p0", rows[0][2]]} in found["evidence"][
        0
    ].to_list()
    unseen = reasoner.predict("price(p150, ?)", keep_known=False)
    assert not unseen["known"][0] and 0 < abs(unseen["value"][0] - table["price"][150]) < 4
    assert (
        pickle.loads(pickle.dumps(reasoner)).predict("price(p0, ?)")["value"][0]
        == found["value"][0]
    )


def test_the_command_line_mixes_entities_classes_numbers_and_dates():
    rows, table, _ = catalogue()
    pl.DataFrame(rows, ["head", "relation", "tail"], orient="row").write_csv("facts.csv")
    days = (pl.col("price") * 100).cast(pl.Int32)
    extra = {
        "sold": days.cast(pl.Date),
        "shelf": pl.when(days > 2000).then(pl.lit("high")).otherwise(pl.lit("low")),
    }
    table = table.with_columns(**extra)
    table.with_columns(
        pl.when(pl.col("id") != "p0").then(pl.col("price", *extra)).name.keep()
    ).write_csv("n.csv")
    asked = [x for name in ("price", "sold", "shelf", "category") for x in ("-q", f"{name}(p0, ?)")]
    run = command("predict", "facts.csv", "--attributes", "n.csv", *asked, "--format", "jsonl")
    price, sold, shelf, category = (record["answers"][0] for record in run.records)
    assert (
        price["low"] < price["value"] < price["high"]
        and abs(price["value"] - table["price"][0]) < 4
    )
    assert abs(DAY.fromisoformat(sold["value"]) - table["sold"][0]).days < 400
    assert (shelf["entity"], category["entity"]) == (table["shelf"][0], rows[0][2])
    assert (
        "Facts: "
        in command("predict", "facts.csv", "--attributes", "n.csv", *asked, "--explain").out
    )
    assert (
        "is an input" in command("infer", "facts.csv", "--attributes", "n.csv", "-o", "n.csv").err
    )
    report = json.loads(
        command("inspect", "facts.csv", "--attributes", "n.csv", "--format", "jsonl").out
    )
    assert {"name": "sold", "type": "date", "entities": 239} in report["attributes"]


def people(count, seed):
    rng, names = np.random.default_rng(seed), [f"h{i}" for i in range(count)]
    rows = sorted({(x, "knows", str(y)) for x in names for y in rng.choice(names, 3)})
    dates = {
        name: pl.Series(rng.integers(9000, size=count)).cast(pl.Date) for name in ("paid", "due")
    }
    table = pl.DataFrame({"id": names, "age": rng.integers(1, 60, count), **dates})
    return factfill.read(rows, attributes=table), table


@pytest.mark.parametrize(
    ("holds", "printed"),
    [
        (pl.col("age") >= 18, "t(X) :- age(X, A), A >= 18."),
        (pl.col("paid") > pl.col("due"), "due(X, "),
        (pl.col("age").is_between(13, 19), "A < 20"),
    ],
)
def test_thresholds_and_comparisons_are_learned_exactly(holds, printed):
    facts, table = people(600, 0)
    labels = factfill.read([("t", x) for x in table.filter(holds)["id"]], layout="relation-first")
    factfill.fit(facts, labels=labels, **QUIET).save("m")
    model, table = factfill.load("m"), people(2000, 1)[1]
    table = table.filter(pl.col("paid") != pl.col("due"))
    pl.DataFrame({"head": table["id"], "relation": "knows", "tail": "h1"}).write_csv("f.csv")
    others = factfill.read("f.csv", attributes=table)
    expected = set(table.filter(holds)["id"])
    assert set(model.infer(others)["arguments"].list.first()) == expected
    rules = model.rules(others)["rule"]
    assert len(rules) == 1 and printed in rules[0]

    table.write_csv("nodes.csv")
    control = clingo.Control(["--warn=none"])
    control.add(command("rules", "m", "f.csv", "--attributes", "nodes.csv", "--with-facts").out)
    control.ground()
    assert {
        x.symbol.arguments[0].string for x in control.symbolic_atoms.by_signature("t", 1)
    } == expected
    assert "they are not given" in command("infer", "m", "f.csv").err
