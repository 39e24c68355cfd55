"""Predicting a class: a conditional logit on the votes, and a forest on the row's own columns."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from ..store import run_starts
from ._forests import ColumnTable, class_forest
from ._peers import Peers
from ._reasons import Reason
from ._surroundings import Matrix, Rows
from ._votes import Ballot, Votes, vote_entries

_NOISE = 0.003  # the share of the known cells that training takes to be wrong
_PENALTY = 1.0  # on the squared weights, which keeps a small table from being learned by heart
_STEPS = 60  # of L-BFGS
_LISTED = 4  # best classes of each model, for each row
_FOREST_CLASSES = 64  # the commonest; a forest's memory grows with its classes
_FOREST_ROWS = 3  # the fewest from which it learns a class
_FEATURES = 3  # of each clue
_PLAINER = 10  # how much a column that is copied is preferred as a reason, being easy to check
_MOST_LOGIT = 60.0


class Shortlists(NamedTuple):
    """Some classes for each row. The first is its given one, or -1."""

    classes: np.ndarray  # [rows, listed]
    chances: np.ndarray  # [rows, listed, 3]: by the votes, by the forest, and the prior
    reasons: np.ndarray  # [rows, listed, 4]: the fields of a `Reason`; the clue may be -1


class _Cells(NamedTuple):
    """The pairs of a row and a class that got votes, ascending. Any other class keeps its prior."""

    key: np.ndarray  # row * classes + class
    prior: np.ndarray
    features: Matrix
    of_vote: np.ndarray  # the cell of each of `vote_entries`
    by_vote: np.ndarray  # [votes, _FEATURES]


class ClassModel:
    """It learns from the known rows `chosen`, and sees only the values that `peers` may use."""

    def __init__(self, ballot: Ballot, peers: Peers, chosen: np.ndarray, rows: Rows) -> None:
        self._ballot, true = ballot, ballot.true[chosen]
        self._counts = np.bincount(ballot.true[peers.usable], minlength=len(ballot.classes))
        member_of = ballot.groups.of(rows)
        votes = ballot.votes(peers, peers.totals(ballot.one_hot), rows, member_of)
        self._weights = self._fit(self._cells(votes, true[:, None], true), true)
        trained = np.bincount(true)
        common = np.argsort(-trained, kind="stable")[:_FOREST_CLASSES]
        self._common = np.sort(common[: max(1, np.count_nonzero(trained >= _FOREST_ROWS))])
        self._table = ColumnTable(ballot.groups, member_of)
        labels = np.where(np.isin(true, self._common), true, -1)
        self._forest = class_forest(self._table.of(rows, member_of), labels)

    def predictor(self, peers: Peers) -> Any:
        """A function from rows and their given classes to `Shortlists`, with these peers."""
        totals = peers.totals(self._ballot.one_hot)
        return lambda rows, given: self._predict(peers, totals, rows, given)

    def _prior(self, classes: np.ndarray, own: np.ndarray | int = -1) -> np.ndarray:
        """Without a training row's `own` class. Each class is credited with half a row."""
        return (self._counts[classes] - (classes == own) + 0.5) / (self._counts + 0.5).sum()

    def _cells(self, votes: Votes, also: np.ndarray, own: np.ndarray | None = None) -> _Cells:
        """`also` has further classes for each row."""
        width, clues = len(self._counts), len(self._ballot.clues)
        entry, choice, count, total = vote_entries(votes)
        keys = np.append(
            votes.row[entry] * width + choice, np.arange(len(also))[:, None] * width + also
        )
        key, cell = np.unique(keys, return_inverse=True)
        prior = self._prior(key % width, -1 if own is None else own[key // width])
        cell, by_clue = cell[: len(entry)], votes.row * clues + votes.clue
        several = (
            np.bincount(by_clue)[by_clue][entry] ** -0.5
        )  # words and playlists say much the same
        share = count / (total + 1)
        by_vote = (
            np.c_[2 * share, np.log1p(count / prior[cell]) / 4, -np.log1p(-share)]
            * several[:, None]
        )
        columns = _FEATURES * votes.clue[entry, None] + np.arange(_FEATURES)
        shape = len(key), _FEATURES * clues
        features = sparse.csr_array(
            (by_vote.ravel(), (cell.repeat(_FEATURES), columns.ravel())), shape
        )
        return _Cells(key, prior, features, cell, by_vote)

    def _chances(self, cells: _Cells, weights: np.ndarray) -> np.ndarray:
        row, logit = cells.key // len(self._counts), cells.features @ weights
        highest = np.maximum(np.maximum.reduceat(logit, np.flatnonzero(run_starts(row))), 0)
        odds = cells.prior * np.exp(np.maximum(logit - highest[row], -_MOST_LOGIT))
        rest = np.maximum(1 - np.bincount(row, cells.prior), 0) * np.exp(-highest)
        return odds / (np.bincount(row, odds) + rest)[row]

    def _fit(self, cells: _Cells, true: np.ndarray) -> np.ndarray:
        row = cells.key // len(self._counts)
        right = cells.key.searchsorted(np.arange(len(true)) * len(self._counts) + true)
        backward = cells.features.T.tocsr()

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            chance = self._chances(cells, weights)
            likelihood = chance[right] + _NOISE * cells.prior[right]
            genuine = chance[right] / likelihood
            slope = chance * genuine[row]
            slope[right] -= genuine
            value = _PENALTY * weights @ weights / 2 - np.log(likelihood).sum()
            return value, backward @ slope + _PENALTY * weights

        # A negative weight would only learn that a row's own vote is missing from its groups.
        start = np.zeros(cells.features.shape[1])
        if not len(start):
            return start
        return minimize(
            loss, start, jac=True, bounds=[(0, None)] * len(start), options={"maxiter": _STEPS}
        ).x

    def _predict(self, peers: Peers, totals: Any, rows: Rows, given: np.ndarray) -> Shortlists:
        width, count = len(self._counts), len(given)
        member_of, every = self._ballot.groups.of(rows), np.arange(count)[:, None]
        votes = self._ballot.votes(peers, totals, rows, member_of)
        by_forest = np.zeros((count, len(self._common) + 1))  # the last is for all other classes
        at = np.where(
            self._forest.classes_ < 0, -1, self._common.searchsorted(self._forest.classes_)
        )
        by_forest[:, at] = self._forest.predict_proba(self._table.of(rows, member_of))
        ranked = np.argsort(-by_forest[:, :-1], axis=1, kind="stable")
        likely = self._common[ranked.take(range(_LISTED), axis=1, mode="clip")]
        commonest = np.full(count, self._counts.argmax())
        cells = self._cells(votes, np.c_[np.where(given < 0, commonest, given), commonest, likely])
        chance = self._chances(cells, self._weights)

        # The given class has a cell so that it can be judged, which must not make it a candidate.
        proposed = np.isin(cells.key, every * width + np.c_[commonest, likely])
        proposed[cells.of_vote] = True
        order = np.lexsort((-chance, ~proposed, cells.key // width))
        start = cells.key.searchsorted(every * width)
        sizes = np.bincount(cells.key[proposed] // width)
        best = order[start + np.minimum(np.arange(_LISTED), sizes[:, None] - 1)]
        classes = np.c_[np.where(given < 0, commonest, given), cells.key[best] % width, likely]
        cell = cells.key.searchsorted(every * width + classes)
        is_common = np.isin(classes, self._common)
        forest = by_forest[every, np.where(is_common, self._common.searchsorted(classes), -1)]
        rare = max(1 - self._prior(self._common).sum(), 1e-9)
        forest *= np.where(is_common, 1, cells.prior[cell] / rare)
        chances = np.stack([chance[cell], forest, cells.prior[cell]], axis=2)
        return Shortlists(classes, chances, self._reasons(votes, cells)[cell])

    def _reasons(self, votes: Votes, cells: _Cells) -> np.ndarray:
        """For each cell, the votes that raise it most, of those that it has a good share of."""
        entry, _, count, total = vote_entries(votes)
        weights = self._weights.reshape(-1, _FEATURES)[votes.clue[entry]]
        lift = (cells.by_vote * weights).sum(axis=1) * (
            count / total - cells.prior[cells.of_vote]
        ).clip(0)
        copies = np.array([clue.kind == "copy" for clue in self._ballot.clues], bool)
        lift *= 1 + _PLAINER * copies[votes.clue[entry]]
        order = np.flatnonzero(lift > 0)
        order = order[lift[order].argsort()]  # so that the strongest is written last
        reasons = np.full((len(cells.key), len(Reason._fields)), -1.0)
        fields = votes.clue[entry], votes.code[entry], count, total
        reasons[cells.of_vote[order]] = np.column_stack([field[order] for field in fields])
        return reasons
