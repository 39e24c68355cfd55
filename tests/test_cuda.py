"""Whole fits and commands on a GPU, against the CPU's answers."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import clubs, facts_of, random_rows, write_triples

import factfill
from factfill import datasets
from factfill.store import Facts

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

KINDS = "auto", "anchored", "spaloc", "nlm"
SMALL = {"steps": 30, "width": 7, "depth": 3, "subgraph": 6, "batch": 8}


def fit(facts, kind, **options):
    settings = SMALL if kind in ("spaloc", "nlm") else {"steps": 100}
    return factfill.fit(facts, model=kind, device="cuda", quiet=True, **settings | options)


def on_both(model, path, verb, *arguments, **options):
    """A verb's results on the GPU and on the CPU, each from a fresh copy of the model."""
    model.save(path)
    return [
        getattr(factfill.load(path), verb)(*arguments, device=device, quiet=True, **options)
        for device in ("cuda", "cpu")
    ]


def assert_agree(model, path, facts, test):
    relation, *arguments = next(iter(test))
    query = f"{relation}({', '.join(arguments[:-1])}, ?)"
    for verb, asked in (("predict", query), ("score", test)):
        gpu, cpu = (x["score", "probability"] for x in on_both(model, path, verb, facts, asked))
        np.testing.assert_allclose(gpu, cpu, rtol=2e-3, atol=2e-3)
    gpu, cpu = on_both(model, path, "infer", facts, min_probability=0.2)
    assert gpu["probability"].sum() == pytest.approx(cpu["probability"].sum(), abs=0.5)
    gpu, cpu = on_both(model, path, "evaluate", facts, test)
    figure = "accuracy" if gpu["protocol"] == "labels" else "mrr"
    assert gpu[figure] == pytest.approx(cpu[figure], abs=0.02)
    gpu, cpu = on_both(model, path, "explain", facts, f"{relation}({', '.join(arguments)})")
    assert gpu[0].probability == pytest.approx(cpu[0].probability, abs=2e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_filling_gaps(kind, tmp_path):
    given, missing = clubs(0)
    model = fit(given, kind)
    assert kind in ("spaloc", "nlm") or model.summary["best"] > 0.5
    assert_agree(model, tmp_path / "model", given, missing)


@pytest.mark.parametrize("kind", KINDS)
def test_labels(kind, tmp_path):
    family = datasets.family(60, seed=1)
    facts, labels = (
        Facts.from_rows(family.rows(*names)) for names in (("father", "mother"), ("grandparent",))
    )
    model = fit(facts, kind, labels=labels)
    assert kind in ("spaloc", "nlm") or model.summary["best"] > 0.9
    assert_agree(model, tmp_path / "model", facts, labels)


def test_wide_facts(tmp_path):
    rows = random_rows(0, arities=(3, 1, 2, 4), entities=40, count=400)
    given, missing = facts_of(rows[:360]), facts_of(rows[360::4])
    assert_agree(fit(given, "auto", steps=20), tmp_path / "model", given, missing)


def test_a_model_from_a_gpu_works_without_one(tmp_path):
    given, path = clubs(0)[0], tmp_path / "model"
    model = fit(given, "auto")
    expected = model.predict(given, "likes(m0, ?)", top=1, device="cuda")["entity"][0]
    model.save(path)
    write_triples(tmp_path / "facts.tsv", given)
    arguments = "predict", path, tmp_path / "facts.tsv", "-q", "likes(m0, ?)", "--top", "1"
    out = subprocess.check_output(
        [sys.executable, "-m", "factfill", *arguments],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        text=True,
    )
    assert expected in out


def test_answers_with_no_training(tmp_path):
    assert_agree(factfill.pretrained(), tmp_path / "model", *clubs(0))
