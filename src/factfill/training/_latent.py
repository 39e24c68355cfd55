"""Fitting the additive model and RESCAL to all target relations."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..additive import (
    MOST_SWEEPS,
    AdditiveSettings,
    Context,
    RescalSettings,
    Solution,
    Subspaces,
    fit_relation,
    rescal_candidates,
    rescal_sweeps,
)
from ..evaluation import HeldOut, ranking_metrics
from ..memory import check_fits
from ..models import Additive, PartRanker, Rescal
from ..progress import progress, silence
from ..stopping import OutOfTime, check_time
from ..store import Facts
from ._request import FitRequest

_FIT_SECONDS, _CELL_SECONDS = 0.03, 1e-5
_MOST_BLENDED_SECONDS = 10
_PATH_STEPS = 1 << 24
"""Of counting paths between two looks at the clock: about a tenth of a second."""


def worth_blending(request: FitRequest, seconds: float = math.inf) -> bool:
    """Whether the additive model is quick to fit. That is judged by a formula, and not timed."""
    facts = request.facts
    sizes = np.bincount(facts.relation, minlength=len(facts.schema.names))[_pairs(request)]
    cells = np.minimum(float(len(facts.entities)) ** 2, 10_000 + 4.0 * sizes)
    cost = float(np.sum(_FIT_SECONDS + _CELL_SECONDS * cells))
    return 0 < cost <= min(seconds, _MOST_BLENDED_SECONDS) and not request.limits.steps


def _pairs(request: FitRequest) -> list[int]:
    return [r for r in request.relations.tolist() if request.facts.schema.arities[r] == 2]


def _tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
    return {name: torch.tensor(each) for name, each in arrays.items()}


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: each.numpy() for name, each in tensors.items()}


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


class AdditiveFit:
    """The additive models of the targets that have two arguments.

    Past the deadline no search begins, and soon after, no relation: the most frequent come first.
    One that overruns by half of the time is given up, so there may be none.
    """

    def __init__(
        self, request: FitRequest, graph: Facts, settings: dict[str, Any], deadline: float
    ) -> None:
        self.request, self._settings = request, AdditiveSettings.pick(settings)
        sizes = np.bincount(graph.relation, minlength=len(graph.schema.names))
        self._targets = sorted((r for r in _pairs(request) if sizes[r]), key=lambda r: -sizes[r])
        self._settings.takes_all_cells(len(graph.entities))
        self._subspaces = Subspaces(graph, self._targets, self._settings.names_of_components)
        self._solutions: dict[int, Solution] = {}
        self.refit_seconds, self._seed = 0.0, int(request.rng.integers(1 << 31))
        self.part = self._fit(graph, deadline)

    def refit(self) -> Additive:
        return self._fit(self.request.facts, self.request.limits.deadline)

    def _fit(self, facts: Facts, deadline: float) -> Additive:
        context, request, shared = (
            _TimedContext(facts),
            self.request,
            (self._subspaces, self._settings),
        )
        earlier, checkpoint = dict(self._solutions), request.limits.checkpoint
        todo = list(earlier) or self._targets
        end = min(deadline + (deadline - time.monotonic()) / 2, request.limits.deadline)
        with (
            progress("Fitting the additive model", len(todo)) as bar,
            suppress(OutOfTime),
            request.limits.narrowed(end, None) as limits,
            limits.enforced_if_alone(),
        ):
            for done, relation in enumerate(todo):
                began = time.monotonic()
                stage = f"additive {relation}" + " again" * bool(earlier)
                if saved := checkpoint.get(stage):
                    self._solutions[relation] = Solution.restore(_arrays(saved[1]), *saved[0])
                elif self._solutions and (began > deadline or request.limits.interrupted):
                    break
                else:
                    self._solutions[relation] = found = fit_relation(
                        context,
                        relation,
                        *shared,
                        np.random.default_rng([self._seed, relation]),
                        tuning=earlier[relation].tuning if earlier else None,
                        deadline=began + (deadline - began) / (len(todo) - done) / 3,
                    )
                    values = found.chosen, found.tuning, found.seconds
                    checkpoint.put(stage, values, _tensors(found.arrays))
                self.refit_seconds += self._solutions[relation].seconds
                bar.update()
        return Additive.of(
            facts.schema, asdict(self._settings), self._subspaces.frames, self._solutions
        )


class RescalFit:
    """RESCAL, with the rank and the penalty that rank the held-out facts best."""

    def __init__(
        self, request: FitRequest, graph: Facts, held_out: HeldOut, deadline: float
    ) -> None:
        self.request, checkpoint, tried, best = request, request.limits.checkpoint, 0, -1.0
        choices = rescal_candidates(
            RescalSettings.pick(request.settings), len(graph.entities), request.rng
        )
        self._seed = int(request.rng.integers(1 << 31))
        if saved := checkpoint.get("rescal"):
            tried, best, self.refit_seconds, settings = saved[0]
            self.part = Rescal(graph.schema, settings, _arrays(saved[1]))
        with progress("Fitting RESCAL", len(choices)) as bar, silence():
            bar.update(tried)
            for number, choice in enumerate(choices[tried:], tried + 1):
                began = time.monotonic()
                part = self._fit(graph, *choice, deadline)
                seconds = time.monotonic() - began
                mrr = ranking_metrics(held_out.ranks(PartRanker(part, graph)))["mrr"]
                if mrr > best:
                    self.part, self.refit_seconds, best = part, seconds, mrr
                values = number, best, self.refit_seconds, self.part.settings
                if not request.limits.interrupted:  # else these sweeps were cut short
                    checkpoint.put("rescal", values, _tensors(self.part.arrays))
                if time.monotonic() + seconds > deadline or request.limits.interrupted:
                    break
                bar.update()

    def refit(self) -> Rescal:
        rank, penalty = self.part.settings["rank"], self.part.settings["penalty"]
        return self._fit(self.request.facts, rank, penalty, self.request.limits.deadline)

    def _fit(self, facts: Facts, rank: int, penalty: float, deadline: float) -> Rescal:
        numbers = rank * (4.0 * len(facts.entities) + rank * len(facts.schema.names))
        check_fits(4 * numbers, f"RESCAL of rank {rank}", "Lower --rank.")
        for entity, core in islice(rescal_sweeps(facts, rank, penalty, self._seed), MOST_SWEEPS):
            arrays = {"entity": entity, "core": core}
            if time.monotonic() > deadline or self.request.limits.interrupted:
                break
        return Rescal(facts.schema, {"rank": rank, "penalty": penalty}, arrays)
