"""The spaces that the subject, object and RESCAL components smooth over."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..store import Facts
from ._context import Context
from ._rescal import fit_rescal
from .settings import MOST_RANK

_EXACT_UP_TO = 256  # entities; a full eigendecomposition is cubic in them, and cheap up to here
_SHARED_RANK = 80  # above MOST_RANK, so that each target has room to choose its own basis
# RESCAL only supplies a basis, whose weights are fitted later, so a small, rough fit serves.
_RESCAL_RANK, _RESCAL_PENALTY, _RESCAL_SWEEPS = 16, 1.0, 8


class Basis(NamedTuple):
    """`U` and `d^2` of a side matrix whose rows have a mean square length of one.

    The paper's smoother is `U diag(d^2 / (d^2 + penalty)) U^T`.
    """

    vectors: np.ndarray  # [entities, rank], orthonormal
    squares: np.ndarray  # descending

    def first(self, rank: int) -> "Basis":
        return Basis(self.vectors[:, :rank], self.squares[:rank])


class Bases(NamedTuple):
    subject: Basis
    object: Basis
    rescal: Basis


class Subspaces:
    """Three orthonormal frames that the bases of all target relations lie in.

    With one target, or few entities, a relation's bases are exactly the paper's. Otherwise they
    are the best within frames that all targets share, which saves a decomposition and a matrix of
    `entities x rank` numbers per relation.
    """

    def __init__(
        self, facts: Facts, targets: Collection[int], components: Collection[str], seed: int = 0
    ) -> None:
        from sklearn.utils.extmath import randomized_svd  # slow to import

        size, alone = len(facts.entities), len(targets) == 1
        side = facts.subset(~np.isin(facts.relation, list(targets))) if alone else facts
        context, self._unfoldings, self.frames = Context(side), [], []
        for name in Bases._fields[:2]:
            unfolding, relation = _unfold(context, subjects=name == "subject")
            if name not in components or not unfolding.nnz:
                frame = np.zeros((size, 0), np.float32)
            elif size <= _EXACT_UP_TO:
                frame = np.eye(size, dtype=np.float32)
            else:
                rank = MOST_RANK if alone else _SHARED_RANK
                frame = randomized_svd(unfolding, rank, n_iter=3, random_state=seed)[0]
            self.frames.append(frame)
            self._unfoldings.append((unfolding, relation, _gram(unfolding, frame)))
        embedding = np.zeros((size, 0), np.float32)
        if "rescal" in components and len(context.keys):
            embedding = fit_rescal(side, _RESCAL_RANK, _RESCAL_PENALTY, seed, _RESCAL_SWEEPS)[0]
        basis = _decompose(embedding, embedding.T @ embedding, float((embedding**2).sum()))
        self._rescal = Basis(basis.vectors / np.linalg.norm(basis.vectors, axis=0), basis.squares)
        self.frames.append(self._rescal.vectors)

    def bases(self, target: int) -> Bases:
        sides = []
        for frame, (unfolding, relation, gram) in zip(self.frames, self._unfoldings, strict=False):
            of_target = unfolding[:, np.flatnonzero(relation == target)]
            trace = unfolding.nnz - of_target.nnz
            sides.append(_decompose(frame, gram - _gram(of_target, frame), trace))
        return Bases(sides[0], sides[1], self._rescal)


def _unfold(context: Context, *, subjects: bool) -> tuple[sparse.csc_array, np.ndarray]:
    """The tensor with a column for each (slot, other entity), and the relation of each column.

    A unary fact has a column of its own, on both sides.
    """
    facts, schema = context.facts, context.facts.schema
    on_side = (schema.slot_position[context.slot] == 0) == subjects
    unary = np.flatnonzero(schema.arity[facts.relation] == 1)
    rows = np.append(context.source[on_side], facts.arguments[facts.pointers[unary]])
    slots = np.append(context.slot[on_side], schema.first_slot[facts.relation[unary]])
    others = np.append(context.target[on_side], np.zeros_like(unary))
    keys, column = np.unique(slots.astype(np.int64) * context.size + others, return_inverse=True)
    ones = np.ones(len(rows), np.float32)
    matrix = sparse.csc_array((ones, (rows, column)), (context.size, len(keys)))
    matrix.data[:] = 1
    return matrix, schema.slot_relation[keys // context.size]


def _gram(unfolding: sparse.csc_array, frame: np.ndarray) -> np.ndarray:
    projected = (unfolding.T @ frame).astype(np.float64)
    return projected.T @ projected


def _decompose(frame: np.ndarray, gram: np.ndarray, trace: float) -> Basis:
    squares, rotation = np.linalg.eigh(gram.astype(np.float64))
    squares *= len(frame) / max(trace, 1e-30) if trace else 0
    kept = np.flatnonzero(squares > 1e-5)[::-1][:MOST_RANK]  # smaller ones are rounding noise
    return Basis(frame @ rotation[:, kept].astype(np.float32), squares[kept])
