"""The examples in the manual run."""

import re
import shlex
from pathlib import Path

import pytest
from support import command

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_python_examples(capsys):
    first, second = blocks("docs/python.md", "python")
    exec(first, {})
    assert capsys.readouterr().out.splitlines()[-1] == "1.0"
    exec(second, scope := {})
    assert scope["head"].weight.grad.abs().sum() > 0


def test_readme_commands():
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines()]
    runs = [
        command(*shlex.split(line, comments=True)[1:])
        for line in lines
        if line.startswith("factfill ")
    ]
    assert len(runs) > 4 and [run.err for run in runs if run.status] == []
