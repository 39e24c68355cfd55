"""Models from other packages."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import toy_models
from support import clubs, write_triples

import factfill
from factfill import InputError
from factfill.models import model_kinds, register_model

PREDICT = "predict", "m", "facts.tsv", "-q", "likes(m0, ?)", "--format", "jsonl"


def installed(folder, target):
    """Runs commands in fresh processes, which find a package with this entry point."""
    metadata = folder / "site" / "toys-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toys\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[factfill.models]\ntoy = {target}\n")
    shutil.copy(toy_models.__file__, folder / "site")
    write_triples(folder / "facts.tsv", clubs(0)[0])
    path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
    return lambda *arguments: subprocess.run(
        [sys.executable, "-m", "factfill", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )


def test_an_installed_model_is_found_and_its_file_needs_it(tmp_path):
    run = installed(tmp_path, "toy_models:SPECTRAL")
    fit = run("fit", "facts.tsv", "-o", "m", "--model", "spectral", "--dimensions", "5")
    assert fit.returncode == 0 and "Chose spectral" in fit.stderr, fit.stderr
    predict = run(*PREDICT, "--no-keep-known", "--top", "3")
    assert predict.returncode == 0, predict.stderr
    assert len(json.loads(predict.stdout)["answers"]) == 3
    with pytest.raises(InputError, match=r"kind 'spectral'.* Install the package"):
        factfill.load(tmp_path / "m")


def test_a_name_that_is_taken_is_refused():
    before = model_kinds()
    for name in "anchored", "factors":
        with pytest.raises(InputError, match=f"already a model named '{name}'"):
            register_model(replace(toy_models.SPECTRAL, name=name))
    register_model(before["anchored"])  # the same kind again does no harm
    assert model_kinds() == before


def test_an_installed_model_cannot_replace_a_built_in_one(tmp_path):
    run = installed(tmp_path, "clash:KIND")
    code = "from factfill.models import ModelKind\nKIND = ModelKind('rescal')\n"
    (tmp_path / "site" / "clash.py").write_text(code)
    fit = run("fit", "facts.tsv", "-o", "m", "--model", "rescal")
    assert fit.returncode == 2 and "already a model named 'rescal'" in fit.stderr
