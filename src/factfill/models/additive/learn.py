"""Fitting the additive model to all target relations."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from ...additive import AdditiveSettings, Context, Solution, Subspaces, fit_relation
from ...progress import Progress, counted, log
from ...stopping import OutOfTime, check_time
from ...store import Facts
from ...training import FitRequest, Fitted, PartFit, ValidationSplit, fit_dense_part, one_fact
from .._pairs import refuse_other_arities
from .predict import AdditivePart

_FIT_SECONDS, _CELL_SECONDS = 0.03, 1e-5  # a rough cost of one relation: fixed, and per cell
_MOST_BLENDED_SECONDS = 10  # `auto` may well drop this part, so it is tried only where it is cheap
_PATH_STEPS = 1 << 24  # of counting paths between two time checks: about a tenth of a second


def fit(request: FitRequest, split: ValidationSplit) -> Fitted:
    refuse_other_arities(request.kind, split.graph.schema, request.relations)

    def fit_part(split: ValidationSplit, deadline: float) -> AdditiveFit:
        fitted = AdditiveFit(request, split.graph, request.settings, deadline)
        if unfitted := len(request.relations) - len(fitted.part.settings["chosen"]):
            log.warning(f"The {counted(unfitted, 'rarest relation')} could not be fitted in time.")
        return fitted

    return fit_dense_part(request, split, fit_part)


def warm_up(request: FitRequest) -> None:
    import sklearn.metrics  # noqa: F401 (slow, so it is done before the clock starts)

    ids = np.arange(2, dtype=np.int32)
    next(Context(one_fact()).two_hops(ids, ids, np.zeros((2, 2), np.int32)))


def worth_blending(request: FitRequest, seconds: float = math.inf) -> bool:
    """Whether the additive model is quick to fit. That is judged by a formula, and not timed."""
    facts = request.facts
    sizes = facts.sizes[_pairs(request)]
    cells = np.minimum(float(len(facts.entities)) ** 2, 10_000 + 4.0 * sizes)  # all, or a sample
    cost = float(np.sum(_FIT_SECONDS + _CELL_SECONDS * cells))
    return 0 < cost <= min(seconds, _MOST_BLENDED_SECONDS) and not request.budget.steps


def _pairs(request: FitRequest) -> list[int]:
    return [r for r in request.relations.tolist() if request.facts.schema.arities[r] == 2]


class _TimedContext(Context):
    """Counts paths in pieces, since between hubs, or on a dense graph, that takes very long."""

    def __init__(self, facts: Facts) -> None:
        super().__init__(facts)
        # A pair costs about the product of these at the most, by the Cauchy-Schwarz inequality.
        _, first, links = np.unique(self.keys, return_index=True, return_counts=True)
        self._cost = np.sqrt(np.bincount(self.source[first], links**2.0, self.size))

    def two_hops(self, heads: np.ndarray, tails: np.ndarray, column: np.ndarray) -> Iterator[Any]:
        piece = np.cumsum(self._cost[heads] * self._cost[tails]) // _PATH_STEPS
        ends = np.flatnonzero(np.diff(piece)) + 1
        for pairs in zip(np.split(heads, ends), np.split(tails, ends), strict=True):
            check_time()
            yield from super().two_hops(*pairs, column)


class AdditiveFit(PartFit):
    """The additive models of the targets that have two arguments.

    The most frequent relations come first, and after the deadline no further one is begun. One
    that overruns it by half of the allotted time is given up, so there may be no solution at all.
    """

    def __init__(
        self, request: FitRequest, graph: Facts, settings: dict[str, Any], deadline: float
    ) -> None:
        self._settings = AdditiveSettings.pick(settings)
        sizes = graph.sizes
        self._targets = sorted((r for r in _pairs(request) if sizes[r]), key=lambda r: -sizes[r])
        self._settings.takes_all_cells(len(graph.entities))
        self._subspaces = Subspaces(graph, self._targets, self._settings.names_of_components)
        self._solutions: dict[int, Solution] = {}
        self.refit_seconds, self._seed = 0.0, int(request.rng.integers(1 << 31))
        self.part = self._fit(request, graph, deadline)

    def refit(self, request: FitRequest) -> AdditivePart:
        return self._fit(request, request.facts, request.budget.deadline)

    def _fit(self, request: FitRequest, facts: Facts, deadline: float) -> AdditivePart:
        context = _TimedContext(facts)
        earlier, checkpoint = dict(self._solutions), request.checkpoint
        todo = list(earlier) or self._targets
        end = min(deadline + (deadline - time.monotonic()) / 2, request.budget.deadline)
        with (
            Progress("Fitting the additive model", len(todo)) as bar,
            suppress(OutOfTime),
            request.limited(deadline=end).timed_if_alone(),
        ):
            for done, relation in enumerate(todo):
                began = time.monotonic()
                stage = f"additive {relation}" + " again" * bool(earlier)
                if saved := checkpoint.get(stage):
                    self._solutions[relation] = Solution.restore(saved[1], *saved[0])
                elif self._solutions and (began > deadline or request.budget.interrupted):
                    break
                else:
                    # The search for settings gets a third of this relation's share of the time.
                    self._solutions[relation] = found = fit_relation(
                        context,
                        relation,
                        self._subspaces,
                        self._settings,
                        np.random.default_rng([self._seed, relation]),
                        tuning=earlier[relation].tuning if earlier else None,
                        deadline=began + (deadline - began) / (len(todo) - done) / 3,
                    )
                    values = found.chosen, found.tuning, found.seconds
                    checkpoint.put(stage, values, found.arrays)
                self.refit_seconds += self._solutions[relation].seconds
                bar.update()
        arrays = {f"frame.{i}": frame for i, frame in enumerate(self._subspaces.frames)}
        for relation, solution in self._solutions.items():
            arrays |= {f"{relation}.{name}": array for name, array in solution.arrays.items()}
        chosen = [[relation, solution.chosen] for relation, solution in self._solutions.items()]
        settings = {**asdict(self._settings), "chosen": chosen}
        return AdditivePart("additive", facts.schema, settings, arrays)
