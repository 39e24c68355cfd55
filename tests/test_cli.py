"""The commands, run in this process."""

import csv
import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import command, write_triples
from test_reading import AWKWARD

import factfill
from factfill.io import format_query
from factfill.printing import display_width

APPLY = "family.model", "facts.tsv"
JSONL = "--format", "jsonl"


def test_predict_answers_queries_in_order(folder, strangers):
    missing = list(strangers[1])[::-1]
    Path("queries.tsv").write_text("".join(f"{x}\t{r}\t?\n" for r, x, _ in missing))
    lines = command("predict", *APPLY, "--queries", "queries.tsv", "--top", 3, *JSONL).records
    assert [line["query"] for line in lines] == [f"{r}({x}, ?)" for r, x, _ in missing]
    found = 0
    for line, (*_, right) in zip(lines, missing, strict=True):
        scores = [answer["score"] for answer in line["answers"] if not answer["known"]]
        assert len(scores) == 3 and scores == sorted(scores, reverse=True)
        found += right in [answer["entity"] for answer in line["answers"]]
    assert found > 0.9 * len(missing)


def test_known_answers_and_candidates(folder, strangers):
    _, child, father = next(iter(strangers[0].only(["father"])))
    ask = "predict", *APPLY, "-q", f"father({child}, ?)", "--top", 1000, *JSONL
    first, *plain = command(*ask).records[0]["answers"]
    certain = {"score": 0, "probability": 1, "probability_if_missing": 1}
    assert first == {"entity": father, "known": True, **certain}
    names = {answer["entity"] for answer in plain}
    assert names > {y for *_, y in strangers[0].only(["father"])} - {father, child}
    assert not names & {father, child}
    ask = *ask, "--no-keep-known"
    assert command(*ask).records[0]["answers"] == plain

    Path("names.txt").write_text(f"{plain[-1]['entity']}\n{plain[5]['entity']}\n")
    assert command(*ask, "--candidates", "names.txt").records[0]["answers"] == [plain[5], plain[-1]]
    Path("names.txt").write_text(father)
    assert command(*ask, "--candidates", "names.txt").records[0]["answers"] == []


def test_score_keeps_order_and_finds_a_planted_error(folder, strangers):
    lines = command("score", *APPLY, "--claims", "test.tsv", *JSONL).records
    assert [(line["relation"], *line["arguments"]) for line in lines] == list(strangers[1])
    Path("wrong.tsv").write_text("p7'\tfather\tp110'\n")
    lines = command("score", *APPLY, "wrong.tsv", "--suspicious", *JSONL).records
    assert len(lines) == len(strangers[0]) + 1
    assert ["p7'", "p110'"] in [line["arguments"] for line in lines[:20]]


def test_evaluate_prints_its_protocol(folder):
    fresh = factfill.load("family.model")  # whose cached priors cannot differ in their last digits
    expected = fresh.evaluate("facts.tsv", "test.tsv")
    assert command("evaluate", *APPLY, "--test", "test.tsv", *JSONL).records == [expected]
    assert "ties count against the model" in command("evaluate", *APPLY, "--test", "test.tsv").out


def test_facts_of_an_unseen_relation_are_counted(folder, anchored_model):
    anchored_model.save("family.model")
    Path("more.tsv").write_text("p1'\tlikes\tp2'\np2'\tlikes\tp3'\n")
    ask = "-q", "uncle(p50', ?)"
    run = command("predict", *APPLY, "more.tsv", *ask)
    assert "Left out 2 facts of 1 relation that the model never saw: 'likes'" in run.err
    assert run.out == command("predict", *APPLY, *ask).out


MISTAKES = {
    "entity": (
        ["predict", *APPLY, "-q", "uncle(P50', ?)"],
        'no entity "P50\'".*Did you mean "p50\'"',
    ),
    "relation": (["predict", *APPLY, "-q", "uncel(p50', ?)"], "Did you mean 'uncle'"),
    "arity": (["predict", *APPLY, "-q", "uncle(?)"], "takes 2 arguments"),
    "two blanks": (["predict", *APPLY, "-q", "uncle(?, ?)"], "exactly one"),
    "no blank": (["predict", *APPLY, "--queries", "test.tsv"], "test.tsv, line 1: .*exactly one"),
    "no query": (["predict", *APPLY], "--queries"),
    "no claims": (["score", *APPLY], "--claims or --suspicious"),
    "swapped": (["predict", *APPLY[::-1], "-q", "uncle(a, ?)"], "before the facts"),
    "no file": (["fit", "absent.tsv", "-o", "m"], "Cannot read absent.tsv"),
    "no folder": (["fit", "facts.tsv", "-o", "absent/m"], "no folder absent"),
    "overwrite": (["fit", "facts.tsv", "-o", "./facts.tsv"], "is an input"),
    "overwrite claims": (
        ["score", *APPLY, "--claims", "test.tsv", "-o", "test.tsv"],
        "is an input",
    ),
    "ending": (["score", *APPLY, "--suspicious", "-o", "out.doc"], "--format"),
    "protocol": (["evaluate", *APPLY, "--test", "test.tsv", "--protocol", "x"], "--protocol"),
}


@pytest.mark.parametrize(("arguments", "message"), MISTAKES.values(), ids=MISTAKES)
def test_mistakes_get_a_message_and_change_nothing(folder, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = command(*arguments)
    assert (run.status, run.out) == (2, "")
    assert re.search(message, run.err)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_names_pass_through_unchanged(folder):
    names = [*AWKWARD, "\x1b[31mred"]
    with Path("odd.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(x, "[b]r", y) for x, y in zip(names, names[1:] + names[:1], strict=True)]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    assert command("fit", "odd.csv", "-o", "m", "--steps", 1).status == 0
    ask = (
        "predict",
        "m",
        "odd.csv",
        "-q",
        format_query("[b]r", [names[9], None]),
        "--top",
        99,
    )
    others = set(names) - {names[9]}
    assert {a["entity"] for a in command(*ask, *JSONL).records[0]["answers"]} == others
    table = csv.DictReader(io.StringIO(command(*ask, "--format", "tsv").out), delimiter="\t")
    assert {row["entity"] for row in table} == others - {"=1+1"} | {"'=1+1"}
    shown = command(*ask).out
    assert all(name.strip() in shown for name in AWKWARD) and "\x1b" not in shown
    assert command("score", "m", "odd.csv", "--suspicious", "-o", "out.csv").out == ""
    assert list(factfill.read("out.csv")) == list(factfill.read("odd.csv"))


@pytest.mark.parametrize(
    "prefix", ["", "concept:person:with_a_long_name:", "名前 | " * 4, "x" * 90]
)
@pytest.mark.parametrize("width", [50, 80])
def test_reasons_fit_the_terminal_and_lose_nothing(folder, strangers, monkeypatch, prefix, width):
    monkeypatch.setenv("COLUMNS", str(width))
    write_triples("long.tsv", [(r, prefix + x, prefix + y) for r, x, y in strangers[0]])
    relation, head, tail = list(strangers[1])[-1]
    for verb, answer, *more in [("explain", prefix + tail), ("predict", None, "--explain")]:
        query = format_query(relation, [prefix + head, answer])
        ask = verb, "family.model", "long.tsv", "-q", query, *more
        shown, (record,) = command(*ask).out, command(*ask, *JSONL).records
        assert max(map(display_width, shown.splitlines())) <= width and "  Chain:" in shown
        for row in record.get("answers", [record]):
            assert re.sub(r"[\s|]", "", row["why"]) in re.sub(r"[\s|]", "", shown)


@pytest.mark.parametrize(
    ("arguments", "needless"),
    [(["predict", *APPLY, "-q", "uncle(p50', ?)"], "torch"), (["inspect", "facts.tsv"], "numba")],
)
def test_printing_a_table_imports_nothing_slow(folder, arguments, needless):
    ask = "-X", "importtime", "-m", "factfill", *arguments
    run = subprocess.run([sys.executable, *ask], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert not imported & {"rich", "jinja2", "matplotlib", "sklearn", needless}


def test_demo():
    run = command("demo", "--quiet")
    assert (run.status, run.err) == (0, "")
    assert "0 are wrong, with 0 missed" in run.out
    assert float(re.search(r"MRR ([\d.]+)\)", run.out)[1]) > 0.9
