import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
from support import clubs, facts_of

import factfill
from factfill import InputError


def test_a_loaded_model_is_the_saved_one(model, folder):
    loaded = factfill.load("family.model")
    files = "facts.tsv", "test.tsv"  # read anew, so that no earlier call has left priors in a cache
    assert loaded.score(*files).equals(model.score(*files))
    assert (loaded.targets, loaded.summary) == (model.targets, model.summary)


@pytest.mark.parametrize("kind", ["auto", "additive", "rescal"])
def test_it_holds_no_name(kind, tmp_path):
    facts = facts_of([(r, f"secret{x}", f"secret{y}") for r, x, y in clubs(0)[0]])
    options = {"steps": 60, "depth": 1} if kind == "auto" else {"trials": 1}
    model = factfill.fit(facts, model=kind, quiet=True, **options)
    model.save(tmp_path / "m")
    assert model.predictor.blend and b"secret" not in (tmp_path / "m").read_bytes()


RELEASED = sorted(Path(__file__).parent.glob("model_files/format-*/*.model"))


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_its_stored_answers(path, tmp_path):
    stored = json.loads(path.with_suffix(".json").read_text())
    facts = factfill.read(path.with_name(stored["facts"]), layout="relation-first", header=False)
    factfill.load(path).save(tmp_path / "again")
    for model in map(factfill.load, (path, tmp_path / "again")):
        assert list(model.parts) == stored["parts"]
        answers = model.predict(facts, stored["queries"], top=99, candidates=facts.entities)
        rows = answers.select("index", "entity", "score", "probability_if_missing").rows()
        found = {(index, entity): figures for index, entity, *figures in rows}
        for index, entity, score, probability in stored["answers"]:
            assert found[index, entity][0] == pytest.approx(score, rel=1e-3, abs=1e-4)
            assert found[index, entity][1] == pytest.approx(probability, rel=1e-3, abs=1e-4)
        scores = model.score(facts, stored["claims"]).select("score", "probability")
        np.testing.assert_allclose(scores, stored["scores"], rtol=1e-3, atol=1e-4)


def newer(content):
    with safetensors.safe_open("family.model", "pt") as file:
        description = {**json.loads(file.metadata()["factfill"]), "format": 99}
    return safetensors.torch.save(
        safetensors.torch.load(content), {"factfill": json.dumps(description)}
    )


DAMAGE = {
    "truncated": (lambda content: content[:-100], "truncated"),
    "empty": (lambda content: b"", "truncated"),
    "flipped bit": (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
    "edited name": (lambda content: content.replace(b"uncle", b"uncla"), "checksum"),
    "pickle": (lambda content: pickle.dumps({"weights": 1}), "not a factfill model"),
    "foreign": (lambda content: safetensors.torch.save({"w": torch.ones(1)}), "not a factfill"),
    "newer": (newer, "newer factfill"),
}


@pytest.mark.parametrize(("damage", "message"), DAMAGE.values(), ids=DAMAGE)
def test_a_bad_file_is_explained(folder, damage, message):
    Path("bad.model").write_bytes(damage(Path("family.model").read_bytes()))
    with pytest.raises(InputError, match=message):
        factfill.load("bad.model")


def test_a_failed_save_keeps_the_old_file(model, folder, monkeypatch):
    Path("family.model").write_text("old")
    files = set(folder.iterdir())

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.save("family.model")
    assert Path("family.model").read_text() == "old" and set(folder.iterdir()) == files
