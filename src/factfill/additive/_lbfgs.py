"""L-BFGS for a convex, well-scaled function, in the precision of its start.

SciPy's keeps its history in doubles, and PyTorch's copies each vector several times. With millions
of parameters, either needs more memory than all the rest of a fit. This one also checks the time
before each evaluation, so that a fit can be given up.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..stopping import check_time

_HISTORY = 5  # steps remembered; each takes two vectors as large as the parameters


def lbfgs(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    point: np.ndarray,
    evaluations: int,
    tolerance: float,
) -> np.ndarray:
    """Stops early once a step lowers the value by less than `tolerance`."""
    value, gradient = objective(point)
    history = deque[tuple[np.ndarray, np.ndarray, float]](maxlen=_HISTORY)
    # With no curvature known yet, the first step is kept short.
    step, length = -gradient, min(1.0, 10 / max(float(np.linalg.norm(gradient)), 1e-30))
    for _ in range(evaluations - 1):
        check_time()
        trial = point + length * step
        lower, slope = objective(trial)
        if not lower <= value + 1e-4 * length * float(gradient @ step):  # Armijo's condition
            length /= 4
            continue
        moved, change = trial - point, slope - gradient
        if (curvature := float(moved @ change)) > 0:
            history.append((moved, change, curvature))
        point, gradient, gain, value = trial, slope, value - lower, lower
        if gain < tolerance or not history:
            break
        step, length, alphas = -gradient, 1.0, []
        for moved, change, curvature in reversed(history):
            alphas.append(float(moved @ step) / curvature)
            step -= alphas[-1] * change
        step *= history[-1][2] / float(history[-1][1] @ history[-1][1])
        for (moved, change, curvature), alpha in zip(history, reversed(alphas), strict=True):
            step += (alpha - float(change @ step) / curvature) * moved
    return point
