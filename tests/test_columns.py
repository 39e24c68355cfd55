"""Which columns of a table are taken, which rows are true, and whether each remedy works."""

import logging
import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from support import command

from factfill import InputError, ReadOptions, read
from factfill.io import _files, expecting, read_facts, read_labels, read_rows

PEOPLE = ["ida", "jon", "kim", "lou", "max", "ned", "ola", "pia"]
KNOWS = [(x, "knows", y) for x, y in zip(PEOPLE, PEOPLE[1:] + PEOPLE[:1], strict=True)]
WORKS = [(x, "works_at", ["mill", "dock", "farm"][i % 3]) for i, x in enumerate(PEOPLE)]
TRIPLES = WORKS + KNOWS
FALSE = [("ida", "knows", "max"), ("jon", "works_at", "mill")]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def facts(triples, relation=None):
    return {(relation or r, x, y) for x, r, y in triples}


def save(header, form, triples=TRIPLES, name="t.csv"):
    """`form` has {h}, {r} and {t} for the triple, and {i} for its number."""
    rows = [form.format(h=h, r=r, t=t, i=i) for i, (h, r, t) in enumerate(triples)]
    Path(name).write_text("".join(f"{line}\n" for line in [header, *rows] if line))
    return name


def remedied(*paths):
    """The facts, once the first remedy that the error offers is pasted, in Python and a shell."""
    with pytest.raises(InputError) as refusal:
        read(*paths)
    assert "--" not in str(refusal.value)
    keyword = r"\w+=(?:\[.*?\]|'.*?'|\w+)"
    offer = re.search(rf"(?:pass|Pass|with) ({keyword}(?:, {keyword})*)", str(refusal.value))
    keywords = eval(f"dict({offer[1]})")
    found = set(read(*paths, **keywords))
    assert set(read_facts(list(paths), ReadOptions(**keywords))) == found
    assert remedied_on_the_command_line(*paths) == found
    return found


def remedied_on_the_command_line(*paths):
    refused = command("inspect", *paths)
    assert refused.status == 2
    offer = re.search(r"(?:pass|Pass|with) (--.+?)(?:[.;](?: |$)|, | or )", refused.err.strip())
    shares = "--valid-share", 0, "--test-share", 0.01
    run = command("split", *paths, "-o", "parts", *shares, *shlex.split(offer[1]))
    assert run.status == 0, run.err
    parts = [path for path in Path("parts").iterdir() if path.read_text().count("\n") > 1]
    return set(read(parts))


READ = {
    "provenance": ("from,to,type,source", "{h},{t},{r},survey"),
    "provenance first": ("source,subject_id,predicate_id,object_id", "survey,{h},{r},{t}"),
    "Neo4j": (":START_ID(Person),:END_ID(Any),:TYPE,source", "{h},{t},{r},survey"),
    "Gephi": ("Source,Target,Type,Id,Label,Weight", "{h},{t},Directed,{i},{r},1"),
    "dates": ("head,relation,tail,from,to", "{h},{r},{t},2001,2002"),
    "ids and captions": (
        "subject_label,subject_id,predicate_id,object_label,object_id",
        "The {h},{h},{r},The {t},{t}",
    ),
    "caption": ("head,relation,tail,label", "{h},{r},{t},Row {i}"),
    "relation's caption": ("head,relation,tail,label", "{h},{r},{t},It {r}"),
    "coordinates": ("head,relation,tail,x,y", "{h},{r},{t},0.{i},0.{i}"),
    "sure rows": ("head,relation,tail,confidence,negated", "{h},{r},{t},0.9,"),
    "pandas": ("0,1,2", "{h},{r},{t}"),
    "pandas with its index": (",0,1,2", "{i},{h},{r},{t}"),
    "R": ('"","V1","V2","V3"', '"{i}","{h}","{r}","{t}"'),
    "Spark": ("_c0,_c1,_c2", "{h},{r},{t}"),
    "commented header": ("#target,source,type", "{t},{h},{r}"),
}


@pytest.mark.parametrize(("header", "form"), READ.values(), ids=READ)
def test_tables_with_one_reading(header, form):
    assert set(read(save(header, form))) == facts(TRIPLES)


REFUSED = {
    "head tail relation": ("", "{h},{t},{r}"),
    "relation head tail": ("", "{r},{h},{t}"),
    "a row number first": ("", "{i},{h},{r},{t}"),
    "a weight last": ("", "{h},{r},{t},2.5"),
    "a weight after the relation": ("", "{h},{t},{r},2.5"),
    "relation first with a header": ("how,who,whom", "{r},{h},{t}"),
    "relation last with a header": ("who,whom,how", "{h},{t},{r}"),
    "named relation last": ("person,other,relation", "{h},{t},{r}"),
    "unknown relation column": ("source,target,nature", "{h},{t},{r}"),
    "provenance for a head": ("person,relation,target,source", "{h},{r},{t},survey"),
    "dates for a pair": ("person,relation,other,start,end", "{h},{r},{t},2001,2002"),
    "two pairs": ("from,to,type,source,target", "{h},{t},{r},survey,print"),
    "two relations": ("source,target,type,label", "{h},{t},{r},edge {i}"),
    "wide": ("relation,a_no,a_name,a_from,b_no,b_name,b_from", "{r},{i},{h},reg,1{i},{t},reg"),
    "names with spaces": ("No,Person A,How related,Person B", "{i},{h},{r},{t}"),
}


@pytest.mark.parametrize(("header", "form"), REFUSED.values(), ids=REFUSED)
def test_a_doubtful_table_is_refused_with_a_remedy_that_works(header, form):
    assert remedied(save(header, form)) == facts(TRIPLES)


def test_what_is_taken_and_left_out_is_said(caplog):
    read(save("from,to,type,source,weight", "{h},{t},{r},survey,2"))
    assert caplog.messages == [
        "t.csv: took 'from' and 'to' as arguments of the relation in 'type'. "
        "Left out: 'source' and 'weight'."
    ]


def test_a_header_is_kept_apart_from_a_relation_of_its_name():
    rows = [*TRIPLES, ("ida", "label", "Ida")]
    assert set(read(save("node1,label,node2", "{h},{r},{t}", rows))) == facts(rows)
    assert set(read(save("id,node1,label,node2", "e{i},{h},{r},{t}", rows))) == facts(rows)
    for text in ("node1,link,node2\nnode3,link,node4\n", "x,r,y\na,s,b\n", "start,to,end\n"):
        Path("t.csv").write_text(text)
        assert len(read("t.csv")) == text.count("\n")


def test_numbers_in_columns_count_from_one_whatever_the_header():
    name = save(",0,1,2", "{i},{h},{r},{t}")
    assert set(read(name, columns=[2, 3, 4], header=True)) == facts(TRIPLES)
    with pytest.raises(InputError, match="picks '0' twice"):
        read(name, columns=[2, 3, 2])
    with pytest.raises(InputError, match=r"no column 'tial'.* 'tail'"):
        read(save("head,relation,tail", "{h},{r},{t}"), columns=["head", "relation", "tial"])


def test_edge_lists_are_of_one_relation():
    for header, form in [
        ("", "{h},{t}"),
        ("source,target", "{h},{t}"),
        (",source,target", "{i},{h},{t}"),
        ("Source,Target,Weight", "{h},{t},{i}"),
        ("source,target,label", "{h},{t},1"),
    ]:
        assert set(read(save(header, form, KNOWS, "knows.csv"))) == facts(KNOWS), header
    assert remedied(save("", "{h},{t},1.{i}", KNOWS, "knows.csv")) == facts(KNOWS)
    assert remedied(save("", "{h},{t}", WORKS, "works_at.csv")) == facts(WORKS)
    Path("train.txt").write_text("# Nodes: 3\n# From\tTo\n0\t1\n1\t2\n")
    assert set(read("train.txt")) == {("edge", "0", "1"), ("edge", "1", "2")}


def test_undirected_edges_hold_both_ways():
    Path("t.csv").write_text("Source,Target,Type,Label\na,b,Undirected,met\nb,c,Directed,led\n")
    assert set(read("t.csv")) == {("met", "a", "b"), ("met", "b", "a"), ("led", "b", "c")}
    Path("t.csv").write_text("Source,Target,Type,Label\na,b,Undirected,\n")
    assert set(read("t.csv")) == {("Undirected", "a", "b"), ("Undirected", "b", "a")}


def test_a_table_of_things_is_not_one_of_triples():
    books = [(str(i), f"Volume {i}", str(i % 4)) for i in range(1, 9)]
    name = save("BookId,Title,AuthorId", "{h},{r},{t}", books, "Book.csv")
    with pytest.raises(InputError, match="'Title' should be the relation"):
        read(name, header=True)
    assert remedied(name) == {("Book", f"book:{x}", f"author:{y}") for x, _, y in books}


def test_absurd_readings_are_refused_until_the_layout_is_given():
    for triples in (
        [(f"a{i}", f"note {i}", f"b{i}") for i in range(30)],
        [(x, f"{i}.5", y) for i, (x, _, y) in enumerate(KNOWS)],
        [(x, r, x) for x, r, _ in KNOWS],
    ):
        with pytest.raises(InputError, match=r"should be the relation.*layout='triples'"):
            read(triples)
        assert set(read(triples, layout="triples")) == facts(triples)


def test_ids_of_different_things_are_kept_apart():
    events = [(str(i % 5), str(i % 2), str((i + 1) % 5)) for i in range(10)]
    name = save("", "{h},{r},{t},{i}", events)
    assert remedied(name) == {(r, x, y, f"time:{i}") for i, (x, r, y) in enumerate(events)}
    with pytest.raises(InputError, match="count different things"):
        read(name, layout="relation-first", columns=[2, 1, 3, 4])
    assert len(read(name, layout="relation-first", columns=[2, 1, 3, "4="]).entities) == 10


def test_a_count_above_the_rows():
    ids = [(str(i), str(i % 2), str(i + 1)) for i in range(7)]
    assert remedied(name := save("7", "{h} {t} {r}", ids, "train2id.txt")) == facts(ids)
    assert set(read(name, columns=[1, 3, 2], header=True)) == facts(ids)


def test_a_remedy_for_one_table_spares_the_others():
    more = [(x, "met", y) for y, _, x in KNOWS]
    others = save("head,relation,tail", "{h},{r},{t}", more), save("", "{h},{r},{t}", more, "b.csv")
    for header, form in [*REFUSED.values(), ("who,how,whom", "{h},{r},{t}")]:
        assert remedied(save(header, form, name="odd.csv"), *others) == facts(TRIPLES + more), form
    wide = save("", "{r},{h},{t},x", name="wide.csv")
    assert facts(more) < set(read(wide, *others, layout="relation-first", header=False))
    one = save("", "{h},{r},{t}", KNOWS[:1])
    for options in ({"header": True}, {"columns": ("1", "3", "2")}, {"layout": "relation-first"}):
        rows = read_rows(one, expecting(ReadOptions(**options), ["knows"]))
        assert rows.select("relation", "arguments").rows() == [("knows", ["ida", "jon"])]


def test_options_are_obeyed_where_there_is_one_table():
    name = save("", "{h},{r},{t}")
    assert set(read(name, columns=[1, 3, 2])) == {(y, x, r) for x, r, y in TRIPLES}
    assert set(read(name, header=True)) == facts(TRIPLES[1:])
    assert "no column 'who'" in command("inspect", name, "--columns", "who,how,whom").err


def test_short_tables_are_taken_as_they_are_typed():
    for rows in (
        [("0", "1", "2"), ("2", "1", "3")],
        [("ida", "likes", "jon"), ("kim", "age", "30"), ("lou", "size", "31")],
        [("ida", "age", "30"), ("ida", "town", "Oslo"), ("ida", "job", "cook")],
        [("ida", "knows", "jon"), ("knows", "is", "symmetric")],
    ):
        assert set(read(rows)) == facts(rows)


def test_a_last_column_of_signs_is_not_taken_for_an_argument():
    rows = [("r", "a", "b", 1), ("r", "b", "c", -1)]
    with pytest.raises(InputError, match="truth=4"):
        read(rows, layout="relation-first")
    assert list(read(rows, layout="relation-first", truth=4, drop_false=True)) == [("r", "a", "b")]


def test_queries_may_ask_for_any_cell():
    asked = [("ida", "?", "jon"), ("?", "knows", "kim"), *((x, x.upper(), "?") for x in PEOPLE)]
    for rows in (asked, asked[:1], asked[2:]):
        assert read_rows(save("", "{h},{r},{t}", rows))["relation"].to_list() == [
            x[1] for x in rows
        ]


def labelled(column, true, false):
    rows = [(*row, true) for row in TRIPLES] + [(*row, false) for row in FALSE]
    header = [("head", "relation", "tail", column)] if column else []
    Path("t.tsv").write_text("".join("\t".join(row) + "\n" for row in header + rows))
    return "t.tsv"


SPELLINGS = [
    *(
        ("label", *pair.split("/"))
        for pair in ("Y/N", "T/F", "+/-", "correct/incorrect", "0.9/0.1")
    ),
    *((name, "1", "0") for name in ("truth", "is_true", "y", "Label", "gold")),
    *(("negated", *pair.split("/")) for pair in ("false/true", "/True", "0/1", "/NOT")),
    *(("", *pair.split("/")) for pair in ("1/-1", "1/0", "true/false")),
    ("label", "", "false"),
    ("label", "90%", "10%"),
]


@pytest.mark.parametrize(("column", "true", "false"), SPELLINGS)
def test_a_false_row_is_never_a_fact(column, true, false):
    labels = read_labels(name := labelled(column, true, false))
    assert (set(labels.true), set(labels.false)) == (facts(TRIPLES), facts(FALSE))
    for columns in (None, [1, 2, 3]):
        with pytest.raises(InputError, match=r"labelled false.*drop_false=True"):
            read(name, columns=columns)
    assert set(read(name, drop_false=True)) == facts(TRIPLES)


@pytest.mark.parametrize(
    ("column", "true", "false", "truth"),
    [
        ("checked", "yes", "no", "checked"),
        ("withdrawn", "", "TRUE", "not:withdrawn"),
        ("qualifier", "", "NOT", "qualifier"),
        ("confidence", "0.8", "0.01", "confidence"),
        ("predicted_probability", "0.8", "1e-9", "predicted_probability"),
        ("", "0.8", "0.01", 4),
    ],
)
def test_a_column_that_may_hold_labels_is_asked_about(column, true, false, truth):
    with pytest.raises(InputError, match=f"truth={truth!r}"):
        read(name := labelled(column, true, false))
    assert f"--truth {truth}" in command("inspect", name).err
    assert set(read(name, truth=truth, drop_false=True)) == facts(TRIPLES)
    assert set(read(name, ignore=[column or 4])) == facts(TRIPLES + FALSE)


def test_labels_that_cannot_be_understood_are_refused():
    with pytest.raises(InputError, match="holds 'ja' and 'nein'"):
        read(labelled("label", "ja", "nein"))
    Path("t.csv").write_text("head,relation,tail,state\na,r,b,valid\na,r,c,invalid\na,r,d,open\n")
    with pytest.raises(InputError, match=r"'state' holds .* write 1 and 0"):
        read("t.csv")
    with pytest.raises(InputError, match="line 18: 'label' must be"):
        read(labelled("label", "yes", "perhaps"))


def test_labels_of_an_edge_list_and_of_a_folder():
    Path("d").mkdir()
    for name, header in (("knows.csv", "source,target,label"), ("d/knows.csv", "arg1,arg2,truth")):
        Path(name).write_text(f"{header}\nida,jon,1\njon,ida,0\n")
        rows = read_rows(name.split("/")[0]).select("relation", "arguments", "label").rows()
        assert rows == [("knows", ["ida", "jon"], True), ("knows", ["jon", "ida"], False)]


def test_false_rows_far_down_a_file_are_noticed(monkeypatch):
    monkeypatch.setattr(_files, "_CHUNK_SIZE", 100)
    for column, true, false in (("", "1", "-1"), ("negated", "", "1")):
        name = labelled(column, true, false)
        assert set(read(name, columns=[1, 2, 3], drop_false=True)) == facts(TRIPLES)


def test_improbable_rows_are_claims_but_not_facts(caplog):
    Path("t.csv").write_text(
        "head,relation,tail,score,probability,known\n"
        "a,r,b,3.1,0.96,false\na,r,c,-48.5,8e-22,false\na,r,d,-2.0,0.12,true\n"
    )
    with caplog.at_level(logging.WARNING):
        assert set(read("t.csv")) == {("r", "a", "b"), ("r", "a", "d")}
    assert "left out 1 row with a probability below 0.5" in caplog.text
    assert len(read("t.csv", ignore="probability")) == len(read_rows("t.csv")) == 3


def test_facts_read_back_from_their_own_tuples():
    given = read([("tall", "ida"), ("sold", "ida", "jon", "car")], layout="relation-first")
    for original in (given, read(TRIPLES), read(TRIPLES[:1])):
        assert list(read(list(original))) == list(read(set(original))) == list(original)
    assert set(read([*read(WORKS), *KNOWS])) == facts(TRIPLES)
    with pytest.raises(InputError, match=r"columns=\[2, 1, 3\]"):
        read([(r, x, y) for x, r, y in TRIPLES])


def test_a_list_of_three_sources_is_not_one_fact():
    parts = TRIPLES[:5], TRIPLES[5:9], TRIPLES[9:]
    names = [save("", "{h},{r},{t}", part, f"{i}.csv") for i, part in enumerate(parts)]

    class Factory(SimpleNamespace):  # as PyKEEN's
        mapped_triples = None

    factories = [Factory(triples=np.array(part)) for part in parts]
    for sources in (names, tuple(names), list(map(Path, names)), factories):
        assert set(read(sources)) == facts(TRIPLES)
    with pytest.raises(InputError, match=r"Cannot read 3\.csv"):
        read([*names[1:], "3.csv"])
    assert list(read([("0.csv", "precedes", "1.csv")])) == [("precedes", "0.csv", "1.csv")]


def test_the_parts_of_a_parquet_data_set_are_one_table():
    frame = pl.DataFrame(TRIPLES, ["who", "how", "whom"], orient="row")
    for folder in ("flat", "numbered", "hive/how=knows", "hive/how=works_at"):
        Path(folder).mkdir(parents=True)
    Path("flat/_SUCCESS").touch()
    for i, ((relation,), part) in enumerate(frame.group_by("how")):
        part.write_parquet(f"flat/part-0000{i}-c000.snappy.parquet")
        part.write_parquet(f"numbered/staff_{i}.parquet")
        part.drop("how").write_parquet(f"hive/how={relation}/data_0.parquet")
    for folder in ("flat", "numbered", "hive"):
        assert set(read(folder, columns=["who", "how", "whom"])) == facts(TRIPLES)


def test_numbered_tables_of_a_folder_are_still_relations():
    Path("d").mkdir()
    save("source,target", "{h},{t}", KNOWS, "d/0.csv")
    save("source,target", "{h},{t}", WORKS, "d/1.csv")
    assert set(read("d")) == facts(KNOWS, "0") | facts(WORKS, "1")


def test_a_doubt_far_down_a_file_names_flags_on_the_command_line(monkeypatch):
    """Later chunks are split on another thread, which must know who is asking."""
    monkeypatch.setattr(_files, "_CHUNK_SIZE", 100)
    name = save("", "{h},{r},{t}", [*TRIPLES * 5, ("#rust", "knows", "kim"), *TRIPLES])
    assert "Pass --comments or --no-comments." in command("inspect", name).err
    with pytest.raises(InputError, match="Pass comments=True or comments=False"):
        read(name)
