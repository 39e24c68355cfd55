"""Files as people save them, and what is said about bad ones."""

import csv
import gzip
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from support import command, facts_of

from factfill import InputError, read
from factfill.io import _files, delimited, flatten, format_query, parse_query, read_rows

CLEAN = {("likes", "ann", "bob"), ("likes", "bob", "Ann Lee"), ("knows", "007", "NA")}
TEXT = "ann|likes|bob\nbob|likes|Ann Lee\n007|knows|NA\n"
TSV, CSV = TEXT.replace("|", "\t"), TEXT.replace("|", ",")
AWKWARD = ["nan", "NA", "null", "007", "7", "1e3", "=1+1", "[red]x", "<b>", "O'Neil, Jr. (2)"]
AWKWARD += ["São Tomé", "東京", "Ann", "ann", '"Weird Al" Yankovic', " padded ", "a\\b", "#1"]

names = st.sampled_from(AWKWARD) | st.text(
    st.sampled_from("ab ,;|\t\"'()?\\é") | st.characters(exclude_categories=["C"]), min_size=1
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="facts.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


SAME = {
    "tabs": TSV,
    "commas": CSV,
    "pipes": TEXT,
    "semicolons": TEXT.replace("|", ";"),
    "spaces": 'ann likes  bob\nbob likes "Ann Lee"\n007 knows NA',
    "BOM and CRLF": "\ufeff" + TSV.replace("\n", "\r\n"),
    "blank rows": "\n" + CSV.replace("\n", "\n \n,,\n"),
    "stray spaces": TEXT.replace("|", " , ").replace("\n", " \n"),
    "trailing separators": TSV.replace("\n", "\t\n"),
    "quotes": '"ann", "likes" ,"bob"\nbob,likes,"Ann Lee"\n"007",knows,NA\n',
    "duplicates": TSV + TSV,
    "header": "head,relation,tail\n" + CSV,
    "repeated header": 2 * ("Subject\tPredicate\tObject\n" + TSV),
    "title": "Our graph,,\n\nsource,type,target\n" + CSV,
    "reordered": "to,from,relation,weight\nbob,ann,likes,1\nAnn Lee,bob,likes\nNA,007,knows,3",
    "relation first": "relation,arg1,arg2,arg3\nlikes,ann,bob,\nlikes,bob,Ann Lee\nknows,007,NA,\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_reads_like_the_clean_file(saved, content):
    assert set(read(saved(content))) == CLEAN


def test_a_first_fact_that_looks_a_little_like_a_header_is_kept(saved):
    for content in ("e1 edge e2\ne2 edge e3", "e1,r,e2", "a,is_related_to,b\nc,s,d\ne,t,f"):
        assert len(read(saved(content))) == len(content.splitlines())


def test_options(saved):
    assert set(read(saved(gzip.compress(TSV.encode()), "facts.tsv.gz"))) == CLEAN
    assert set(read(saved(TSV.encode("utf-16")), encoding="utf-16")) == CLEAN
    assert set(read(saved(CSV.replace("\n", ",0.5\n")), columns=[1, 2, 3])) == CLEAN
    assert set(read(saved("who,how,whom\n" + CSV), columns=["who", "how", "whom"])) == CLEAN
    assert set(read(saved("who,how,whom\n" + CSV), header=True)) == CLEAN
    assert ("relation", "head", "tail") in set(read(saved("head,relation,tail"), header=False))
    wide = read(saved("sold\tann\tbob\tcar\ntall\tann\n"), layout="relation-first")
    assert set(wide) == {("sold", "ann", "bob", "car"), ("tall", "ann")}


BAD = {
    "empty": ("", r"facts.txt, line 1: there are no facts"),
    "only a header": ("head,relation,tail\n", r"facts.txt, line 1: there are no facts"),
    "short row": (TSV + "\nann\tlikes\n", r"facts.txt, line 5: a cell is missing"),
    "empty cell": (CSV + "ann,,bob\n", r"facts.txt, line 4: a cell is missing"),
    "four columns": (CSV.replace("\n", ",1\n"), r"line 1: .*layout='relation-first'"),
    "unquoted comma": ("head,relation,tail\nLee, Ann,likes,bob\n", r"line 2: .*more cells"),
    "open quote": (CSV + 'ann,likes,"bob\ncy,likes,"di"\n', r"line 4: a quote is not closed"),
    "doubtful header": ("person,relation,other\n" + CSV, r"line 1: .*header=True or header=False"),
    "header or fact": ("source,type,target\ntarget,type,x\n", r"header=True or header=False"),
    "two arities": ("relation,e1,e2,e3\nr,a,b,c\nr,a,b\n", r"line 3: 'r' has 2 .* 3 at .*line 2"),
    "false row": ("head,relation,tail,label\na,r,b,1\na,r,c,0\n", r"line 3: .*labelled false"),
    "Latin-1": ("é,r,b\n".encode("latin-1"), r"not UTF-8 .*encoding='cp1252'"),
    "binary": (b"PK\3\4\0\0", r"not plain text"),
    "long name": (f"a,r,{'x' * 100_001}\n", r"line 1: a name can have at most"),
    "long line": ("x" * 1_000_001, r"line 1: a line can have at most"),
}


@pytest.mark.parametrize(("content", "message"), BAD.values(), ids=BAD)
def test_bad_files_are_explained(saved, content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


FLAGS = {
    "short row": "a header or --layout says",
    "four columns": "pass --layout relation-first",
    "doubtful header": "Pass --header or --no-header.",
    "false row": "--drop-false leaves",
    "Latin-1": "--encoding cp1252 or --encoding utf-16.",
    "binary": "pass --encoding utf-16.",
}


@pytest.mark.parametrize("case", FLAGS)
def test_the_command_line_names_flags(saved, case):
    assert FLAGS[case] in command("inspect", saved(BAD[case][0])).err


def test_unreadable_files_are_explained(saved, tmp_path):
    for path in (tmp_path / "absent.tsv", tmp_path, saved(gzip.compress(b"a,r,b")[:-9], "cut.gz")):
        with pytest.raises(InputError, match="Cannot read"):
            read(path)


def test_line_numbers_run_on_across_chunks(saved, monkeypatch):
    monkeypatch.setattr(_files, "_CHUNK_SIZE", 50)
    assert set(read(saved(TSV * 40))) == CLEAN
    with pytest.raises(InputError, match="line 161:"):
        read(saved((TSV + "\n") * 40 + "ann\n"))


def test_frames_and_tuples():
    triples = [(x, r, y) for r, x, y in CLEAN]
    frame = pd.DataFrame(triples, columns=["head", "relation", "tail"])
    polars = pl.DataFrame(triples, orient="row")
    for source in (triples, iter(triples), frame, frame.iloc[:, ::-1], frame.to_numpy(), polars):
        assert set(read(source)) == CLEAN
    assert set(read(read(triples).to_frame(), [(1, "r", 2)])) == CLEAN | {("r", "1", "2")}
    frame.iloc[1, 2] = None
    with pytest.raises(InputError, match="row 2: a cell is missing"):
        read(frame)


@given(rows=st.lists(st.tuples(names, names), min_size=1), separator=st.sampled_from(",;\t"))
def test_reads_what_the_csv_module_writes(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.txt"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerows((x, "r", y) for x, y in rows)
    assert set(read(path, header=False)) == {("r", x, y) for x, y in rows}


@given(
    rows=st.lists(st.lists(names, min_size=1, max_size=4), min_size=1),
    separator=st.sampled_from(",\t"),
)
def test_written_facts_read_back(tmp_path_factory, rows, separator):
    facts = facts_of([(f"r{len(row)}", *row) for row in rows])
    path = tmp_path_factory.getbasetemp() / "written.txt"
    path.write_text(delimited(flatten(facts.to_frame()), separator), "utf-8")
    assert list(read(path)) == list(facts)


@given(relation=names, arguments=st.lists(names | st.none(), min_size=1, max_size=4))
def test_query_notation_round_trips(relation, arguments):
    assert parse_query(format_query(relation, arguments)) == (relation, arguments)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" uncle ( Ann Lee ,? ). ", ("uncle", ["Ann Lee", None])),
        ("/film/genre(/m/01, ?)", ("/film/genre", ["/m/01", None])),
        ("in(Paris (France), ?)", ("in", ["Paris (France)", None])),
        ("r(O'Neil, D'Arcy)", ("r", ["O'Neil", "D'Arcy"])),
        ("r(\"O'Neil, Jr. (2)\", '?')", ("r", ["O'Neil, Jr. (2)", "?"])),
        ("r('it''s', ?)", ("r", ["it's", None])),
    ],
)
def test_queries_as_people_type_them(text, expected):
    assert parse_query(text) == expected


@pytest.mark.parametrize("text", ["", "uncle", "uncle(ann, ?", "(ann, ?)", "uncle(, ?)", "a r ?"])
def test_malformed_queries(text):
    with pytest.raises(InputError, match="Write it as"):
        parse_query(text)


@pytest.mark.parametrize("arguments", [[["a", "b"], ["b", "c"]], [["a", "b"], ["c"]], [["a"]]])
def test_head_and_tail_in_results_change_nothing(tmp_path, arguments):
    relations = [f"r{len(names)}" for names in arguments]
    plain = pl.DataFrame({"relation": relations, "arguments": arguments, "probability": 0.9})
    names = pl.col("arguments").list
    pair = pl.when(names.len() == 2)
    results = plain.with_columns(head=pair.then(names.first()), tail=pair.then(names.last()))
    assert flatten(results).equals(flatten(plain))
    lists = pd.DataFrame(results.to_dict(as_series=False))
    arrays = lists.assign(arguments=[np.array(names, object) for names in arguments])
    results.write_parquet(tmp_path / "f.parquet")
    results.write_ndjson(tmp_path / "f.jsonl")
    expected = read_rows(plain).drop("source")
    for source in (results, lists, arrays, results.to_dicts(), *tmp_path.iterdir()):
        assert read_rows(source).drop("source").equals(expected)


FORKING = """
import os, signal, sys
import polars as pl
from factfill import InputError
from factfill.io import read_facts, read_rows

source = [("a", "r", "b"), ("b", "r", "c")]
exec(sys.argv[1])
if not os.fork():
    signal.alarm(60)
    for reader in (read_facts, read_rows):
        try:
            print(len(reader(source)), flush=True)
        except InputError as error:
            print("spawn" if '"spawn"' in str(error) else error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("parent", "outcome"),
    [
        ("pass", "2"),
        ("source = read_facts(source)", "spawn"),
        ("pl.thread_pool_size()", "spawn"),
    ],
)
def test_a_forked_child_reads_or_says_why_it_cannot(parent, outcome):
    run = subprocess.run([sys.executable, "-c", FORKING, parent], capture_output=True, text=True)
    assert run.stdout.split() == [outcome] * 2, run.stderr


def test_no_library_of_a_single_format_is_imported():
    code = "import sys, factfill.io; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pyoxigraph", "python_calamine", "tarfile", "gzip", "pandas"} & set(loaded)
