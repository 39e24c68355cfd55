"""The fused kernels against the PyTorch reference, and the reference against calculus."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from support import DEVICES, dense, facts_of, random_rows, untrained

from factfill.kernels import kernel_threads
from factfill.kernels.anchored import Budget, Contrast, Tables, autograd as cpu, reference
from factfill.kernels.anchored._steps import find_cut
from factfill.kernels.devices import what_triton_lacks
from factfill.sampling import Dropout, make_batch
from factfill.store import ABSENT, Lists

FLOOR = np.float32(1e-3)

STAR = [("k0", "hub", f"leaf{i}") for i in range(12)] + [("k1", "hub", "a"), ("k1", "a", "b")]
GRAPHS = {
    "triples": random_rows(0),
    "mixed arities": random_rows(1, arities=(1, 2, 3, 5)),
    "equal gates": STAR,
}
BUDGETS = {
    "ample": Budget(64, 2048),
    "tight": Budget(4, 30),
    "least": Budget(1, 2),
    "shared rows": Budget(6, 8),
    "logical": Budget(64, 2048, True, 0.1, 2.0),
    "logical and tight": Budget(4, 30, True),
}


def problem(rows, seed=0, count=24, run=5, among=None, **shape):
    facts, rng = facts_of(rows), np.random.default_rng(seed)
    fact = rng.choice(facts.find(facts.encode(facts_of(among or rows).to_frame())), count)
    claim, queries = facts.claims(fact).queries(facts.schema)
    queries.arguments[0, 1:] = ABSENT  # a query whose anchors are not in the graph
    batch = make_batch(
        facts.schema,
        queries,
        hidden=facts.between(facts.claims(fact[claim])),
        candidates=Lists.shared(len(claim), np.arange(0, len(facts.entities), 3)[:100]),
        dropout=Dropout(0.1, 0.1, rng, run),
    )
    weights = rng.random(len(batch.candidates.values), np.float32)
    contrast = Contrast(facts.answers(queries), weights)
    return facts, untrained(facts.schema, seed, **shape), batch, contrast


def assert_same_gradients(network, compute, device, backends=(cpu, reference)):
    """`compute(backend)` gives the same value and parameter gradients on either backend."""
    results = []
    for backend, where in zip(backends, ("cpu", device), strict=True):
        value = compute(backend, network.to(where))
        gradients = torch.autograd.grad(value.nansum(), list(network.parameters()))
        results.append([tensor.detach().cpu() for tensor in (value, *gradients)])
    for fused, plain in zip(*results, strict=True):
        # Rounding can pick another of two nearly equal maxima, so whole tensors are compared.
        assert torch.equal(fused.isnan(), plain.isnan())
        assert (fused - plain).nan_to_num().norm() <= 1e-3 * plain.nan_to_num().norm() + 1e-7


def assert_same_loss(facts, network, batch, contrast, budget, device="cpu"):
    def compute(backend, network):
        return backend.loss(facts.graph, network.tables(batch), batch, budget, contrast)

    assert_same_gradients(network, compute, device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("budget", BUDGETS.values(), ids=BUDGETS)
@pytest.mark.parametrize("rows", GRAPHS.values(), ids=GRAPHS)
class TestAgainstReference:
    def test_scores(self, rows, budget, device):
        facts, network, batch, _ = problem(rows)

        def compute(backend, network):
            scored = backend.score(facts.graph, network.tables(batch), batch, budget)
            logits = dense(scored._replace(logit=scored.logit.sin()), len(facts.entities))
            complete = torch.tensor(scored.complete, device=logits.device)
            return torch.column_stack([logits, scored.traffic / 100, complete])

        assert_same_gradients(network, compute, device)

    def test_loss(self, rows, budget, device):
        assert_same_loss(*problem(rows, seed=1), budget, device)


@pytest.mark.parametrize("budget", ["ample", "tight", "shared rows"])
@pytest.mark.parametrize("rows", GRAPHS.values(), ids=GRAPHS)
def test_traces_match(rows, budget):
    facts, network, batch, _ = problem(rows, seed=2)
    found = []
    for backend in (cpu, reference):
        trace = backend.trace(facts.graph, network.tables(batch), batch, BUDGETS[budget])
        assert (np.diff(trace.query) >= 0).all()
        found.append(np.column_stack(trace)[np.lexsort(trace[:-1])])
    assert len(found[0]) > 20
    np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize("run", [1, 7, 1000])
def test_queries_that_share_their_profiles_still_match(run):
    """Entities 32,768 apart compete for one memo."""
    rows = random_rows(0, arities=(2, 2, 2, 2))
    padding = [("pad", f"n1 {i}") for i in range(32_766)]
    assert_same_loss(*problem([*rows, *padding], count=12, run=run, among=rows), BUDGETS["ample"])


@pytest.mark.parametrize("budget", ["tight", "shared rows", "logical"])
@pytest.mark.parametrize(("rows", "width"), [("triples", 32), ("mixed arities", 12)])
def test_triton_matches_the_reference(rows, width, budget):
    """On a GPU if there is one, and otherwise in Triton's interpreter."""
    pytest.importorskip("triton")
    from factfill.kernels.anchored import gpu

    facts, network, batch, contrast = problem(GRAPHS[rows], count=6, width=width, depth=2)

    def compute(backend, network):
        arguments = facts.graph, network.tables(batch), batch, BUDGETS[budget]
        scored = backend.score(*arguments)
        return torch.cat([scored.logit.sin(), backend.loss(*arguments, contrast)[None]])

    assert_same_gradients(network, compute, DEVICES[-1], (reference, gpu))


def test_every_triton_kernel_compiles_for_a_gpu(tmp_path):
    """The interpreter accepts code that the compiler refuses."""
    kernels = Path(pytest.importorskip("factfill.kernels.anchored.gpu").__file__).parents[1]
    launchers = "".join(path.read_text() for path in kernels.glob("*/gpu.py"))
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("triton_build.py")],
        capture_output=True,
        text=True,
        env=os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)},
    )
    assert run.returncode == 0, run.stderr
    assert set(run.stdout.split()) == set(re.findall(r"\b_triton\.(\w+)", launchers))


@pytest.mark.parametrize(
    ("version", "compiler", "lack"),
    [("3.0.0", sys.executable, "Triton 3.4"), ("3.10.0+git1", "no-such-compiler", "a C compiler")],
)
def test_an_unusable_triton_is_noticed(version, compiler, lack, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("triton"), "__version__", version)
    monkeypatch.setenv("CC", compiler)
    assert lack in what_triton_lacks()


def test_a_wide_network_matches_too():
    assert_same_loss(*problem(GRAPHS["mixed arities"], width=48), BUDGETS["tight"])


def test_reference_gradient_matches_finite_differences():
    facts, network, batch, contrast = problem(GRAPHS["mixed arities"], count=4, width=8)
    contrast = contrast._replace(log_weight=contrast.log_weight.astype(np.float64))
    tables = [table.detach().double().requires_grad_() for table in network.tables(batch)]

    def loss(*tables):
        return reference.loss(facts.graph, Tables(*tables), batch, BUDGETS["tight"], contrast)

    assert torch.autograd.gradcheck(loss, tables, eps=1e-8, fast_mode=True)


def test_thread_count_changes_only_rounding():
    facts, network, batch, contrast = problem(GRAPHS["triples"])
    gradients = []
    for threads in (1, 3):
        with kernel_threads(threads):
            loss = network.loss(facts.graph, batch, contrast)
            gradients.append(torch.autograd.grad(loss, list(network.parameters())))
    torch.testing.assert_close(*gradients)


def test_cached_kernels_load_without_the_compiler_or_heavy_libraries():
    code = (
        "import sys, numpy, factfill.datalog, factfill.kernels.anchored.cpu\n"
        "from factfill.sampling import corrupt, make_batch\n"
        "print(factfill.kernels.number_rows(numpy.array([[5], [3], [5]]))[1])\n"
        "print({'torch', 'scipy.linalg', 'jaxtyping', 'numba.np.linalg'} & set(sys.modules))"
    )
    for _ in range(2):  # the first run may have to compile
        shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown.splitlines() == ["[0 1 0]", "set()"]


@pytest.fixture(scope="module")
def cut():
    return numba.njit(
        lambda gates, costs, budget: find_cut(gates, costs, len(gates), budget, FLOOR)
    )


@given(
    items=st.lists(
        st.tuples(st.sampled_from([0, 1e-4, 0.25, 1]) | st.floats(0, 1), st.integers(1, 9))
    ),
    budget=st.integers(1, 40),
)
def test_cut_is_the_gate_of_the_first_item_over_budget(cut, items, budget):
    gates, costs = np.array(items, np.float32).reshape(-1, 2).T.copy()
    order = np.argsort(-gates)
    over = gates[order][np.cumsum(costs[order]) > budget]
    assert cut(gates, costs, budget) == max([FLOOR, *over[:1]])
