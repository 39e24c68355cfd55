"""The examples in the manual run."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import command

from factfill.models import _registry

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_python_examples(capsys):
    untrained, first, bound, second, third = blocks("docs/python.md", "python")
    exec(untrained, {})
    assert "Chain: " in capsys.readouterr().out
    exec(first, {})
    assert capsys.readouterr().out.splitlines()[-1] == "1.0"
    exec(bound, scope := {})
    assert ("dora", "bob") in scope["missing"][["head", "tail"]].itertuples(index=False)
    exec(second, scope := {})
    assert scope["head"].weight.grad.abs().sum() > 0
    exec(third, scope := {})
    assert scope["folds"]["average_precision"].mean() > 0.9


def test_the_model_of_the_architecture_page(monkeypatch):
    monkeypatch.setattr(_registry, "_kinds", dict(_registry._kinds))
    exec(*blocks("docs/architecture.md", "python"), scope := {"__name__": __name__})
    assert len(scope["model"].predict(scope["family"](100).facts(), "father(p50, ?)")) > 1


def run_commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    runs = [
        command(*shlex.split(line, comments=True)[1:])
        for line in lines
        if line.startswith("factfill ")
    ]
    assert len(runs) > 4 and [run.err for run in runs if run.status] == []
    return "".join(run.out for run in runs)


def test_readme_commands():
    shutil.copytree(ROOT / "docs", "docs")
    shown = run_commands("README.md")
    assert "Payments -based_in-> Lisbon" in shown and "uncle(X, Y) :- " in shown


def test_tutorial(capsys):
    shutil.copy(ROOT / "docs/staff.csv", ".")
    shown = run_commands("docs/tutorial.md")
    assert re.search(r"lives_in\(Ada Okafor, \?\) +1 +Lisbon", shown)
    assert "lives_in(X, Y) :- works_in(X, A), based_in(A, Y)." in shown
    exec(*blocks("docs/tutorial.md", "python"), {})
    assert "Payments -based_in-> Lisbon" in capsys.readouterr().out


def test_database_tutorial(capsys):
    shown = run_commands("docs/databases.md")
    assert re.search(r"1192 +ship_city +Graz .* orders.customer_id → customers.city", shown)
    assert re.search(r"1193 +total +342.28\d* .* 16.73", shown) and Path("orders.xlsx").exists()
    exec(*blocks("docs/databases.md", "python"), {})
    assert "Kitchen" in capsys.readouterr().out
