"""Every format, saved by another library in the ways that people save it."""

import csv
import datetime
import gzip
import io
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyoxigraph
import pytest
from hypothesis import given, strategies as st
from support import command, facts_of
from test_reading import AWKWARD, names

from factfill import InputError, read
from factfill.io import format_query, read_labels

ROWS = [
    ["ann", "likes", "bob"],
    ["bob", "likes", "Lee, Ann"],
    ["007", "knows", "NA"],
    ["null", "knows", "null"],
]
CLEAN = {(r, x, y) for x, r, y in ROWS}
HEADER = ["head", "relation", "tail"]
TABLES = {
    "plain": ROWS,
    "header": [HEADER, *ROWS],
    "other words": [["Subject", "PREDICATE", "Object"], *ROWS],
    "other order": [["target", "source", "type"], *([y, x, r] for x, r, y in ROWS)],
    "title": [["Our graph"], [], HEADER, *ROWS],
    "title of two cells": [["Exported", "today"], HEADER, *ROWS],
    "blank rows": [[], ROWS[0], [], ["", "", ""], *ROWS[1:], []],
    "extra columns": [
        ["id", *HEADER, "note"],
        *([str(i), *row, 'two\n"lines"'] for i, row in enumerate(ROWS)),
    ],
    "duplicates": ROWS + ROWS,
    "relation first": [["relation", "arg1", "arg2"], *([r, x, y] for x, r, y in ROWS)],
}


def delimited(separator, encoding="utf-8", ending="\n", packed=False):
    def save(path, rows):
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending).writerows(
            rows
        )
        path.write_bytes((gzip.compress if packed else bytes)(text.getvalue().encode(encoding)))

    return save


def workbook(path, rows, **sheets):
    book = openpyxl.Workbook()
    for name, table in {"Sheet": rows, **sheets}.items():
        sheet = book.active if name == "Sheet" else book.create_sheet(name)
        for row in table:
            sheet.append(row)
    book.save(path)


SAVERS = {
    "f.tsv": delimited("\t"),
    "f.csv": delimited(",", "utf-8-sig", "\r\n"),
    "semicolons.csv": delimited(";"),
    "f.psv": delimited("|"),
    "f.csv.gz": delimited(",", packed=True),
    "f.xlsx": workbook,
    "f.jsonl": lambda path, rows: path.write_text(
        "\ufeff" + "\r\n".join(map(json.dumps, rows)), "utf-8"
    ),
}


@pytest.mark.parametrize("name", SAVERS)
def test_tables_as_people_save_them(name, tmp_path):
    for way, rows in TABLES.items():
        SAVERS[name](tmp_path / name, rows)
        assert set(read(tmp_path / name)) == CLEAN, way
    for header in (["who", "how", "whom"], ["Person A", "Connection", "Person B"]):
        SAVERS[name](tmp_path / name, [header, *ROWS])
        with pytest.raises(InputError, match="header=True or header=False"):
            read(tmp_path / name)
        assert set(read(tmp_path / name, header=True)) == CLEAN


@pytest.mark.parametrize(
    "way", ["header", "other words", "other order", "extra columns", "relation first"]
)
def test_formats_with_named_columns(way, tmp_path):
    header, *rows = TABLES[way]
    frame = pl.DataFrame(rows, header, orient="row")
    frame.write_parquet(tmp_path / "f.parquet")
    frame.write_ndjson(tmp_path / "f.jsonl")
    for source in (
        tmp_path / "f.parquet",
        tmp_path / "f.jsonl",
        frame.lazy(),
        pd.DataFrame(rows, columns=header),
    ):
        assert set(read(source)) == CLEAN


def test_a_frame_neither_loses_a_fact_to_its_header_nor_gains_one():
    text = "a,r,b\nb,r,c\nc,r,d\n"
    with pytest.raises(InputError, match="look like a fact"):
        read(pd.read_csv(io.StringIO(text)))
    assert len(read(pd.read_csv(io.StringIO("head,relation,tail\n" + text), header=None))) == 3
    assert (
        set(read(SimpleNamespace(mapped_triples=None, triples=np.array(ROWS)))) == CLEAN
    )  # as PyKEEN's


def test_typed_cells_become_the_names_that_a_csv_file_would_have(tmp_path):
    day, expected = (
        datetime.datetime(2024, 1, 31),
        {("r", "7", "2024-01-31"), ("r", "2.5", "2024-01-31")},
    )
    workbook(tmp_path / "f.xlsx", [[7, " r ", day], [2.5, "r", day.date()]])
    columns = {"head": [7.0, 2.5], "relation": "r", "tail": day}
    assert all(
        set(read(x)) == expected
        for x in (tmp_path / "f.xlsx", pl.DataFrame(columns), pd.DataFrame(columns))
    )
    (tmp_path / "f.jsonl").write_text(
        '{"relation": "r", "arguments": [1e3, 7, "007"], "more": {"a": 1}}'
    )
    assert list(read(tmp_path / "f.jsonl")) == [("r", "1e3", "7", "007")]


def test_all_sheets_are_read_unless_one_is_named(tmp_path):
    workbook(tmp_path / "f.xlsx", ROWS[:2], More=[HEADER, *ROWS[2:]], Empty=[])
    assert set(read(tmp_path / "f.xlsx")) == CLEAN
    workbook(tmp_path / "f.xlsx", ROWS, Notes=[["read me"]])
    with pytest.raises(InputError, match=r"sheet 'Notes' \(see `sheet`\), row 1"):
        read(tmp_path / "f.xlsx")
    assert set(read(tmp_path / "f.xlsx", sheet="Sheet")) == CLEAN


PROLOG = """\ufeff% A comment with a rule :- and a quote'
:- style_check(-discontiguous).
likes(ann,bob). likes( bob , 'Lee, Ann' ).\r
/* knows(no, one).
*/ knows(007, "NA").
'is a'('O''Neil % 1. ', 'a\\tb\\x41\\',
       [1, 2], -1.5e3).  % at the end
pos(tall).
"""


def test_prolog(tmp_path):
    (tmp_path / "f.pl").write_text(PROLOG, "utf-8")
    wide = "is a", "O'Neil % 1. ", "a\tbA", "[1,2]", "-1.5e3"
    assert set(read(tmp_path / "f.pl")) == CLEAN - {("knows", "null", "null")} | {
        wide,
        ("pos", "tall"),
    }
    (tmp_path / "returns.pl").write_bytes(b"f(a). % note\rf(b).\r")
    assert set(read(tmp_path / "returns.pl")) == {("f", "a"), ("f", "b")}
    (tmp_path / "exs.pl").write_text("pos(f(a,b)).\nneg(f(b,a)).")
    labels = read_labels(tmp_path / "exs.pl")
    assert (list(labels.true), list(labels.false)) == ([("f", "a", "b")], [("f", "b", "a")])


@given(rows=st.lists(st.lists(names, min_size=1, max_size=3), min_size=1, max_size=5))
def test_quoted_prolog_atoms_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.pl"
    atoms = [[name.replace("\\", "\\\\").replace("'", "''") for name in row] for row in rows]
    path.write_text("".join(f"r{len(row)}('" + "','".join(row) + "').\n" for row in atoms), "utf-8")
    assert set(read(path)) == {(f"r{len(row)}", *row) for row in rows}


TURTLE = """@prefix : <urn:x:> .
# a comment
:ann :likes :bob, [ :age 007 ] ; :name "Ann"@en, \"\"\"two
lines\"\"\" .
"""


def test_rdf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.ttl").write_text("\ufeff" + TURTLE, "utf-8")
    blank, ann = "_:#1@f.ttl", "urn:x:ann"
    named = {
        ("urn:x:likes", ann, "urn:x:bob"),
        ("urn:x:name", ann, "Ann@en"),
        ("urn:x:name", ann, "two\nlines"),
    }
    assert set(read(tmp_path / "f.ttl")) == named | {
        ("urn:x:likes", ann, blank),
        ("urn:x:age", blank, "007"),
    }
    triples = pyoxigraph.parse(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    (tmp_path / "f.nt.gz").write_bytes(
        gzip.compress(pyoxigraph.serialize(triples, format=pyoxigraph.RdfFormat.N_TRIPLES))
    )
    both = set(read(tmp_path / "f.nt.gz", tmp_path / "f.ttl"))
    assert named < both and len(both) == 7  # each file has a blank node of its own


def fill(folder, **tables):
    for name, text in tables.items():
        (folder / name.replace("_", ".")).write_text(text)
    return folder


@pytest.mark.parametrize(
    "headers",
    [("", "", ""), ("source,target\n", "name\n", "seller\tbuyer\titem\n")],
    ids=["bare", "headed"],
)
def test_a_folder_of_tables(tmp_path, headers):
    bodies = "ann,bob\nbob,Cy Lee\n", "Cy Lee\nann\n", "ann\tbob\tcar\nbob\tann\tcar\n"
    fill(
        tmp_path,
        **dict(
            zip(
                ["likes_csv", "tall_csv", "sold_tsv"],
                map(str.__add__, headers, bodies),
                strict=True,
            )
        ),
    )
    fill(tmp_path, README_txt="About this.", more_pl="old(ann).", _DS_Store="\0")
    wide = {("sold", "ann", "bob", "car"), ("sold", "bob", "ann", "car")}
    narrow = {
        ("likes", "ann", "bob"),
        ("likes", "bob", "Cy Lee"),
        ("tall", "Cy Lee"),
        ("tall", "ann"),
    }
    assert set(read(tmp_path)) == wide | narrow | {("old", "ann")}


def test_a_doubtful_folder_gets_a_message(tmp_path):
    with pytest.raises(InputError, match=r"line 1: .*header=True or header=False"):
        read(fill(tmp_path, parent_csv="child,elder,since\nann,bob,may\ncy,bob,june\n"))
    assert ("parent", "bob", "ann") in set(read(tmp_path, columns=["elder", "child"]))
    with pytest.raises(InputError, match=r"train.txt does not look like one"):
        read(fill(tmp_path, train_txt="a\tr\tb\n"))


BAD = {
    "rule.pl": ("a(b).\n\nf(X) :-\n a(X), !.", "line 3: this rule has a cut"),
    "variable.pl": ("a(b).\na(Ann).", "line 2: Ann is a variable"),
    "stop.pl": ("a(b)\na(c).", "line 1: .*full stop"),
    "end.pl": ("a(b).\na(c)", "line 2: .*full stop"),
    "space.pl": ("a(new york).", "needs quotes"),
    "quote.pl": ("a('b).\n", "quote is not closed"),
    "comment.pl": ("a(b). /* a(c).", "comment is not closed"),
    "chance.pl": ("0.5::a(b).", "not a fact of the form"),
    "negative.pl": ("neg(a(b)).", "labelled false"),
    "wide.pl": (f"a({'b,' * 16}c).", "at most 16 arguments"),
    "empty.pl": ("% nothing", "no facts"),
    "f.ttl": ("<a:a> <a:b> <a:c> .\n<a:a> <a:b> .", "line 2: this is not valid RDF"),
    "f.jsonl": ('["a", "r", "b"]\n{"a', "line 2: .*JSON"),
    "null.jsonl": ('{"head": "a", "relation": "r", "tail": null}', "line 1: a cell is missing"),
    "surrogate.jsonl": ('["a", "r", "\\ud800"]', "not valid Unicode"),
    "f.parquet": ("a,r,b", "not a Parquet file"),
    "f.xlsx": ("a,r,b", "not a workbook"),
    "f.owl": ("<xml/>", "not valid RDF"),
    "f.tsv.lz4": ("?", "Unpack it first"),
    "f.tsv.zst": ("not compressed", "Cannot read"),
    "f.zip": ("a,r,b", "Cannot read .* not a zip file"),
    "f.graphml": ("<graphml/>", "Export the facts"),
    "two.json": ('{"nodes": [{"id": 1}], "links": [{"id": 2}]}', "'nodes', 'links'"),
    "if.pl": (":- if(current_op(_, _, a)).\na(b).\n:- endif.", "line 1: only Prolog can tell"),
    "include.pl": ("a(b).\n:- include(absent).", "line 2: there is no file"),
    "assert.pl": ("a(b).\n:- assertz(a(c)).", "line 2: this directive changes the facts"),
    "escape.pl": ("a('C:\\data').", "is not a character"),
    "range.lp": ("n(1..3).", "stands for several facts"),
    "rule.lp": ("% support 3\nf(X, Y) :- g(X).", "line 2: nothing gives the variable Y"),
    "tuples.txt": ("('a', 'r', 'b'),\n('b', 'r', 'c')\n", "every row is in brackets"),
    "chance.txt": ("0.9::a(b,c,d).\n", "not a fact of the form"),
    "short.sif": ("a r b\nc r\n", "line 2: a cell is missing"),
    "cells.csv": ("a," * 2000, "at most 1,000 cells"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_files_are_explained(tmp_path, name):
    (tmp_path / name).write_text(BAD[name][0])
    with pytest.raises(InputError, match=BAD[name][1]):
        read(tmp_path / name)


def test_awkward_names_of_any_arity_pass_through_every_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = [*AWKWARD, "two\nlines"]
    rows = [
        (f"={n}", *(words[(i + k) % len(words)] for k in range(n)))
        for i in range(len(words))
        for n in (1, 2, 3)
    ]
    facts_of(rows[1:]).to_frame().write_ndjson("facts.jsonl")
    assert command("fit", "facts.jsonl", "-o", "m", "--steps", 20).status == 0
    results = []
    for ending in ("tsv", "csv", "txt", "jsonl", "parquet"):
        assert (
            command("score", "m", "facts.jsonl", "--suspicious", "-o", f"all.{ending}").status == 0
        )
        assert set(read(f"all.{ending}")) == set(rows[1:])
        assert (
            command(
                "infer", "m", "facts.jsonl", "--min-probability", 1e-4, "-o", f"new.{ending}"
            ).status
            == 0
        )
        results.append(set(read(f"new.{ending}")))
    assert rows[0] in results[0] and all(result == results[0] for result in results)
    for relation, *arguments in rows[27:30]:
        for i, name in enumerate(arguments):
            query = format_query(relation, [*arguments[:i], None, *arguments[i + 1 :]])
            assert (
                command(
                    "predict",
                    "m",
                    "facts.jsonl",
                    "-q",
                    query,
                    "--keep-known",
                    "--top",
                    99,
                    "-o",
                    "p.parquet",
                ).status
                == 0
            )
            assert name in pl.read_parquet("p.parquet").filter("known")["entity"]
    assert not list(Path().glob(".*"))
