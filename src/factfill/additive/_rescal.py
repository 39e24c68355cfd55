"""RESCAL (Nickel, Tresp and Kriegel, 2011), by alternating least squares on sparse slices."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from ..store import Facts
from .settings import RescalSettings

MOST_SWEEPS = 25  # bounds the time of a fit that does not converge
_TOLERANCE = 1e-3  # a fit ends when a sweep changes the explained sum of squares by this share


def rescal_candidates(
    settings: RescalSettings, entities: int, rng: np.random.Generator
) -> list[tuple[int, float]]:
    """Ranks and penalties to try: three that often serve, and then random ones."""
    highest = min(entities, 100)
    ranks = [40, 100, 10, *(rng.integers(highest // 5, highest, settings.trials) + 1).tolist()]
    penalties = [3.0, 5.0, 1.0, *np.exp(rng.uniform(-2, 3, settings.trials)).tolist()]
    choices = [
        (min(entities, settings.rank or rank), settings.penalty or penalty)
        for rank, penalty in zip(ranks, penalties, strict=True)
    ]
    return list(dict.fromkeys(choices[: settings.trials]))


def fit_rescal(
    facts: Facts, rank: int, penalty: float, seed: int = 0, sweeps: int = MOST_SWEEPS
) -> tuple[np.ndarray, np.ndarray]:
    """A and R that minimise `sum_k |X_k - A R_k A^T|^2 + penalty (|A|^2 + sum_k |R_k|^2)`.

    X_k is the matrix of relation k; it is zero for a relation of another arity. A sweep costs
    O((facts + entities + relations * rank) * rank^2), and forms no dense slice.
    """
    return deque(islice(rescal_sweeps(facts, rank, penalty, seed), sweeps), maxlen=1)[0]


def rescal_sweeps(
    facts: Facts, rank: int, penalty: float, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(A, R) after each sweep, until the fit changes little."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    size, schema = len(facts.entities), facts.schema
    relation, arguments = facts.claims(np.flatnonzero(schema.arity[facts.relation] == 2))
    heads, tails = arguments[:, 0], arguments[:, -1 if schema.max_arity == 1 else 1]
    slices = {}
    for k in np.unique(relation).tolist():
        i, j = heads[relation == k], tails[relation == k]
        slices[k] = _nonempty_rows(i, j, size), _nonempty_rows(j, i, size)
    summed = sparse.csr_array((np.ones(len(heads), np.float32), (heads, tails)), shape=(size, size))
    a = randomized_svd(summed + summed.T, min(rank, size), n_iter=2, random_state=seed)[0]
    rank, explained = a.shape[1], 0.0
    while True:
        # With A = U S V^T, ridge regression for R_k is element-wise in the basis V. The fit and the
        # penalty do not change if A is rotated into that basis.
        squares, rotation = np.linalg.eigh(a.T @ a)
        a, squares = a @ rotation, np.maximum(squares, 0)
        core = np.zeros((len(schema.names), rank, rank), np.float32)
        numerator, gram, total = np.zeros_like(a), penalty * np.eye(rank), 0.0
        for k, ((rows, forward), (columns, backward)) in slices.items():
            reached = forward @ a
            projected = a[rows].T @ reached
            r = core[k] = projected / (np.outer(squares, squares) + np.float32(penalty))
            numerator[rows] += reached @ r.T
            numerator[columns] += (backward @ a) @ r
            gram += (r * squares) @ r.T + (r.T * squares) @ r
            total += float((projected * r).sum())
        yield a, core
        if abs(total - explained) <= _TOLERANCE * total:
            return
        a, explained = numerator @ np.linalg.inv(gram).astype(np.float32), total


def _nonempty_rows(
    rows: np.ndarray, columns: np.ndarray, size: int
) -> tuple[np.ndarray, sparse.csr_array]:
    """The rows of a matrix of ones that are not empty, and the matrix of just those."""
    used, row = np.unique(rows, return_inverse=True)
    ones = np.ones(len(row), np.float32)
    return used, sparse.csr_array((ones, (row, columns)), (len(used), size))
