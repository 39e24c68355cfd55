"""Judging known cells by models that never saw them, and filling blanks with that record."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..progress import counted
from ..stopping import OutOfTime, check_time
from ._column import Column
from ._peers import Groups, Peers
from ._reasons import Reason, number_text, route
from ._surroundings import Rows

FEWEST_KNOWN = 12  # cells; with fewer, nothing can be learned and checked
FOLDS = 4
_MOST_TRAINED, _MOST_JUDGED = 6000, 3000  # rows; more add little to so few weights
_AT_ONCE = 25_000  # rows that are predicted together
WRONG = 0.01  # the share of the cells that are taken to be wrong before they are looked at
_LEAST_GAIN = 0.03  # of the baseline's error
_SAFE_ERROR = 0.1  # a class that is this seldom wrong is worth proposing, even if it is the usual


class Quality(NamedTuple):
    """On hidden cells. An error is the share of wrong classes, or the mean absolute error."""

    cells: int
    error: float
    baseline: float  # that of the commonest class, or of the median
    predictable: bool


class Proposals(NamedTuple):
    """A class is a code, and has a probability. A number has an interval. What it lacks is NaN."""

    value: np.ndarray
    probability: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reasons: Callable[[int], list[Reason]]
    why: Callable[[int], list[str]]
    plausibility: np.ndarray  # the probability that the given value is right, if there is one


class Filler(ABC):
    """Predicts one column. Each fold of its known cells has a model that has not seen them."""

    def __init__(self, column: Column) -> None:
        self.column, self._groups, self._rng = column, Groups(column), np.random.default_rng(0)
        self._rows = column.hiding[0]
        self._place = self._rng.permutation(self._rows.unit.max() + 1)[self._rows.unit]
        self._shuffled, self._fold = self._place.argsort(kind="stable"), self._place % FOLDS
        self._everyone = Peers(self._groups, np.ones(len(self._fold), bool), self._rows.unit)
        self._predictors: dict[int, Any] = {}

    @property
    def is_hopeless(self) -> bool:
        """Whether it is plain, without learning, that the column cannot be predicted."""
        return False

    @abstractmethod
    def _model(self, peers: Peers, chosen: np.ndarray, rows: Rows) -> Any: ...

    @abstractmethod
    def _apply(self, predictor: Any, rows: Rows, known: np.ndarray | None) -> Any:
        """The model's raw output. `known` are the indexes of the rows, if they are known ones."""

    @abstractmethod
    def _proposals(self, raw: Any, model: Any, known: np.ndarray | None) -> Proposals: ...

    @abstractmethod
    def _errors(self, value: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of these proposals, and those of the baseline."""

    @abstractmethod
    def _likelihood_ratios(self, raw: Any, known: np.ndarray) -> np.ndarray:
        """How much likelier each given value is for its row than for any row of the column."""

    @cached_property
    def _exceptions(self) -> float:
        """The share of the cells that seem to be drawn at random: errors, and true exceptions."""
        ratio, shares = self._likelihood_ratios(*self._judged[::-1]), np.geomspace(WRONG, 0.5, 18)
        return float(max(shares, key=lambda share: np.log((1 - share) * ratio + share).sum()))

    def _plausibility(self, raw: Any, known: np.ndarray | None, count: int) -> np.ndarray:
        """Bayes' rule, where a wrong cell holds a value that is drawn from the whole column."""
        if known is None:
            return np.ones(count)
        ratio = self._likelihood_ratios(raw, known)
        return 1 - WRONG / ((1 - self._exceptions) * ratio + self._exceptions)

    def _fitted(self, fold: int) -> tuple[Any, Any]:
        """The model that does without this fold, and its predictor. With -1, it has all folds."""
        if fold not in self._predictors:
            check_time()
            usable = self._fold != fold
            chosen = np.sort(self._shuffled[usable[self._shuffled]][:_MOST_TRAINED])
            unit = self._training_units(chosen)
            rows = self._rows._replace(unit=unit).take(chosen)
            model = self._model(Peers(self._groups, usable, unit), chosen, rows)
            self._predictors[fold] = model, model.predictor(self._everyone)
        return self._predictors[fold]

    def _training_units(self, chosen: np.ndarray) -> np.ndarray:
        return self._rows.unit

    @cached_property
    def _judged(self) -> tuple[np.ndarray, Any]:
        """Some known rows, and the raw output for them. Time running out leaves fewer folds."""
        parts, done = [], list[np.ndarray]()
        for fold in range(FOLDS):
            known = self._shuffled[self._fold[self._shuffled] == fold][:_MOST_JUDGED]
            with suppress(*[OutOfTime] * bool(done)):
                if len(known) and sum(map(len, done)) < _MOST_JUDGED:
                    parts.append(self._apply(self._fitted(fold)[1], self._rows.take(known), known))
                    done.append(known)
        return np.concatenate(done), type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def quality(self) -> Quality:
        known, raw = self._judged
        error, usual = self._errors(self._proposals(raw, None, known).value, known)
        gain = usual - error
        noise = np.linalg.norm(np.bincount(self._rows.unit[known], gain - gain.mean())) / len(gain)
        better = gain.mean() > max(2 * noise, _LEAST_GAIN * usual.mean())
        safe = error.mean() <= (_SAFE_ERROR if self.column.type == "class" else 0)
        return Quality(len(known), float(error.mean()), float(usual.mean()), bool(better or safe))

    @property
    def summary(self) -> str:
        """The `quality` as a sentence."""
        (cells, error, baseline, _), key = self.quality, self.column.hiding[1]
        hidden = counted(cells, "hidden value") + (
            f", in groups by {route(self.column.around, key)} as the blanks are" if key else ""
        )
        if self.column.type == "class":
            return f"right on {1 - error:.1%} of {hidden}; the commonest is on {1 - baseline:.1%}."
        error_text, usual = (number_text(float(f"{x:.3g}"), "number") for x in (error, baseline))
        unit = " days" * (self.column.type == "date")
        return f"off by {error_text}{unit} on average on {hidden}; the median is off by {usual}."

    def fill(self, entities: np.ndarray) -> Iterator[tuple[np.ndarray, Proposals]]:
        """Batches of these entities, which lack the value, with their proposals."""
        _ = self._judged
        with suppress(OutOfTime):
            self._fitted(-1)
        model, predictor = self._predictors[min(self._predictors)]
        for first in range(0, len(entities), _AT_ONCE):
            some = entities[first : first + _AT_ONCE]
            yield some, self._proposals(self._apply(predictor, Rows.blank(some), None), model, None)

    def chances_on(self, entities: np.ndarray) -> np.ndarray:
        """The probabilities of the proposals for a sample of these blanks, if they are classes."""
        if self.column.type != "class" or not len(entities):
            return np.ones(1)
        return next(self.fill(entities[:: len(entities) // _MOST_JUDGED + 1]))[1].probability

    def judge(self, entities: np.ndarray) -> Iterator[tuple[np.ndarray, Proposals]]:
        """As `fill`, for entities that have the value. Each is hidden from what judges it."""
        every = self._rows.entity.searchsorted(entities)
        for fold in np.unique(self._fold[every]).tolist():
            (model, predictor), rest = self._fitted(fold), every[self._fold[every] == fold]
            for known in np.split(rest, range(_AT_ONCE, len(rest), _AT_ONCE)):
                check_time()
                raw = self._apply(predictor, self._rows._replace(lacks={}).take(known), known)
                yield self._rows.entity[known], self._proposals(raw, model, known)
