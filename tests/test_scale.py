"""Hubs, checkpoints, and work that is shared among processes on this machine."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from support import clubs, command, facts_of, relatives, write_triples

import factfill
from factfill import InputError
from factfill.api._training_data import _choose_targets
from factfill.datasets import family
from factfill.training import _checkpoint


def towns(count, size, prefix=""):
    """People speak the language of their town. Half of that is missing, and is returned apart."""
    rows, lost = [("language", f"{prefix}t{t}", f"{prefix}l{t}") for t in range(count)], []
    for t, i in np.ndindex(count, size):
        rows.append(("lives", f"{prefix}p{t}_{i}", f"{prefix}t{t}"))
        (lost if i % 2 else rows).append(("speaks", f"{prefix}p{t}_{i}", f"{prefix}l{t}"))
    return facts_of(rows), lost


def test_a_hub_beyond_the_budget_is_reasoned_through_both_ways():
    model = factfill.fit(towns(8, 40)[0], links=16, steps=150, inductive=True, quiet=True)
    facts, lost = towns(3, 20_000, "new")
    sample = facts_of(lost[::1000])
    assert model.evaluate(facts, sample, known=facts_of(lost))["hits@1"] == 1
    best = model.predict(facts, "speaks(?, newl1)", top=10_000, keep_known=False)["entity"]
    assert set(best) == {x for _, x, y in lost if y == "newl1"}


def test_targets_are_chosen_among_many_relations_without_comparing_their_names():
    compared = []

    class Name(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            compared.append(self)
            return str.__eq__(self, other)

    facts = facts_of([(f"r{i}", "a", "b") for i in range(500)])
    assert len(_choose_targets(list(map(Name, facts.schema.names)), facts, None)) == 500
    assert len(compared) <= 1000


class Killed(Exception):
    pass


FITS = {
    "blend": lambda: {"facts": clubs(0)[0], "steps": 60, "depth": 1},
    "labels": lambda: {
        "facts": family(80).facts(),
        "labels": family(80).labels("uncle"),
        "steps": 25,
    },
    "spaloc": lambda: {
        "facts": clubs(0)[0],
        "model": "spaloc",
        "steps": 12,
        "width": 4,
        "batch": 4,
        "subgraph": 3,
    },
    "additive": lambda: {"facts": relatives(40, 0), "model": "additive", "trials": 2},
    "rescal": lambda: {"facts": clubs(0)[0], "model": "rescal", "trials": 8},
}


@pytest.mark.parametrize("options", FITS.values(), ids=FITS)
def test_a_fit_that_dies_again_and_again_ends_as_one_that_did_not(options, tmp_path, monkeypatch):
    options, rng, put = options(), np.random.default_rng(0), _checkpoint.Checkpoint.put
    factfill.fit(**options, quiet=True).save(tmp_path / "whole")

    def put_and_perhaps_die(*arguments):
        put(*arguments)
        if rng.random() < 5 / options.get("steps", 12):
            raise Killed

    monkeypatch.setattr(_checkpoint.Checkpoint, "put", put_and_perhaps_die)
    monkeypatch.setattr(_checkpoint, "_MOST_OVERHEAD", np.inf)
    deaths = 0
    while not (tmp_path / "resumed").exists():
        try:
            model = factfill.fit(
                **options, checkpoint=tmp_path / "state", checkpoint_every=0, quiet=True
            )
            model.save(tmp_path / "resumed")
        except Killed:
            deaths += 1
    assert deaths > 1 and (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_checkpoint_of_another_fit_is_not_resumed_and_another_file_is_not_touched(
    tmp_path, caplog
):
    state, options = tmp_path / "state", {"steps": 2, "checkpoint_every": 0, "inductive": True}
    factfill.fit(clubs(0)[0], checkpoint=state, **options)
    factfill.fit(clubs(1)[0], checkpoint=state, **options)
    assert "starts afresh" in caplog.text
    state.write_text("mine")
    with pytest.raises(InputError, match="is in the way"):
        factfill.fit(clubs(0)[0], checkpoint=state, **options)
    assert state.read_text() == "mine"


def test_a_killed_command_resumes_and_spares_the_old_model(folder):
    fit = (
        "fit",
        "facts.tsv",
        "--steps",
        "120",
        "--inductive",
        "--threads",
        "1",
        "--checkpoint-every",
        "0",
    )
    old, state = Path("family.model").read_bytes(), Path("family.model.checkpoint")
    with subprocess.Popen(
        [sys.executable, "-m", "factfill", *fit, "-o", "family.model"]
    ) as process:
        while not state.exists() and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.2)
        process.kill()
    assert Path("family.model").read_bytes() == old
    assert "Resuming" in command(*fit, "-o", "family.model").err
    assert command(*fit, "-o", "whole.model").status == 0
    assert Path("family.model").read_bytes() == Path("whole.model").read_bytes()
    assert not list(folder.glob("*checkpoint"))


TEAMS = {
    "blend": "clubs.tsv --steps 40 --depth 1",
    "labels": "facts.tsv --labels labels/uncle.tsv --steps 15",
    "spaloc with labels": "facts.tsv --labels labels/uncle.tsv --model spaloc --steps 10 --batch 3",
    "spaloc": "clubs.tsv --model spaloc --steps 10 --width 4 --batch 6 --subgraph 3",
}


@pytest.mark.parametrize("options", TEAMS.values(), ids=TEAMS)
def test_two_processes_train_as_one(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_triples(tmp_path / "clubs.tsv", clubs(0)[0])
    assert command("generate", "family", "--people", "80", "-o", ".").status == 0
    fit = "fit", *options.split(), "--threads", "1"
    launch = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
    loopback = "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    run = subprocess.run(
        [sys.executable, *launch, *loopback, "-m", "factfill", *fit, "-o", tmp_path / "two"],
        capture_output=True,
        text=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    assert run.returncode == 0 and run.stderr.count("Saved") == 1, run.stderr
    assert command(*fit, "-o", tmp_path / "one").status == 0
    one, two = (factfill.load(tmp_path / name).parts for name in ("one", "two"))
    assert list(one) == list(two) and ("factors" in one) == (options == TEAMS["blend"])
    for kind in one:
        torch.testing.assert_close(one[kind].arrays, two[kind].arrays, atol=2e-3, rtol=0)
