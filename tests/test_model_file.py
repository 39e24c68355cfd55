import json
import os
import pickle
from pathlib import Path

import pytest
import safetensors
import safetensors.torch
import torch

import factfill
from factfill import InputError


def test_a_loaded_model_is_the_saved_one(model, folder):
    loaded = factfill.load("family.model")
    files = "facts.tsv", "test.tsv"  # read anew, so that no earlier call has left priors in a cache
    assert loaded.score(*files).equals(model.score(*files))
    assert (loaded.targets, loaded.summary) == (model.targets, model.summary)


def test_it_holds_no_entity(tmp_path):
    rows = [(f"secret{i}", "r", f"secret{i * 7 % 50}") for i in range(50)]
    factfill.fit(rows, steps=1, inductive=True).save(tmp_path / "m")
    assert b"secret" not in (tmp_path / "m").read_bytes()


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
