"""Rules about the source that no linter checks."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp

import factfill
from factfill.models import _registry

SOURCE = Path(factfill.__file__).parent
FLAG = re.compile(r"(?<![\w-])(?<!clingo )--[a-z]")  # one message quotes a command of clingo's


def modules(*excluded):
    for path in sorted(SOURCE.rglob("*.py")):
        if (name := path.relative_to(SOURCE)).parts[0] not in excluded:
            yield name, ast.parse(path.read_text("utf-8"))


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def flags_in(node):
    """Lines with a string that spells a flag, unless it is meant for the command line alone."""
    if isinstance(node, ast.keyword) and node.arg == "flag":
        return
    if isinstance(node, ast.Call) and name_of(node.func) == "as_written":
        yield from (line for python in node.args[:1] for line in flags_in(python))
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and FLAG.search(node.value):
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from flags_in(child)


def test_only_the_command_line_spells_flags():
    example = 'f"Give --top {n}"\noption("start", flag="--from")\nas_written("top", "--top")'
    assert list(flags_in(ast.parse(example))) == [1]
    found = [f"{name}:{n}" for name, tree in modules("cli", "options.py") for n in flags_in(tree)]
    assert not found


NAMESAKES = {("device", "auto"), ("backend", "auto"), ("zeros", "auto"), ("components", "rescal")}
"""Options that have a value with the name of a kind."""


def kind_tests(tree):
    """Lines that compare something with a kind's name, or with a class from a model's folder."""
    kinds = _registry._kinds.keys()
    for node in ast.walk(tree):
        is_check = isinstance(node, ast.Call) and name_of(node.func) in ("isinstance", "issubclass")
        if not (is_check or isinstance(node, ast.Compare | ast.pattern)):
            continue
        words = {name_of(part) for part in ast.walk(node)}
        texts = {part.value for part in ast.walk(node) if isinstance(part, ast.Constant)}
        texts -= {text for variable, text in NAMESAKES if variable in words}
        if texts & kinds or words & MODEL_CLASSES:
            yield node.lineno


MODEL_CLASSES = {
    node.name
    for name, tree in modules()
    for node in tree.body
    if name.parts[0] == "models" and len(name.parts) > 2 and isinstance(node, ast.ClassDef)
}


def test_no_code_outside_models_asks_what_kind_a_model_is():
    example = 'kind in ("nlm", 1)\nisinstance(part, m.AnchoredPart)\ndevice == "auto"'
    assert list(kind_tests(ast.parse(example))) == [1, 2]
    assert not [f"{name}:{line}" for name, tree in modules("models") for line in kind_tests(tree)]


def test_no_module_imports_from_a_package_that_holds_it():
    """Such an import would hide from import-linter which module the name comes from."""
    graph = grimp.build_graph("factfill", cache_dir=None)
    assert not [
        (module, imported)
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
        if module.startswith(f"{imported}.")
    ]


def test_the_layers_hold_with_the_lazy_imports(tmp_path):
    """import-linter reads no stubs, so it is run on a copy in which they are the packages."""
    shutil.copytree(SOURCE, tmp_path / "factfill", ignore=shutil.ignore_patterns("__pycache__"))
    stubs = list(tmp_path.rglob("__init__.pyi"))
    for stub in stubs:
        with stub.with_suffix(".py").open("a") as package:
            package.write(stub.read_text())
    shutil.copy(Path(__file__).parents[1] / "pyproject.toml", tmp_path)
    lint = "from importlinter.cli import lint_imports_command as lint; lint()"
    run = subprocess.run([sys.executable, "-c", lint], cwd=tmp_path, capture_output=True, text=True)
    assert stubs and run.returncode == 0, run.stdout + run.stderr
