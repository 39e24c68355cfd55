"""Fitting RESCAL."""

import time
from dataclasses import replace
from functools import partial
from itertools import islice

from ...additive import MOST_SWEEPS, RescalSettings, rescal_candidates, rescal_sweeps
from ...memory import check_fits
from ...options import option
from ...progress import Progress, silence
from ...store import Facts
from ...training import FitBudget, FitRequest, Fitted, PartFit, ValidationSplit, fit_dense_part
from .._pairs import refuse_other_arities
from .predict import RescalPart


def fit(request: FitRequest, split: ValidationSplit) -> Fitted:
    refuse_other_arities(request.kind, split.graph.schema, request.relations)
    return fit_dense_part(request, split, partial(RescalFit, request))


def warm_up(request: FitRequest) -> None:
    """The import is slow, and would be taken for the time of the first trial."""
    import sklearn.utils.extmath  # noqa: F401


class RescalFit(PartFit):
    """RESCAL, with the rank and the penalty that rank the held-out facts best."""

    def __init__(self, request: FitRequest, split: ValidationSplit, deadline: float) -> None:
        graph, checkpoint, tried, best = split.graph, request.checkpoint, 0, -1.0
        given = RescalSettings.pick(request.settings)
        choices = rescal_candidates(given, len(graph.entities), request.rng)
        self._seed = int(request.rng.integers(1 << 31))
        if saved := checkpoint.get("rescal"):
            tried, best, self.refit_seconds, settings = saved[0]
            self.part = RescalPart("rescal", graph.schema, settings, saved[1])
        with Progress("Fitting RESCAL", len(choices)) as bar, silence():
            bar.update(tried)
            for number, choice in enumerate(choices[tried:], tried + 1):
                began = time.monotonic()
                part = self._fit(graph, *choice, replace(request.budget, deadline=deadline))
                seconds = time.monotonic() - began
                mrr = split.held_out.mrr(part.bind(graph))
                if mrr > best:
                    self.part, self.refit_seconds, best = part, seconds, mrr
                values = number, best, self.refit_seconds, self.part.settings
                if not request.budget.interrupted:  # else these sweeps were cut short
                    checkpoint.put("rescal", values, self.part.arrays)
                if time.monotonic() + seconds > deadline or request.budget.interrupted:
                    break
                bar.update()

    def refit(self, request: FitRequest) -> RescalPart:
        rank, penalty = self.part.settings["rank"], self.part.settings["penalty"]
        return self._fit(request.facts, rank, penalty, request.budget)

    def _fit(self, facts: Facts, rank: int, penalty: float, budget: FitBudget) -> RescalPart:
        numbers = rank * (4.0 * len(facts.entities) + rank * len(facts.schema.names))
        check_fits(4 * numbers, f"RESCAL of rank {rank}", f"Lower {option('rank')}.")
        for entity, core in islice(rescal_sweeps(facts, rank, penalty, self._seed), MOST_SWEEPS):
            arrays = {"entity": entity, "core": core}
            if budget.seconds_left < 0 or budget.interrupted:
                break
        return RescalPart("rescal", facts.schema, {"rank": rank, "penalty": penalty}, arrays)
