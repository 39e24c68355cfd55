"""Output reads back exactly, never becomes a formula, and loses nothing that was there."""

import csv
import re
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given, strategies as st

from factfill import InputError, read
from factfill.cli import _binary
from factfill.cli._output import Output, Sink
from factfill.io import read_rows

FORMULAS = ["=1+1", "+49 30", "-x", "@SUM(A1)", " =1", "\t=1", "\r=1", "'=1+1", "''=1", '=A1&","']
OTHERS = ["'tis", "'", "-5", "007", "# x", "#x", "a, b ", "a\rb", "a\r\nb", "a\tb\nc\td\te", "x."]
OTHERS += ["a", "a # b", "-- a"]

names = st.sampled_from(FORMULAS + OTHERS) | st.text("ab'=-#%. ,;\t\r\n\0\"\ufeff", min_size=1)


def results(rows):
    relations, arguments = [row[0] for row in rows], [list(row[1:]) for row in rows]
    return pl.DataFrame(
        {"relation": relations, "arguments": arguments, "score": -1.5, "probability": 0.75}
    )


def write(path, frame):
    Output(output=path).sink([]).write(frame)
    return path


@given(
    rows=st.lists(st.lists(names, min_size=2, max_size=4), min_size=1, max_size=5),
    ending=st.sampled_from(["csv", "tsv"]),
)
def test_any_names_read_back_and_none_is_a_formula(tmp_path_factory, rows, ending):
    rows = [(relation + "b" * len(rest), *rest) for relation, *rest in rows if "b" not in relation]
    rows = rows or [("r", "=a", "=b")]
    path = write(tmp_path_factory.getbasetemp() / f"written.{ending}", results(rows))
    assert [(r, *x) for r, x in read_rows(path).select("relation", "arguments").rows()] == rows
    with path.open(encoding="utf-8", newline="") as file:
        _, *lines = csv.reader(file, delimiter="," if ending == "csv" else "\t")
    assert [line[-2:] for line in lines] == [["-1.5", "0.75"]] * len(rows)
    assert not [x for line in lines for x in line[:-2] if re.match(r"\s*(?:[=+@]|-(?!\d))", x)]


def test_an_apostrophe_in_a_file_of_the_users_is_part_of_the_name(tmp_path):
    (tmp_path / "f.csv").write_text("head,relation,tail\n'=1,r,=1\n\"'=a,b\",r,c\n")
    assert set(read(tmp_path / "f.csv")) == {("r", "'=1", "=1"), ("r", "'=a,b", "c")}


def test_a_workbook_has_text_cells_and_reads_back(tmp_path):
    rows = [("=r", name, "http://x.test") for name in [*FORMULAS, *OTHERS, "<r>x</r>", "_x0041_"]]
    path = write(tmp_path / "f.xlsx", results(rows))
    assert set(read(path)) == set(rows)
    _, *cells = openpyxl.load_workbook(path).active.iter_rows()
    assert {tuple(cell.data_type for cell in row) for row in cells} == {("s", "s", "s", "n", "n")}


def test_results_past_excels_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(_binary, "_MOST_ROWS", 3)
    with pytest.raises(InputError, match="holds 3 rows"):
        Sink(tmp_path / "f.xlsx", "xlsx").stream([results([("r", "a", "b")] * 2)] * 2, [2])
    with pytest.raises(InputError, match="32,767 characters"):
        write(tmp_path / "f.xlsx", results([("r", "a", "b" * 32_768)]))
    with pytest.raises(InputError, match="--format xlsx needs -o"):
        Output(format="xlsx").sink([])
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("form", ["parquet", "xlsx", "csv"])
def test_a_full_disk_is_an_ordinary_error(form):
    with pytest.raises(OSError, match="No space left"):
        Sink(Path("/dev/full"), form).write(results([("r", "a", "b")]))


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs paths for open files")
def test_output_to_an_open_file_is_appended(tmp_path):
    (log := tmp_path / "log").write_text("before\n")
    with log.open("a") as stream:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{stream.fileno()}")
        Output("tsv", tmp_path / "stdout").sink([]).write(pl.DataFrame({"n": [1]}))
        stream.write("after\n")
    assert log.read_text() == "before\nn\n1\nafter\n"
