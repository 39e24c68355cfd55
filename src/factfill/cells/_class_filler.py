"""Filling a class: the blend of its two models, and its calibration."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ._classes import ClassModel, Shortlists
from ._column import Column
from ._filler import WRONG, Filler, Proposals
from ._peers import Peers
from ._reasons import Reason, class_sentence
from ._surroundings import Rows
from ._votes import Ballot

_MOSTLY_UNIQUE = 0.8  # of the rows; a class that no other row has cannot be learned from them


class ClassFiller(Filler):
    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self._ballot = Ballot(self._groups)

    @property
    def is_hopeless(self) -> bool:
        true, kinds = self._ballot.true, {clue.kind for clue in self._ballot.clues}
        return np.mean(np.bincount(true)[true] == 1) > _MOSTLY_UNIQUE and kinds.isdisjoint(
            ["copy", "match"]
        )

    def _model(self, peers: Peers, chosen: np.ndarray, rows: Rows) -> ClassModel:
        return ClassModel(self._ballot, peers, chosen, rows)

    def _apply(self, predictor: Any, rows: Rows, known: np.ndarray | None) -> Shortlists:
        return predictor(
            rows, np.full(len(rows.entity), -1) if known is None else self._ballot.true[known]
        )

    @cached_property
    def _blend(self) -> np.ndarray:
        """The weights of the votes, the forest and the prior, by the hidden cells' likelihood."""
        chances = self._judged[1].chances[:, 0]
        weights = np.array([(20 - i - j, i, j) for i in range(21) for j in range(21 - i)]) / 20
        return weights[np.log(chances @ weights.T + WRONG * chances[:, 2:]).sum(axis=0).argmax()]

    def _likelihood_ratios(self, raw: Shortlists, known: np.ndarray) -> np.ndarray:
        return raw.chances[:, 0] @ self._blend / raw.chances[:, 0, 2]

    def _best(self, raw: Shortlists) -> tuple[np.ndarray, np.ndarray]:
        """The place of each row's likeliest class in its shortlist, and that class's log-odds."""
        chances = (raw.chances @ self._blend)[:, 1:]
        return 1 + chances.argmax(axis=1), logit(chances.max(axis=1).clip(1e-6, 1 - 1e-4))

    @cached_property
    def _calibration(self) -> np.ndarray:
        """Platt's line from those log-odds to being right, with no change as its prior."""
        raw = self._judged[1]
        best, odds = self._best(raw)
        right = raw.classes[np.arange(len(best)), best] == raw.classes[:, 0]
        target = np.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))

        def loss(line: np.ndarray) -> float:
            scores = line[0] * odds + line[1]
            return (
                (np.logaddexp(0, scores) - target * scores).sum()
                + 2 * (line[0] - 1) ** 2
                + line[1] ** 2
            )

        return minimize(loss, [1.0, 0.0], bounds=[(0.05, None), (None, None)]).x

    def _proposals(self, raw: Shortlists, model: Any, known: np.ndarray | None) -> Proposals:
        (best, odds), (slope, intercept) = self._best(raw), self._calibration
        at = np.arange(len(best)), best
        chosen = raw.reasons[at]

        def reasons(row: int) -> list[Reason]:
            clue, code, votes, count = chosen[row].tolist()
            return (
                [Reason(self._ballot.clues[int(clue)], int(code), votes, count)]
                if clue >= 0
                else []
            )

        def why(row: int) -> list[str]:
            return [class_sentence(self.column, next(iter(reasons(row)), None))]

        value, probability = self._ballot.classes[raw.classes[at]], expit(slope * odds + intercept)
        plausibility = self._plausibility(raw, known, len(value))
        return Proposals(
            value, probability, np.nan * odds, np.nan * odds, reasons, why, plausibility
        )

    def _errors(self, value: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        true = self.column.known[1][known]
        usual = self._ballot.classes[np.bincount(self._ballot.true).argmax()]
        return 1.0 * (value != true), 1.0 * (usual != true)
