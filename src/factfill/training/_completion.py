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
from ..facts import Facts
from ..models import (
    MOST_BLENDED,
    Analogies,
    AnchoredNetwork,
    Part,
)
from ..progress import counted, log
from ..stopping import OutOfTime, timed
from ._closing import PartFit, close, plan_closing
from ._contrast import fit_scorer
from ._factorising import FactorFit
from ._holding import Holding
from ._latent import AdditiveFit, RescalFit, worth_blending
from ._loop import MOST_EPOCHS, Outcome, Recipe, train
from ._recovery import BATCH, Recovery, measure_isolation
from ._request import Fitted, Request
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


def fit_completion(request: Request, valid: Facts | None, missing_share: float) -> Fitted:
    holding = Holding.of(request, valid, missing_share)
    if request.kind in ("spaloc", "nlm"):
        return fit_scorer(request, holding)
    if request.kind in ("additive", "rescal"):
        return _fit_alone(request, holding)

    graph, limits = holding.graph, request.limits
    fits = _fit_parts(request, holding) if request.kind == "auto" and holding.apart else []
    if (network := request.start) is None:
        shape = choose_shape(graph, holding.queries, request.settings)
        network = AnchoredNetwork(graph.schema, shape)
    network.to(request.device).eval().sharpness.fill_(1)
    share, closing = limits.decide("closing", lambda: plan_closing(request, holding, network, fits))
    holding = holding.thinned(share)
    targets = request.targets(graph)
    isolation = measure_isolation(graph, targets, holding.true)
    task = Recovery(graph, targets, holding.queries, isolation, request.rng, limits.team)
    epoch = len(task) // BATCH + 1
    recipe = Recipe(
        interval=int(np.clip(epoch // 2, 50, 1000)),
        most_steps=max(2000, MOST_EPOCHS * epoch),
        learning_rate=_CONTINUING_RATE if request.start else 0.007,
        patience=6,
    )
    with limits.narrowed(limits.deadline - closing, limits.steps) as own:
        outcome = train(network, task, recipe, own, trained=bool(request.start))
    limits.team = ALONE  # from here on each process works alone
    with suppress(OutOfTime), timed(lambda: 0 if limits.interrupted else math.inf):
        return close(request, holding, network, fits, outcome)
    # After Ctrl-C the user is waiting, so the closing work starts again on the fewest queries.
    network.sharpness.fill_(1)
    return close(request, holding.thinned(0), network, fits, outcome)


def _fit_parts(request: Request, holding: Holding) -> list[PartFit]:
    """The parts that are tied to entities, as far as this graph and the time allow."""
    graph, limits, fits = holding.graph, request.limits, list[PartFit]()
    if len(graph.entities) > MOST_BLENDED:
        return fits
    fits.append(FactorFit(request, graph, holding.queries, limits.after(_FACTOR_SHARE)))
    if (graph.schema.arity[request.relations] > 2).any():
        fits.append(_Counted(Analogies(graph.schema, {}, {})))
    seconds = _ADDITIVE_SHARE * (limits.deadline - limits.began)
    if worth_blending(request, seconds) and not limits.interrupted:
        deadline = time.monotonic() + seconds
        fits.append(AdditiveFit(request, graph, {"trials": 1}, deadline))
    return fits


def _fit_alone(request: Request, holding: Holding) -> Fitted:
    graph, limits, schema = holding.graph, request.limits, holding.graph.schema
    for relation in request.relations[schema.arity[request.relations] != 2][:1]:
        raise InputError(
            f"--model {request.kind} predicts only relations of two arguments, and "
            f"{schema.names[relation]!r} has {schema.arities[relation]}. Name the others with "
            "--target, or use --model auto."
        )
    holding = holding.thinned(
        min(1, _MOST_DENSE_CELLS / len(graph.entities) / len(holding.queries))
    )
    deadline = time.monotonic() + limits.seconds_left * (0.5 if holding.missing.returned else 0.8)
    fit: AdditiveFit | RescalFit
    if request.kind == "additive":
        fit = AdditiveFit(request, graph, request.settings, deadline)
        if unfitted := len(request.relations) - len(fit.part.settings["chosen"]):
            log.warning(f"The {counted(unfitted, 'rarest relation')} could not be fitted in time.")
    else:
        fit = RescalFit(request, graph, holding.queries, deadline)
    outcome = Outcome(stop="interrupted" if limits.interrupted else "converged")
    if time.monotonic() > deadline:
        outcome.stop = "time"
    holding = holding.thinned(plan_closing(request, holding, None, [fit])[0])
    return close(request, holding, None, [fit], outcome)
