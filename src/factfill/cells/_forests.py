"""Forests of extremely randomised trees, and the columns of a row that they see."""

from typing import Any

import numpy as np

from ..kernels import thread_count
from ._peers import Groups
from ._surroundings import Matrix, Rows, entries

_TREES = 48
_MOST_NUMBERS, _MOST_CODES, _MOST_FLAGS = 24, 24, 40  # columns of each sort; time grows with them
_LEAF = 4  # rows, from which the spread of a number is read
_DRAWS = 3  # from each tree's leaf


class ColumnTable:
    """Numbers as they are, single keys by their codes, and common groups of others as flags."""

    def __init__(self, groups: Groups, member_of: Matrix) -> None:
        """`member_of` is `Groups.of` the training rows."""
        self._groups, attributes = groups, groups.column.around.attributes
        keys = [key for key in groups.column.keys if key.attribute]
        self._numbers = [key for key in keys if attributes[str(key.attribute)].is_ordered][
            :_MOST_NUMBERS
        ]
        single = np.array([x.path.single and not x.words for x in groups.keys], bool)
        coded = [i for i in single.nonzero()[0] if groups.keys[i] not in self._numbers][
            :_MOST_CODES
        ]
        self._column = np.full(len(groups.keys), -1)
        self._column[coded] = np.arange(len(coded))
        sizes = np.bincount(member_of.indices, minlength=len(groups.key)) * ~single[groups.key]
        self._flags = np.argsort(-sizes, kind="stable")[: min(_MOST_FLAGS, np.count_nonzero(sizes))]

    def of(self, rows: Rows, member_of: Matrix) -> np.ndarray:
        groups, (row, group) = self._groups, entries(member_of)
        codes = np.full((len(rows.entity), self._column.max(initial=0) + 2), -1.0)
        column = self._column[groups.key[group]]
        codes[row[column >= 0], column[column >= 0]] = group[column >= 0]
        columns = [codes, member_of[:, self._flags].toarray()]
        for key in self._numbers:  # by rank, since random cuts would mostly fall among the outliers
            values = groups.number(key, rows)
            columns.append(np.where(np.isnan(values), -1, groups.ranks(key).searchsorted(values)))
        return np.column_stack(columns).astype(np.float32)


def class_forest(table: np.ndarray, labels: np.ndarray) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier  # slow to import

    forest = ExtraTreesClassifier(_TREES, max_features=0.3, n_jobs=thread_count(), random_state=0)
    return forest.fit(table, labels).set_params(n_jobs=1)  # threads would add up in any order


class QuantileForest:
    """Gives a row the errors of training rows like it, as a sample of its own error."""

    def __init__(self, table: np.ndarray, errors: np.ndarray) -> None:
        from sklearn.ensemble import ExtraTreesRegressor

        typical = np.abs(errors).mean() / 2 or 1.0
        settings = {"max_features": 0.3, "min_samples_leaf": _LEAF, "random_state": 0}
        self._forest = ExtraTreesRegressor(_TREES, n_jobs=thread_count(), **settings)
        tamed = np.arcsinh(errors / typical)  # so that a few wild errors do not decide the splits
        leaves = self._leaves(self._forest.fit(table, np.c_[tamed, np.abs(tamed) / 2]), table)
        order = np.lexsort((errors.repeat(_TREES), leaves.ravel()))
        self._leaf, self._errors = leaves.ravel()[order], errors.repeat(_TREES)[order]

    @staticmethod
    def _leaves(forest: Any, table: np.ndarray) -> np.ndarray:
        return forest.apply(table) * _TREES + np.arange(_TREES)

    def sample(self, table: np.ndarray) -> np.ndarray:
        """[rows, draws], evenly spread over each leaf."""
        leaves = self._leaves(self._forest, table)[:, :, None]
        start, stop = (self._leaf.searchsorted(leaves, side) for side in ("left", "right"))
        share = (np.arange(_DRAWS) + (np.arange(_TREES)[:, None] + 0.5) / _TREES) / _DRAWS
        return self._errors[start + (share * (stop - start)).astype(int)].reshape(len(table), -1)
