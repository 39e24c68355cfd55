"""The additive model and RESCAL, against dense linear algebra."""

from itertools import islice, product

import numpy as np
import pytest
import torch
from scipy import sparse
from support import facts_of, random_rows, relatives

import factfill
from factfill import InputError
from factfill.additive import (
    AdditiveSettings,
    Bases,
    Basis,
    Component,
    Context,
    Parameters,
    Penalties,
    Problem,
    Subspaces,
    all_cells,
    backfit,
    fit_rescal,
    minimise,
    register_component,
    sample_cells,
)
from factfill.additive._components import gather_features
from factfill.additive._problem import logistic
from factfill.kernels.additive import _two_hops
from factfill.models import _cross_validation as protocol

FACTS = facts_of(random_rows(3, arities=(2, 2, 2, 2), entities=12, count=170))
SIZE = len(FACTS.entities)
EVERY = np.divmod(np.arange(SIZE**2), SIZE)
UNKNOWN = np.arange(0, SIZE**2, 7)
PENALTIES = Penalties(0.5, 0.7, 2.0, 1.5)


def tensor_of(facts):
    tensor = np.zeros((len(facts.schema.names), *[len(facts.entities)] * 2))
    relation, arguments = facts.claims()
    tensor[relation, *arguments.T] = 1
    return tensor


X = tensor_of(FACTS)


def problem(rows=0, components=("subject", "object", "rescal"), chosen=None):
    """Of relation 0, in double precision."""
    context, bases = Context(FACTS), Subspaces(FACTS, [0], components).bases(0)
    bases = Bases(*(Basis(np.linalg.qr(b.vectors.astype(float))[0], b.squares) for b in bases))
    chosen = chosen or {"pair": None, "reverse": None, "paths": [[2, 5], [0, 3]]}
    blocks = all_cells(context, 0, UNKNOWN, rows)
    features = [sparse.hstack(gather_features(context, 0, chosen, *b.ends())) for b in blocks]
    further = np.arange(features[0].shape[1]) > 8
    return Problem(bases, blocks, features, further, (np.arange(SIZE),) * 2)


def logits(problem, parameters):
    return np.concatenate(list(problem.logits(parameters))).reshape(SIZE, SIZE)


def smoother(side, penalty):
    u, d, _ = np.linalg.svd(side / np.sqrt((side**2).sum() / len(side)), full_matrices=False)
    return u * (d**2 / (d**2 + penalty)) @ u.T


SIDES = np.hstack(X[1:]), np.hstack(X[1:].transpose(0, 2, 1))


@pytest.mark.parametrize("targets", [[0], [0, 1, 2]], ids=["alone", "shared"])
def test_smoothers_come_from_the_unfoldings_without_the_target(targets):
    bases = Subspaces(FACTS, targets, ["subject", "object"]).bases(0)
    for (u, squares), side in zip(bases, SIDES, strict=False):
        np.testing.assert_allclose(
            u * (squares / (squares + 2)) @ u.T, smoother(side, 2), atol=1e-5
        )


def test_features_match_dense_products(monkeypatch):
    monkeypatch.setattr(_two_hops, "_ROOM", 50)  # so that the kernel has to stop and resume
    slots = np.stack([matrix for cells in X for matrix in (cells, cells.T)])
    apart, pairs = slots * (1 - np.eye(SIZE)), list(product(range(8), repeat=2))
    chosen = {"pair": None, "reverse": None, "products": [[2, 5]], "paths": pairs}
    found = gather_features(Context(FACTS), 0, chosen, *EVERY)
    expected = [
        [0 * X[0], *X[1:]],
        [apart[1], *slots[3::2], np.eye(SIZE)],
        [slots[2] * slots[5]],
        [np.log1p(apart[a] @ apart[b].T) for a, b in pairs],
    ]
    for part, matrices in zip(found, expected, strict=True):
        np.testing.assert_allclose(part.toarray().T.reshape(-1, SIZE, SIZE), matrices, rtol=1e-6)


@pytest.mark.parametrize("rows", [1, 5, SIZE])
def test_blockwise_gradients_match_dense_ones(rows):
    blocked, rng = problem(rows), np.random.default_rng(0)
    point = Parameters(*(rng.normal(size=part.shape) for part in blocked.zeros()))
    a, b, w, weights, bias = leaves = [torch.tensor(part, requires_grad=True) for part in point]
    u1, u2, e = (torch.tensor(basis.vectors) for basis in blocked.bases)
    phi = torch.tensor(sparse.vstack(blocked.features).toarray()).double()
    z = (u1 @ a.T + b @ u2.T + e @ w @ e.T).ravel() + phi @ weights + bias
    losses = torch.nn.functional.softplus(z, threshold=99) - torch.tensor(X[0]).ravel() * z
    loss = losses.sum() - losses[UNKNOWN].sum()
    value, gradient = blocked.gradient(point, logistic)
    assert value == pytest.approx(loss.item())
    for ours, dense in zip(gradient, torch.autograd.grad(loss, leaves), strict=True):
        np.testing.assert_allclose(ours, dense, atol=1e-9)


def test_repaired_backfitting_and_lbfgs_reach_the_same_optimum():
    given = problem()
    slow = next(islice(backfit(given, PENALTIES, "logistic"), 800, None))
    quick = minimise(given, PENALTIES, evaluations=300, tolerance=1e-13)
    np.testing.assert_allclose(logits(given, slow), logits(given, quick), atol=1e-3)


def test_least_squares_solves_the_papers_normal_equations():
    given = problem(components=("subject", "object"), chosen={"pair": None})
    fit = next(islice(backfit(given, PENALTIES, "least-squares"), 600, None))
    residual = X[0] - logits(given, fit)
    residual.flat[UNKNOWN] = 0
    u1, u2, phi = given.bases[0].vectors, given.bases[1].vectors, X[1:].reshape(3, -1).T
    parts = u1 @ fit.subject.T, u2 @ fit.object.T, phi @ fit.features[1:]
    smoothers = [smoother(side, PENALTIES.entity) for side in SIDES]
    smoothers.append(phi @ np.linalg.solve(phi.T @ phi + PENALTIES.pair * np.eye(3), phi.T))
    for f, s, r in zip(parts, smoothers, (residual, residual.T, residual.ravel()), strict=True):
        np.testing.assert_allclose(f, s @ (f + r), atol=1e-4)


def test_sampled_cells_stand_for_all():
    facts = relatives(400, seed=0)
    context, relation, size = Context(facts), facts.schema.ids["uncle"], len(facts.entities)
    (block,) = sample_cells(context, relation, (), np.random.default_rng(0))
    (label, weight), links = block.labels(), tensor_of(facts).sum(axis=0)
    links = links + links.T
    assert label @ weight == len(facts.only(["uncle"])) and len(label) < size**2 / 10
    for mask in (links >= 0, links > 0, links @ links > 0):
        assert weight @ mask[block.ends()] == pytest.approx(mask.sum(), rel=0.06)


@pytest.mark.parametrize(
    "settings",
    [{}, {"form": "least-squares"}, {"form": "two-step"}, {"zeros": "sample"}, {"model": "rescal"}],
    ids=str,
)
def test_a_test_cell_cannot_change_a_fitted_model(settings, monkeypatch):
    """Flip some cells of the first fold. Every score of that fold stays as it was."""
    scores, precision = [], protocol._average_precision
    kind, others = settings.get("model", "additive"), {**settings, "trials": 2}
    fold = np.array_split(np.random.default_rng(0).permutation(SIZE**2), 3)[0]
    flipped = X.copy()
    flipped[0].flat[fold[::2]] = 1 - flipped[0].flat[fold[::2]]
    monkeypatch.setattr(
        protocol, "_average_precision", lambda t, s: scores.append(s) or precision(t, s)
    )
    last = []
    for tensor in (X, flipped):
        names = FACTS.entities.to_list()
        facts = facts_of([(f"k{r}", names[i], names[j]) for r, i, j in np.argwhere(tensor)])
        first = next(protocol.cell_folds(facts, 0, 3, None, kind, others, np.random.default_rng(0)))
        assert first[2] == tensor[0].flat[fold].sum()
        last.append(scores[-1])
    np.testing.assert_array_equal(*last)


def test_rescal_solves_for_its_core_and_improves_by_sweeps():
    def error(a, core):
        return ((X - a @ core @ a.T) ** 2).sum() + 0.5 * ((a**2).sum() + (core**2).sum())

    a, core = fit_rescal(FACTS, 5, 0.5)
    design = np.kron(a, a)
    ridge = np.linalg.solve(design.T @ design + 0.5 * np.eye(25), design.T @ X.reshape(4, -1).T)
    np.testing.assert_allclose(core.reshape(4, -1), ridge.T, atol=1e-3)
    assert error(a, core) < 0.95 * error(*fit_rescal(FACTS, 5, 0.5, sweeps=1))


def test_cross_validation_finds_a_rule_that_needs_paths():
    facts = relatives(50, seed=0).only(["father", "mother", "grandparent"])
    full, papers = (
        factfill.cross_validate(facts, target="grandparent", folds=3, trials=1, **settings)
        for settings in ({}, {"components": "subject,object,pair"})
    )
    assert full["cells"].sum() == len(facts.entities) ** 2
    assert full["true"].sum() == len(facts.only(["grandparent"]))
    assert full["average_precision"].mean() > 0.95 > papers["average_precision"].mean()
    blanks = [(x, "grandparent", y) for _, x, y in facts.only(["father"])]
    fewer = factfill.cross_validate(facts, target="grandparent", unknown=blanks, model="rescal")
    assert fewer["cells"].sum() == len(facts.entities) ** 2 - len(blanks)


class SameInitial(Component):
    def features(self, context, relation, chosen, heads, tails):
        initial = context.facts.entities.str.head(1).to_numpy()
        return (initial[heads] == initial[tails])[:, None]


def test_a_users_component_is_fitted_saved_and_asked_for_again(tmp_path, monkeypatch):
    from factfill.additive import _components

    monkeypatch.setattr(_components, "_registered", dict(_components._registered))
    register_component("initial", SameInitial())
    rows = [(f"{c}{i}", "r", f"{c}{j}") for c in "abcdefgh" for i, j in product(range(4), repeat=2)]
    factfill.fit(rows[1:], model="additive", components=["initial"]).save(tmp_path / "m")
    best = factfill.load(tmp_path / "m").predict(rows[1:], "r(a0, ?)", top=1, keep_known=False)
    assert best["entity"][0] == "a0" and best["probability"][0] > 0.5
    del _components._registered["initial"]
    with pytest.raises(InputError, match="no component 'initial'"):
        factfill.load(tmp_path / "m")
    with pytest.raises(InputError, match="Did you mean 'paths'"):
        AdditiveSettings(components="pths")
