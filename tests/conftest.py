import os

import numpy as np
import pytest
import torch
from hypothesis import settings
from support import relatives, write_triples

import factfill
from factfill.store import hold_out

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
torch.set_num_threads(1)  # tensors here are tiny; tests of threading ask for more
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def model():
    """A model of family relations."""
    return factfill.fit(relatives(150, seed=1), steps=50, inductive=True, threads=2, quiet=True)


@pytest.fixture(scope="session")
def anchored_model():
    """The same, trained from nothing."""
    return factfill.fit(relatives(150, seed=1), model="anchored", steps=150, threads=2, quiet=True)


@pytest.fixture(scope="session")
def strangers():
    """The given and the missing facts of a family that the model never saw."""
    complete = factfill.read([(f"{x}'", r, f"{y}'") for r, x, y in relatives(120, seed=2)])
    lost = hold_out(complete, np.arange(len(complete)), 80, np.random.default_rng(0))
    return complete.subset(~lost), complete.subset(lost)


@pytest.fixture
def folder(tmp_path, monkeypatch, model, strangers):
    """A working directory with family.model, facts.tsv and test.tsv."""
    monkeypatch.chdir(tmp_path)
    model.save("family.model")
    write_triples("facts.tsv", strangers[0])
    write_triples("test.tsv", strangers[1])
    return tmp_path
