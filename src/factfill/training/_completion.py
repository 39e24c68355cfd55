"""Fitting a model to incomplete facts: its parts in turn, their blend, and the calibration.

Under a time limit, the parts that are tied to entities come first and get a share of it. What they
took is then known, so the network can have all the rest but for the closing work.
"""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..models import MOST_BLENDED, Analogies, AnchoredNetwork, Part
from ..progress import counted, log
from ..stopping import OutOfTime, timed
from ..store import Facts
from ._closing import PartFit, close, plan_closing
from ._contrast import fit_scorer
from ._factorising import FactorFit
from ._holding import ValidationSplit
from ._latent import AdditiveFit, RescalFit, worth_blending
from ._loop import MOST_EPOCHS, Schedule, TrainingResult, train
from ._recovery import BATCH, RankingTask, measure_isolation
from ._request import FitRequest, Fitted
from ._shape import choose_shape
from ._team import ALONE


@dataclass
class _Counted:
    """A part that has nothing to fit."""

    part: Part
    refit_seconds: float = 0.0

    def refit(self) -> Part:
        return self.part


_CONTINUING_RATE = 0.004
_FACTOR_SHARE, _ADDITIVE_SHARE = 0.2, 0.1
_MOST_DENSE_CELLS = 1 << 24
"""The most logits that calibrating a lone additive model or RESCAL computes per pass."""


def fit_completion(request: FitRequest, valid: Facts | None, missing_share: float) -> Fitted:
    split = ValidationSplit.of(request, valid, missing_share)
    if request.kind in ("spaloc", "nlm"):
        return fit_scorer(request, split)
    if request.kind in ("additive", "rescal"):
        return _fit_alone(request, split)

    graph, limits = split.graph, request.limits
    fits = _fit_parts(request, split) if request.kind == "auto" and split.apart else []
    if (network := request.start) is None:
        shape = choose_shape(graph, split.held_out, request.settings)
        network = AnchoredNetwork(graph.schema, shape)
    network.to(request.device).eval().sharpness.fill_(1)
    share, closing = limits.decide("closing", lambda: plan_closing(request, split, network, fits))
    split = split.thinned(share)
    targets = request.targets(graph)
    isolation = measure_isolation(graph, targets, split.true)
    task = RankingTask(graph, targets, split.held_out, isolation, request.rng, limits.processes)
    epoch = len(task) // BATCH + 1
    schedule = Schedule(
        interval=int(np.clip(epoch // 2, 50, 1000)),
        most_steps=max(2000, MOST_EPOCHS * epoch),
        learning_rate=_CONTINUING_RATE if request.start else 0.007,
        patience=6,
    )
    with limits.narrowed(limits.deadline - closing, limits.steps) as own:
        outcome = train(network, task, schedule, own, trained=bool(request.start))
    limits.processes = ALONE  # from here on each process works alone
    with suppress(OutOfTime), timed(lambda: 0 if limits.interrupted else math.inf):
        return close(request, split, network, fits, outcome)
    # After Ctrl-C the user is waiting, so the closing work starts again on the fewest queries.
    network.sharpness.fill_(1)
    return close(request, split.thinned(0), network, fits, outcome)


def _fit_parts(request: FitRequest, split: ValidationSplit) -> list[PartFit]:
    """The parts that are tied to entities, as far as this graph and the time allow."""
    graph, limits, fits = split.graph, request.limits, list[PartFit]()
    if len(graph.entities) > MOST_BLENDED:
        return fits
    fits.append(FactorFit(request, graph, split.held_out, limits.after(_FACTOR_SHARE)))
    if (graph.schema.arity[request.relations] > 2).any():
        fits.append(_Counted(Analogies(graph.schema, {}, {})))
    seconds = _ADDITIVE_SHARE * (limits.deadline - limits.began)
    if worth_blending(request, seconds) and not limits.interrupted:
        deadline = time.monotonic() + seconds
        fits.append(AdditiveFit(request, graph, {"trials": 1}, deadline))
    return fits


def _fit_alone(request: FitRequest, split: ValidationSplit) -> Fitted:
    graph, limits, schema = split.graph, request.limits, split.graph.schema
    for relation in request.relations[schema.arity[request.relations] != 2][:1]:
        raise InputError(
            f"--model {request.kind} predicts only relations of two arguments, and "
            f"{schema.names[relation]!r} has {schema.arities[relation]}. Name the others with "
            "--target, or use --model auto."
        )
    split = split.thinned(min(1, _MOST_DENSE_CELLS / len(graph.entities) / len(split.held_out)))
    deadline = time.monotonic() + limits.seconds_left * (0.5 if split.missing.returned else 0.8)
    fit: AdditiveFit | RescalFit
    if request.kind == "additive":
        fit = AdditiveFit(request, graph, request.settings, deadline)
        if unfitted := len(request.relations) - len(fit.part.settings["chosen"]):
            log.warning(f"The {counted(unfitted, 'rarest relation')} could not be fitted in time.")
    else:
        fit = RescalFit(request, graph, split.held_out, deadline)
    outcome = TrainingResult(stop="interrupted" if limits.interrupted else "converged")
    if time.monotonic() > deadline:
        outcome.stop = "time"
    split = split.thinned(plan_closing(request, split, None, [fit])[0])
    return close(request, split, None, [fit], outcome)
