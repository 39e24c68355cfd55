"""The additive paper's protocol: cross-validation over the cells of one relation."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..additive import (
    AdditiveSettings,
    Context,
    RescalSettings,
    Subspaces,
    fit_relation,
    fit_rescal,
    rescal_candidates,
)
from ..store import ABSENT, Facts

CellScorer = Callable[[Facts, np.ndarray, np.ndarray], np.ndarray]
"""From the visible facts, the unknown cells and the asked cells to the scores of those."""

_INNER_SHARE = 0.25  # of the known cells choose RESCAL's settings; more would starve the trial fits


def cell_folds(
    facts: Facts,
    relation: int,
    folds: int,
    blanks: Facts | None,
    model: str,
    settings: Mapping[str, Any],
    rng: np.random.Generator,
) -> Iterator[tuple[int, int, int, float]]:
    """(fold, cells, true cells, average precision) of each fold that has a true cell.

    A cell is `head * entities + tail`. A fold's facts are taken out before a model sees any, and
    so are those in the cells of `blanks`. The folds depend on `rng` alone.
    """
    unknown = np.empty(0, np.int64) if blanks is None else _cells(blanks, relation)[1]
    cells = rng.permutation(np.setdiff1d(np.arange(len(facts.entities) ** 2), unknown))
    if blanks is not None:
        facts = facts.subset(blanks.find(facts.claims()) == ABSENT)
    predict = CELL_MODELS[model](facts, relation, settings, rng)
    for fold, test in enumerate(np.array_split(cells, folds)):
        visible, true = _hide(facts, relation, test)
        if true.any():
            score = predict(visible, np.append(unknown, test), test)
            yield fold, len(test), int(true.sum()), _average_precision(true, score)


def additive_scorer(
    facts: Facts, relation: int, given: Mapping[str, Any], rng: np.random.Generator
) -> CellScorer:
    settings = AdditiveSettings.pick(given)
    subspaces = Subspaces(facts, [relation], settings.names_of_components)  # of other relations

    def predict(visible: Facts, unknown: np.ndarray, asked: np.ndarray) -> np.ndarray:
        context = Context(visible)
        solution = fit_relation(context, relation, subspaces, settings, rng, unknown=unknown)
        return solution.logits(context, relation, subspaces.frames, *np.divmod(asked, context.size))

    return predict


def rescal_scorer(
    facts: Facts, relation: int, given: Mapping[str, Any], rng: np.random.Generator
) -> CellScorer:
    """RESCAL has no mask: it takes an unknown cell for a zero."""
    size, settings = len(facts.entities), RescalSettings.pick(given)

    def score(visible: Facts, choice: tuple[int, float], asked: np.ndarray) -> np.ndarray:
        entity, core = fit_rescal(visible, *choice)
        return (entity @ core[relation] @ entity.T).ravel()[asked]

    def predict(visible: Facts, unknown: np.ndarray, asked: np.ndarray) -> np.ndarray:
        known = np.setdiff1d(np.arange(size**2), unknown)
        held = rng.permutation(known)[: int(_INNER_SHARE * len(known))]
        inner, true = _hide(visible, relation, held)
        choices = rescal_candidates(settings, size, rng)[: None if true.any() else 1]
        if len(choices) > 1:
            choices.sort(key=lambda choice: -_average_precision(true, score(inner, choice, held)))
        return score(visible, choices[0], asked)

    return predict


CELL_MODELS = {"additive": additive_scorer, "rescal": rescal_scorer}


def _cells(facts: Facts, relation: int) -> tuple[np.ndarray, np.ndarray]:
    """The ids of a relation's facts, and their cells."""
    ids = np.flatnonzero(facts.relation == relation)
    pairs = facts.claims(ids).arguments.astype(np.int64)
    return ids, pairs[:, 0] * len(facts.entities) + pairs[:, 1]


def _hide(facts: Facts, relation: int, cells: np.ndarray) -> tuple[Facts, np.ndarray]:
    """The facts without those in these cells, and a mask of the cells that had one."""
    (ids, keys), keep = _cells(facts, relation), np.ones(len(facts), bool)
    keep[ids] = ~np.isin(keys, cells)
    return facts.subset(keep), np.isin(cells, keys)


def _average_precision(true: np.ndarray, score: np.ndarray) -> float:
    from sklearn.metrics import average_precision_score  # slow to import

    return float(average_precision_score(true, score))
