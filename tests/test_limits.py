"""Time limits, Ctrl-C, checkpoints that cannot be written, and the memory of a container."""

import errno
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from support import clubs, command, facts_of, write_triples

import factfill
from factfill import InputError, memory
from factfill.datasets import family
from factfill.kernels.additive import _two_hops
from factfill.logic import RelationalLayer
from factfill.models import AnchoredNetwork
from factfill.models.additive import learn as additive
from factfill.training import _checkpoint, _loop

PEOPLE = 3000


def staff():
    facts = [("based_in", f"d{d}", f"c{d % 5}") for d in range(50)]
    for i in range(PEOPLE):
        facts += [("works_in", f"p{i}", f"d{i % 50}"), ("sex", f"p{i}", f"s{i // 50 % 2}")]
    return facts_of(facts), facts_of([("city", f"p{i}", f"c{i % 5}") for i in range(PEOPLE)])


@pytest.fixture
def clock(monkeypatch):
    """`clock(owner, name, seconds)` makes that function the only thing that takes time."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def charge(owner, name, seconds):
        work = getattr(owner, name)

        def charged(*arguments, **named):
            result = work(*arguments, **named)
            now[0] += seconds(result)
            return result

        monkeypatch.setattr(owner, name, charged)

    return charge


@pytest.mark.parametrize("arity", [2, 3])
def test_the_time_limit_holds_beside_a_hub(arity, clock):
    """One whole validation would take over 5 s, or with three arguments hours."""
    facts, labels = staff()
    labels = facts_of([(r, x, f"p{int(x[1:]) // 2}", y)[: arity + 1] for r, x, y in labels])
    clock(AnchoredNetwork, "forward", lambda scored: 4e-6 * len(scored.entity))
    model = factfill.fit(facts, labels=labels, time=3, quiet=True)
    assert 2 < time.monotonic() < 5 and model.summary["verdict"] != "learned"


def test_spaloc_does_not_begin_a_layer_that_cannot_end_in_time(clock):
    facts, labels = staff()
    clock(RelationalLayer, "forward", lambda result: 1e-7 * result[1] + 0.002)
    factfill.fit(facts, labels=labels, model="spaloc", time=0.2, quiet=True)
    assert time.monotonic() < 2


def test_the_additive_model_gives_up_counting_paths_at_the_time_limit(clock, monkeypatch, caplog):
    monkeypatch.setattr(additive, "_PATH_STEPS", 100)
    clock(_two_hops, "_count", lambda pairs: 0.01 * pairs)
    model = factfill.fit(clubs(0)[0], model="additive", time=2, quiet=True)
    assert time.monotonic() < 3 and "could not be fitted in time" in caplog.text
    assert model.summary["verdict"] != "learned"


def interrupt_at(monkeypatch, owner, name, call):
    work, calls = getattr(owner, name), iter(range(1, 10**6))

    def interrupted(*arguments):
        if next(calls) == call:
            signal.getsignal(signal.SIGINT)(signal.SIGINT, None)
        return work(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.fixture
def python_handles_ctrl_c():
    """A job in the background starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("python_handles_ctrl_c")
@pytest.mark.parametrize(
    ("options", "step"),
    [
        ("facts.tsv --labels uncle.tsv", 1),
        ("facts.tsv --labels uncle.tsv --model spaloc", 7),
        ("clubs.tsv --depth 1", 7),
        ("clubs.tsv --depth 1", 27),
    ],
)
def test_ctrl_c_spares_the_old_model_and_the_fit_resumes(options, step, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tree = family(80)
    inputs = {"facts": tree.facts(), "uncle": tree.labels("uncle"), "clubs": clubs(0)[0]}
    for name, facts in inputs.items():
        write_triples(f"{name}.tsv", facts)
    fit = "fit", *options.split(), "--steps", 20, "--checkpoint-every", 1000, "-o"
    assert command(*fit, "whole").status == 0
    Path("m").write_text("the old model")
    interrupt_at(monkeypatch, _loop._Run, "step", step)
    run = command(*fit, "m")
    assert run.status == 130 and Path("m").read_text() == "the old model"
    assert factfill.load("m.interrupted-1").summary["stop"] == "interrupted"
    assert "Resuming" in command(*fit, "m").err and not Path("m.checkpoint").exists()
    assert Path("m").read_bytes() == Path("whole").read_bytes()


def test_a_full_disk_under_the_checkpoint_does_not_end_the_fit(tmp_path, monkeypatch, caplog):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(_checkpoint, "replacing", full)
    monkeypatch.setattr(_checkpoint, "_MOST_OVERHEAD", np.inf)
    options = {"steps": 5, "inductive": True, "checkpoint_every": 0}
    model = factfill.fit(clubs(0)[0], checkpoint=tmp_path / "state", **options)
    assert model.summary["steps"] == 5 and caplog.text.count("could not be written") == 1


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 2e8}),
        ("0::/pod/job", {"pod/memory.max": 2e8, "pod/job/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2e8}),
    ],
)
def test_a_container_s_memory_limit_counts(membership, files, tmp_path, monkeypatch):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text if isinstance(text, str) else int(text)}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "membership")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_usable", memory._usable.__wrapped__)
    memory.check_fits(9e7, "This", "")
    with pytest.raises(InputError, match=r"0\.1 GB can be spared"):
        memory.check_fits(2e8, "This", "")
