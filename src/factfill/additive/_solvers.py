"""Three ways to fit the additive model: L-BFGS, backfitting, and the paper's two steps."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from ._lbfgs import lbfgs
from ._problem import Parameters, Penalties, Problem, logistic, squared

_TWO_STEP_RATE = 4.0  # the inverse of the logistic loss's highest curvature, 1/4


def minimise(
    problem: Problem, penalties: Penalties, evaluations: int = 30, tolerance: float = 1e-5
) -> Parameters:
    """The optimum of the penalised logistic loss, which is convex, by preconditioned L-BFGS."""
    ridge, rate, start = problem.ridge(penalties), problem.rate, problem.zeros()
    start.bias[:] = np.log(rate / (1 - rate))
    # A guess at the curvature near the optimum. It affects the speed, and not the optimum.
    usual = 0.3 * rate * (1 - rate)
    curvature = problem.curvature(lambda label, weight: weight * (usual + 0.05 * label))
    squares, rotation = np.linalg.eigh(curvature.features + np.diag(ridge.features))
    whiten = (rotation / np.sqrt(np.maximum(squares, 1e-9))).astype(problem.dtype)
    curvature = curvature._replace(features=np.zeros_like(ridge.features))
    roots = [((h + r) ** -0.5).astype(problem.dtype) for h, r in zip(curvature, ridge, strict=True)]
    scales = Parameters(*roots)._replace(features=np.ones_like(start.features))
    ridge = Parameters(*(part.astype(problem.dtype) for part in ridge))
    bounds = np.cumsum([part.size for part in start])[:-1]

    def parameters(point: np.ndarray) -> Parameters:
        pieces = zip(np.split(point, bounds), scales, strict=True)
        step = Parameters(*(piece.reshape(scale.shape) * scale for piece, scale in pieces))
        return step._replace(features=whiten @ step.features, bias=start.bias + step.bias)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        now = parameters(point)
        value, gradient = problem.gradient(now, logistic)
        for slope, weights, penalty, scale in zip(gradient, now, ridge, scales, strict=True):
            pull = penalty * weights
            value += float(np.vdot(pull, weights)) / 2
            slope += pull
            slope *= scale
        gradient = gradient._replace(features=gradient.features @ whiten)
        return value, np.concatenate([part.ravel() for part in gradient])

    origin = np.zeros(sum(part.size for part in start), problem.dtype)
    return parameters(lbfgs(objective, origin, evaluations, tolerance))


def backfit(
    problem: Problem, penalties: Penalties, form: Literal["least-squares", "logistic"]
) -> Iterator[Parameters]:
    """The parameters after each Gauss-Seidel sweep, without end. It needs all cells.

    For least squares this is the paper's equation 5, with unknown cells filled in by the fit. The
    logistic form is `f <- S(4 l)[f + 4 (Y - sigmoid(z))]`, which has the optimum of `minimise`.
    """
    loss, step = (squared, 1) if form == "least-squares" else (logistic, 4)
    smoothers, now = _smoothers(problem, penalties, step), problem.zeros()
    while True:
        for i, smooth in enumerate(smoothers):
            if now[i].size:
                now[i][:] = smooth(now[i], -step * problem.gradient(now, loss)[1][i])
        yield Parameters(*map(np.copy, now))


def two_step(problem: Problem, penalties: Penalties, start: Parameters) -> Iterator[Parameters]:
    """The parameters after each of the paper's logistic updates, from a least-squares `start`.

    The update is `f <- f + rate * S (Y - sigmoid(z))`, and the bias takes the mean residual. It
    has no penalty, so the number of steps has to be chosen on held-out cells.
    """
    smoothers, now = _smoothers(problem, penalties, 1), start
    while True:
        gradient = problem.gradient(now, logistic)[1]
        parts = zip(smoothers, now, gradient, strict=True)
        now = Parameters(*(f + _TWO_STEP_RATE * s(0 * f, -g).astype(f.dtype) for s, f, g in parts))
        yield now


def _smoothers(
    problem: Problem, penalties: Penalties, factor: float
) -> list[Callable[[np.ndarray, np.ndarray], np.ndarray]]:
    """For each component, `S(factor * l)[f + r]` from the parameters of f and the pull of r."""
    gram = problem.curvature(lambda label, _: np.ones_like(label))
    ridge = problem.ridge(penalties)

    def diagonal(g: np.ndarray, r: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        return lambda f, pull: (g * f + pull) / (g + factor * r)

    kept = np.linalg.eigh(gram.features)[1][:, ::-1][:, : penalties.pair_rank]
    system = kept.T @ (gram.features + factor * np.diag(ridge.features)) @ kept
    inverse = kept @ np.linalg.inv(system) @ kept.T
    smoothers = [diagonal(g, r) for g, r in zip(gram, ridge, strict=True)]
    features = Parameters._fields.index("features")
    smoothers[features] = lambda f, pull: inverse @ (gram.features @ f + pull)
    return smoothers
