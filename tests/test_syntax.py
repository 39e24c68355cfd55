"""Syntax is never read as data, and a value has one name in every format."""

import bz2
import datetime
import decimal
import json
import lzma
import tarfile
import uuid
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyoxigraph
import pytest
import xlsxwriter
from compression import zstd

from factfill import InputError, ReadOptions, read
from factfill.io import expecting, read_rows

TEXT = "ida\tknows\tjon\njon\tknows\tkim\nkim\tworks_at\tmill\n"
ROWS = [line.split("\t") for line in TEXT.splitlines()]
CLEAN = {(r, x, y) for x, r, y in ROWS}
RECORDS = [dict(zip(["head", "relation", "tail"], row, strict=True)) for row in ROWS]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


SAME = {
    "comment.txt": "# my facts\n" + TEXT.replace("\t", " "),
    "comments.tsv": f'# made, "by hand\n##\n% sym\n#end\n{TEXT}  # the end\n',
    "dashes.txt": "-- my facts\n" + TEXT.replace("\t", " "),
    "struck.tsv": TEXT + "#ida\tknows\tkim\n",
    "dots.tsv": TEXT.replace("\n", ".\n"),
    "spaced dots.txt": TEXT.replace("\n", " .\n").replace("\t", " "),
    "dots below a header.tsv": "subject\tpredicate\tobject\n" + TEXT.replace("\n", "\t.\n"),
    "returns.tsv": TEXT.replace("\n", "\r"),
    "mixed endings.tsv": TEXT.replace("\n", "\r\n", 1),
    "aleph.b": ":- modeb(*, knows(+p, -p)).\nknows(ida,jon).\nknows(jon,kim).\nworks_at(kim,mill).",
    "clingo.lp": '%* knows(a,b).\nknows(a,c). *%\nknows(ida,jon).knows("jon",kim).\n'
    'fact("works_at", "kim", "mill").\n#show knows/2.\n',
    "alchemy.db": "// evidence\nknows(ida,jon)\nknows(jon, kim)\nworks_at(kim,mill)\n",
    "several.sif": "ida knows jon\njon knows kim kim\nlonely\nkim works_at mill\n",
    "array.json": json.dumps(RECORDS),
    "pretty.json": json.dumps(RECORDS, indent=1),
    "arrays.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 2, "facts": RECORDS}),
    "split.json": pd.DataFrame(RECORDS).iloc[:, ::-1].to_json(orient="split"),
    "columns.json": pd.DataFrame(RECORDS).to_json(),
    "markdown.md": "| head | relation | tail |\n|---|:---|---|\n"
    + "".join(f"| {' | '.join(row)} |\n" for row in ROWS),
    "commented header.txt": "# data\n# to from type\n"
    + "".join(f"{y} {x} {r}\n" for x, r, y in ROWS),
    "triples.txt": "".join(f"<{x}> <{r}> <{y}> .\n" for x, r, y in ROWS),
    "lines.txt": "\n".join(map(json.dumps, RECORDS)),
    "f.tsv.bz2": bz2.compress(TEXT.encode()),
    "f.tsv.zst": zstd.compress(TEXT.encode()),
    "f.tsv.xz": lzma.compress(TEXT.encode()),
}


@pytest.mark.parametrize("name", SAME)
def test_reads_like_the_clean_file(name):
    assert set(read(save(name, SAME[name]))) == CLEAN


def test_names_may_look_like_syntax():
    for text in (
        "#rust,used_by,ida\nida,likes,#go\n",
        "#1,beats,ida\nida,knows,jon\n",
        "ida,works_at,Mill Inc.\njon,born_in,U.S.\nkim,works_at,Dock Ltd.\n",
        "Paris(France),in,Europe(EU)\n",
    ):
        expected = {(r, x, y) for x, r, y in (line.split(",") for line in text.splitlines())}
        assert set(read(save("f.txt", text))) == expected
    with pytest.raises(InputError, match=r"line 4: .*comments=True or comments=False"):
        read(name := save("f.tsv", TEXT + "#rust\tknows\tkim\n"))
    assert set(read(name, comments=True)) == CLEAN
    assert set(read(name, comments=False)) == CLEAN | {("knows", "#rust", "kim")}


def test_a_remark_after_a_row_is_not_taken_for_part_of_a_name():
    with pytest.raises(InputError, match=r"line 1: .*comments=True or comments=False"):
        read(name := save("f.tsv", TEXT.replace("\n", " # check this\n", 1)))
    assert set(read(name, comments=True)) == CLEAN
    assert ("in", "ida", "Flat # 5") in set(read(save("g.tsv", TEXT + "ida\tin\tFlat # 5\n")))


def test_a_withdrawn_row_is_no_fact():
    rows = [(*row, "") for row in ROWS] + [("ida", "knows", "kim", "x")]
    frame = pl.DataFrame(rows, ["head", "relation", "tail", "deprecated"], orient="row")
    assert set(read(frame, drop_false=True)) == CLEAN
    ranks = frame.select(pl.nth(0, 1, 2), rank=pl.Series(["normal"] * 3 + ["deprecated"]))
    with pytest.raises(InputError, match="may say whether each row is true"):
        read(ranks)


def test_a_stray_space_goes_whether_or_not_a_comma_forced_quotes():
    text = 'ida ,knows,"Lee, Ann "\n"Lee, Ann",knows,ida\n"a, b ","r"," c"\n'
    spaced = {("r", "a, b ", " c")}
    assert set(read(save("f.csv", text))) == spaced | {
        ("knows", "ida", "Lee, Ann"),
        ("knows", "Lee, Ann", "ida"),
    }


def test_control_characters_in_quotes_are_kept():
    text = 'head,relation,tail\r\na,r,"x\r\ny"\r\na,r,"x\ny"\r\na,r,"x\ry"\r\n'
    assert set(read(save("f.csv", text)).entities) == {"a", "x\r\ny", "x\ny", "x\ry"}
    assert ("r", "a", "x\ty\nz") in set(read(save("f.tsv", TEXT + 'a\tr\t"x\ty\nz"\n')))
    assert list(read(save("f.nt", '<u:a> <u:r> "x\0y" .'))) == [("u:r", "u:a", "x\0y")]
    stray = 'a\tr\t"Big\nb\tr\tc\nd\tr\t12"\n'
    assert set(read(save("f.tsv", stray))) == {
        ("r", "a", '"Big'),
        ("r", "b", "c"),
        ("r", "d", '12"'),
    }


def test_archives():
    save("in/facts.tsv", TEXT), save("in/README.txt", "About this.")
    with zipfile.ZipFile("f.zip", "w") as archive:
        archive.write("in/facts.tsv"), archive.write("in/README.txt")
    with tarfile.open("f.tar.gz", "w:gz") as archive:
        archive.add("in")
    assert set(read("f.zip")) == set(read("f.tar.gz")) == CLEAN
    with zipfile.ZipFile("splits.zip", "w") as archive:
        archive.writestr("train.txt", TEXT), archive.writestr("test.txt", TEXT)
    with pytest.raises(InputError, match="Unpack it and name the files"):
        read("splits.zip")


def test_false_atoms():
    for name, text in {
        "f.db": "Knows(Ida,Jon)\n!Knows(Jon,Ida)\n",
        "f.lp": "knows(ida,jon).\n-knows(jon,ida).\n",
    }.items():
        assert read_rows(save(name, text))["label"].to_list() == [None, False]
    assert read_rows(save("f.n", "knows(jon,ida).\n"))["label"].to_list() == [False]


PROLOG = r"""
p({a,b},c).
p('\f\U0001F600\e\x41', f('a', "b c")).
:- X =.. foo(a,b).
p(0',, `q`).
:- if(fail).
p(no, one).
:- if(unknown). p(no, two). :- else. p(no, three). :- endif.
:- elif(true).
p(yes, one).
:- else.
p(no, four).
:- endif.
:- include(more).
:- use_module(library(lists)).
end_of_file.
p(no, five).
"""


def test_prolog_is_read_as_prolog_reads_it():
    save("d/more.pl", "p(yes, two).\n:- include('f.pl').\n")
    assert {row[1:] for row in read(save("d/f.pl", PROLOG))} == {
        ("{a,b}", "c"),
        ("\f\U0001f600\x1bA", 'f(a,"b c")'),
        ("0',", "q"),
        ("yes", "one"),
        ("yes", "two"),
    }


def test_a_predicate_is_a_name_and_an_arity():
    both = read(save("a.pl", "size(big).\nbox(b).\n"), save("b.pl", "size(b,big).\n"))
    assert set(both) == {("size/1", "big"), ("box", "b"), ("size/2", "b", "big")}
    later = read_rows("b.pl", expecting(ReadOptions(), both.schema.names))
    assert later["relation"].to_list() == ["size/2"]


@pytest.mark.parametrize("name", ["f.nq", "f.trig", "f.rdf", "f.owl", "f.jsonld", "f.json", "f"])
def test_rdf_syntaxes(name):
    triples = pyoxigraph.parse(
        "".join(f"<u:{x}> <u:{r}> <u:{y}> ." for x, r, y in ROWS), pyoxigraph.RdfFormat.TURTLE
    )
    ending = {"owl": "rdf", "json": "jsonld", "f": "nt"}.get(x := name.split(".")[-1], x)
    save(name, pyoxigraph.serialize(triples, format=pyoxigraph.RdfFormat.from_extension(ending)))
    assert set(read(name)) == {tuple(f"u:{x}" for x in fact) for fact in CLEAN}


def test_blank_nodes_and_relative_iris_belong_to_their_file():
    for folder in "ab":
        save(f"{folder}/data.ttl", "@prefix : <#> .\n_:n <u:r> :me .\n<> <u:r> <../x> .")
    assert set(read("a/data.ttl", Path("b/data.ttl").resolve())) == {
        fact
        for x in "ab"
        for fact in [
            ("u:r", f"_:n@{x}/data.ttl", f"{x}/data.ttl#me"),
            ("u:r", f"{x}/data.ttl", "x"),
        ]
    }


def workbook(rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, value in cells.items():
        book.active[cell] = value
    book.save("f.xlsx")
    return "f.xlsx"


def test_a_number_has_one_name():
    names = {1e-5: "1e-05", 0.1: "0.1", 1e16: "10000000000000000", 1e23: "1e+23", -0.0: "0"}
    for kind in (np.float64, np.float32):
        columns = {"head": "a", "relation": "r", "tail": np.array(list(names), kind)}
        rows = [("a", "r", x) for x in columns["tail"]]
        for source in (pl.DataFrame(columns), pd.DataFrame(columns), rows):
            assert set(read(source).entities) == {"a", *names.values()}
    assert set(read(workbook([("a", "r", x) for x in names])).entities) == {"a", *names.values()}


def test_a_missing_value_in_a_tuple_is_a_missing_cell():
    for missing in (pd.NA, pd.NaT, None, float("nan")):
        with pytest.raises(InputError, match="row 2: a cell is missing"):
            read([("a", "r", "b"), ("b", "r", missing)])


def test_parquet_types():
    key = uuid.UUID("8f14e45f-ceea-467f-a0e6-5c1d9b3a7e21")
    pl.DataFrame(
        {"head": [key.bytes], "relation": [b"r"], "tail": [decimal.Decimal("1.50")], "tags": [[1]]}
    ).write_parquet("f.parquet")
    assert list(read("f.parquet")) == list(read([(key, "r", "1.50")])) == [("r", str(key), "1.50")]
    with pytest.raises(InputError, match="row 1: a cell holds no name"):
        read("f.parquet", columns=["head", "relation", "tags"])
    pl.DataFrame(RECORDS).with_columns(**{f"c{i}": i for i in range(998)}).write_parquet("f.pq")
    with pytest.raises(InputError, match="at most 1,000 cells"):
        read("f.pq")


def test_parquet_columns_that_polars_stumbles_over():
    """The file is from pyarrow: beside a triple, JSON, a decimal256, and a time in +05:30."""
    path = Path(__file__).with_name("arrow_types.parquet")
    assert list(read(path)) == [("r", "a", "b")]
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    when = str(datetime.datetime(2020, 1, 1, 5, 30, tzinfo=zone))
    assert list(read(path, columns=["json", "relation", "time"])) == [("r", "{}", when)]
    with pytest.raises(InputError, match="a cell holds no name"):
        read(path, columns=["head", "relation", "decimal"])


def test_a_cell_without_a_value_is_not_blank():
    wide = [["relation", "arg1", "arg2", "note"], ["r", "a", "b"]]
    for value in ("#N/A", "=B2"):
        for rows in ([*ROWS, [value] * 3], [*wide, ["s", "a", value]]):
            with pytest.raises(InputError, match=f"row {len(rows)}: a cell holds no name"):
                read(workbook(rows))
        assert list(read(workbook(wide, D2=value))) == [("r", "a", "b")]
    with xlsxwriter.Workbook("f.xlsx") as book:  # which stores 0 unless it is told the result
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "r"]), sheet.write_formula(0, 2, "=A1", None, "a")
        sheet.write_row(1, 0, ["b", "r", "=A1"])
    with pytest.raises(InputError, match="row 2: a cell holds no name"):
        read("f.xlsx")


def test_a_far_corner_of_a_sheet():
    assert set(read(workbook(ROWS, XFD1048576=" "))) == CLEAN
    with xlsxwriter.Workbook("shared.xlsx") as book:
        sheet = book.add_worksheet()
        for i, row in enumerate(ROWS):
            sheet.write_row(i + 2, 1, row)
        sheet.write("XFD1048576", " ")
    assert set(read("shared.xlsx")) == CLEAN
    with pytest.raises(InputError, match="cell ZZ90000 lies far outside"):
        read(workbook(ROWS, ZZ90000="note"))
