"""The clues to a row's class, as votes: from its peers, from a column that it copies, and so on."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..store import distinct
from ._peers import Groups, Peers
from ._reasons import Clue
from ._surroundings import Key, Matrix, Rows, entries, ones_at

_MOST_CLASSES = 48  # in one group of voters; a more varied group says little, and costs the most
_OVERLAP = 0.3  # of one column's values that another must have, for them to be compared
_COPIED = 0.1  # of the values of a column that must be classes, for it to vote for them
_MOST_MATCHES = 16
_WINDOWS = 1, 5  # rows on either side that vote


class Votes(NamedTuple):
    """An entry for each row and each group of voters."""

    row: np.ndarray
    clue: np.ndarray
    code: np.ndarray  # what the voters share with the row, if anything
    counts: Matrix  # [entries, classes]


class Ballot:
    """The classes of a column, and the clues to them."""

    def __init__(self, groups: Groups) -> None:
        self.groups, column = groups, groups.column
        around, values = column.around, column.known[1]
        seen = np.bincount(values, minlength=around.codes) > 0
        read = {key: around.read(key, column.sample) for key in column.keys if not key.words}
        below = [path for path in column.paths if len(path.steps) == 1 and not path.single]
        listed = [
            Key(path, name) for path in below for name in column.paths[path] if name != column.name
        ]
        others = read | {key: around.read(key, column.sample) for key in listed}
        copies = [key for key, x in others.items() if x.nnz and seen[x.indices].mean() >= _COPIED]
        sources = (around.reader(key.attribute).indices for key in copies if key.attribute)
        choices = np.empty(0, int) if column.choices is None else column.choices
        self.classes = distinct(np.concatenate([values, choices, *sources]))
        self.true = self.classes.searchsorted(values)
        self._matches = dict(self._find_matches(read)) if len(choices) else {}
        self.clues = [
            *(Clue("peers", key) for key in groups.keys),
            *(Clue("copy", key) for key in copies),
            *(
                Clue("linked", Key(path))
                for path, names in column.paths.items()
                if column.name in names
            ),
            *(Clue("order", key, window) for key, window in product(groups.orders, _WINDOWS)),
            *self._matches,
        ]

    @cached_property
    def one_hot(self) -> Matrix:
        return ones_at(np.arange(len(self.true)), self.true, (len(self.true), len(self.classes)))

    def _find_matches(self, read: dict[Key, Matrix]) -> Iterator[tuple[Clue, Matrix]]:
        """Columns of the row that hold values of its parent, as a billing address does."""
        column, found = self.groups.column, []
        around, parents = column.around, Rows.blank(self.classes)
        paths = around.paths(
            parents.take(slice(None, None, len(self.classes) // 2000 + 1)), column.name
        )
        theirs = [Key(path) for path in paths if len(path.steps) == 1]
        theirs += [Key(path, x) for path, names in paths.items() if not path.steps for x in names]
        for other in theirs:
            by_code = around.read(other, parents).T.tocsr()
            sizes = np.diff(by_code.indptr)
            useful = (sizes > 0) & (sizes <= _MOST_CLASSES)
            by_code = sparse.diags_array(useful.astype(np.float32)).tocsr() @ by_code
            for key, matrix in read.items():
                if matrix.nnz and (share := useful[matrix.indices].mean()) >= _OVERLAP:
                    found.append((len(key.path.steps) - share, Clue("match", key, other), by_code))
        found.sort(key=lambda match: match[0])
        return (match[1:] for match in found[:_MOST_MATCHES])

    def votes(
        self, peers: Peers, totals: tuple[Matrix, Matrix], rows: Rows, member_of: Matrix
    ) -> Votes:
        parts = [Votes(*peers.shared(rows, member_of, totals, _MOST_CLASSES))]
        count = len(rows.entity)
        for number, clue in list(enumerate(self.clues))[len(self.groups.keys) :]:
            counts = self._counts(clue, peers, rows)
            row = np.flatnonzero(np.diff(counts.indptr) <= _MOST_CLASSES)
            parts.append(
                Votes(row, np.full(count, number)[row], np.full(len(row), -1), counts[row])
            )
        row, clues, code = (np.concatenate([part[i] for part in parts]) for i in range(3))
        counts = sparse.vstack([part.counts for part in parts], "csr")
        counts.eliminate_zeros()
        kept = np.flatnonzero(np.diff(counts.indptr))
        return Votes(row[kept], clues[kept], code[kept], counts[kept])

    def _counts(self, clue: Clue, peers: Peers, rows: Rows) -> Matrix:
        """[rows, classes]"""
        around = self.groups.column.around
        if clue.kind == "copy":
            return around.count(clue.key, rows)[:, self.classes]
        if clue.kind == "match":
            return around.read(clue.key, rows) @ self._matches[clue]
        if clue.kind == "linked":
            row, voter = peers.at_ends(clue.key.path, rows)
        else:
            voters = peers.nearest(clue.key, rows, clue.detail).reshape(-1, len(rows.entity))
            row, voter = (voters >= 0).nonzero()[1], voters[voters >= 0]
        shape = len(rows.entity), len(self.classes)
        return sparse.csr_array((np.ones(len(row), np.float32), (row, self.true[voter])), shape)


def vote_entries(votes: Votes) -> tuple[np.ndarray, ...]:
    """For each class that got any: its entry of `votes`, the class, its votes, and all votes."""
    entry, choice = entries(votes.counts)
    count = votes.counts.data
    return entry, choice, count, np.bincount(entry, count, len(votes.row))[entry]
